#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/collect/recorder.h"

static struct error *set_frequency(void *field, const char *value)
{
    long long highest = perf_highest_rate();
    struct error *error = parse_integer(value, 1, highest, field);
    return error
               ? error_remedy(error,
                              "Choose a rate such as 99 or 999 Hz. kernel.perf_event_max_sample_rate allows "
                              "up to %lld.",
                              highest)
               : NULL;
}

static struct error *set_method(void *field, const char *value)
{
    /* perf takes a size after a comma. Smolder always copies the most that the kernel allows. */
    if (text_equals(value, "dwarf") || text_starts_with(value, "dwarf,"))
        *(enum unwind_method *)field = UNWIND_CACHED;
    else if (text_equals(value, "fp"))
        *(enum unwind_method *)field = UNWIND_FRAME_POINTERS;
    else
        return error_remedy(error_usage("'%s' is not an unwinder", value), "Choose dwarf or fp.");
    return NULL;
}

const struct option_spec sampling_option_specs[] = {
    {"freq", 'F', "HZ", "Samples a second on each CPU (default 99)", set_frequency,
     offsetof(struct sampling_options, frequency)},
    {"call-graph", 0, "dwarf|fp", "Walk stacks by unwind tables (default), or by frame pointers", set_method,
     offsetof(struct sampling_options, method)},
    {NULL, 'g', NULL, "Changes nothing: stacks are always recorded", option_ignore, 0},
    {0},
};
