#include "lib/base/units.h"
#include "lib/collect/kind.h"

static struct error *set_event(void *field, const char *value)
{
    if (*(const char **)field)
        return error_remedy(error_usage("a recording samples one event"), "Run a recording for each.");
    return option_set_string(field, value);
}

static struct error *set_period(void *field, const char *value)
{
    return parse_integer(value, 1, INT64_MAX, field);
}

static struct error *set_heap_interval(void *field, const char *value)
{
    uint64_t *interval = field;
    TRY(parse_size(value, interval));
    if (*interval && *interval <= 1 << 30)
        return NULL;
    return error_remedy(error_usage("'%s' is not between 1 and 1G", value), "Give 1 to record every block.");
}

const struct option_spec kind_option_specs[] = {
    {"off-cpu", 0, NULL, "Time spent blocked or waiting to run", option_set_flag,
     offsetof(struct kind_options, off_cpu)},
    {"wall", 0, NULL, "Time on and off the CPU together", option_set_flag,
     offsetof(struct kind_options, wall)},
    {"min-block", 0, "DURATION", "With --off-cpu or --wall, drop waits shorter than this",
     option_set_duration, offsetof(struct kind_options, min_block)},
    {"heap", 0, NULL, "Memory that was allocated and not freed", option_set_flag,
     offsetof(struct kind_options, heap)},
    {"heap-interval", 0, "BYTES", "With --heap, the mean gap between samples. 1 records every block",
     set_heap_interval, offsetof(struct kind_options, heap_interval)},
    {"older-than", 0, "DURATION", "With --heap, hide blocks younger than this", option_set_duration,
     offsetof(struct kind_options, older_than)},
    {"event", 'e', "EVENT", "Count a tracepoint, or a software or hardware event, by perf's name", set_event,
     offsetof(struct kind_options, event)},
    {"count", 'c', "N", "With -e, take one sample for every N events", set_period,
     offsetof(struct kind_options, event_period)},
    {0},
};

struct error *kind_choose(const struct kind_options *options, const struct kind **kind)
{
    const struct {
        const char *flag;
        bool given;
        const struct kind *kind;
    } choices[] = {
        {"--off-cpu", options->off_cpu, &off_cpu_kind},
        {"--wall", options->wall, &wall_kind},
        {"--heap", options->heap, &heap_kind},
        {"-e", options->event, &event_kind},
    };
    const char *chosen = NULL;
    *kind = &cpu_kind;
    for (size_t i = 0; i < ARRAY_LENGTH(choices); i++) {
        if (!choices[i].given)
            continue;
        if (chosen)
            return error_remedy(error_usage("%s and %s ask for different profiles", chosen, choices[i].flag),
                                "Choose one of them.");
        chosen = choices[i].flag;
        *kind = choices[i].kind;
    }
    if (options->min_block && !options->off_cpu && !options->wall)
        return error_remedy(error_usage("--min-block applies only to waits"), "Add --off-cpu or --wall.");
    if ((options->heap_interval || options->older_than) && !options->heap)
        return error_remedy(error_usage("--heap-interval and --older-than apply only to memory"),
                            "Add --heap.");
    if (options->event_period && !options->event)
        return error_remedy(error_usage("-c needs -e"), "Name an event with -e, or set the rate with -F.");
    return NULL;
}
