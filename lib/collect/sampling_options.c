#include "lib/collect/sampling_options.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/source/perf/access.h"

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

static struct error *parse_method(const char *value, const char *choices, enum unwind_method *method)
{
    /* perf takes a size after a comma. Smolder always copies the most that it can. */
    if (text_equals(value, "dwarf") || text_starts_with(value, "dwarf,"))
        *method = UNWIND_CACHED;
    else if (text_equals(value, "fp"))
        *method = UNWIND_FRAME_POINTERS;
    else
        return error_remedy(error_usage("'%s' is not an unwinder", value), "Choose %s.", choices);
    return NULL;
}

static struct error *set_safe_method(void *field, const char *value)
{
    if (text_equals(value, "libunwind"))
        return error_remedy(
            error_usage("libunwind is only for smolder record, since any user's program can crash it"),
            "Choose dwarf or fp.");
    return parse_method(value, "dwarf or fp", field);
}

static struct error *set_any_method(void *field, const char *value)
{
    if (!text_equals(value, "libunwind"))
        return parse_method(value, "dwarf, fp or libunwind", field);
    *(enum unwind_method *)field = UNWIND_LIBUNWIND;
    return unwinder_check(UNWIND_LIBUNWIND);
}

static struct error *set_capture(void *field, const char *value)
{
    static const char *const names[] = {
        [CAPTURE_AUTO] = "auto", [CAPTURE_BPF] = "bpf", [CAPTURE_PERF] = "perf"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (text_equals(value, names[i])) {
            *(enum capture_choice *)field = (enum capture_choice)i;
            return NULL;
        }
    return error_remedy(error_usage("'%s' is not a way to copy stacks", value), "Choose auto, bpf or perf.");
}

#define FIELD(name) offsetof(struct sampling_options, name)
// clang-format off
#define SHARED_SPECS                                                                                   \
    {"freq", 'F', "HZ", "Samples a second on each CPU (default 99)", set_frequency, FIELD(frequency)}, \
    {"capture", 0, "auto|bpf|perf", "How stacks are copied. auto takes BPF where that is safe and allowed", \
     set_capture, FIELD(capture)},                                                                     \
    {NULL, 'g', NULL, "Changes nothing: stacks are always recorded", option_ignore, 0}
// clang-format on

const struct option_spec sampling_option_specs[] = {
    SHARED_SPECS,
    {"call-graph", 0, "dwarf|fp", "Walk stacks by unwind tables (default), or by frame pointers",
     set_safe_method, FIELD(method)},
    {0},
};

const struct option_spec record_sampling_option_specs[] = {
    SHARED_SPECS,
    {"call-graph", 0, "dwarf|fp|libunwind",
     "Walk stacks by unwind tables (default), by frame pointers,\n"
     "or with libunwind: slow, and only for programs that you trust",
     set_any_method, FIELD(method)},
    {0},
};
