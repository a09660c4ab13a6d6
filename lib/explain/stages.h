/* Cuts a signal into stages: stretches within which its level made no step that matters. Private to
 * lib/explain. */
#pragma once

#include "lib/explain/signals.h"

struct stage {
    struct span span; /* A window in which the level was on its way belongs to neither neighbour. */
    double seconds;
    double level;
    double last_level; /* Of its last two minutes, since it may drift. */
};

struct stage_list {
    struct stage *items;
    size_t count, capacity;
};

void stages_find(const struct signal_set *set, const struct signal *signal, struct stage_list *stages);
