/* What each function of a profile costs, wherever it was called from. */
#pragma once

#include "lib/profile/profile.h"

struct function_cost {
    frame_id frame; /* One of its frames. Inlined and called copies count as one function. */
    double self;
    double total; /* With its callees. A recursive stack counts once. */
};

/*
 * For a profile that view_display() made. Returns the cost of each frame id, or zeroes if another
 * frame stands for its function. The caller frees it. Label roots count only where they end a stack.
 */
struct function_cost *profile_function_costs(const struct profile *profile, size_t value);
