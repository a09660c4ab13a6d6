/* In history, TARGET's flags choose samples by their labels: the processes may be long gone. */
#pragma once

#include "lib/collect/target.h"
#include "lib/profile/view.h"

/* The TARGET flags that make sense as filters, for a struct view. */
extern const struct option_spec target_filter_option_specs[];
