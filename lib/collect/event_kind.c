/* -e: the perf source samples another event, and each sample counts for its period. */
#include <errno.h>
#include <sys/resource.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/kind.h"
#include "lib/source/event_name.h"

enum {
    /* Faults come in short bursts, which a lower rate would miss. */
    SOFTWARE_FREQUENCY = 3999,
    COUNTER_FREQUENCY = 999,
    TRACEPOINT_RATE = 20000, /* To size the rings for. */
};

struct counting {
    const struct kind_setting *setting;
    struct event_code code;
    uint64_t period, frequency; /* One of the two is zero. */
    double value;
    int usual_nice;
};

static bool is_clock(struct event_code code)
{
    return code.type == PERF_TYPE_SOFTWARE && code.config <= PERF_COUNT_SW_TASK_CLOCK;
}

static bool is_counter(struct event_code code)
{
    return code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE;
}

/* Left to the perf source, a user without privileges would get an empty profile of a kernel's event. */
static struct error *check_available(const char *name, struct event_code code)
{
    bool in_kernel = code.kernel_only || code.type == PERF_TYPE_TRACEPOINT ||
                     (code.type == PERF_TYPE_SOFTWARE && (code.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                          code.config == PERF_COUNT_SW_CPU_MIGRATIONS));
    struct perf_request request = {.attributes = {.size = sizeof(struct perf_event_attr),
                                                  .type = code.type,
                                                  .config = code.config,
                                                  .sample_period = 1 << 20,
                                                  .disabled = 1,
                                                  .exclude_kernel = !in_kernel},
                                   .tid = getpid(),
                                   .cpu = -1,
                                   .cgroup_fd = -1};
    /* Closing the last event on a tracepoint takes tens of milliseconds. */
    if (code.type == PERF_TYPE_TRACEPOINT) {
        request.attributes.type = PERF_TYPE_SOFTWARE;
        request.attributes.config = PERF_COUNT_SW_DUMMY;
    }
    SCOPED_FD int fd = perf_open((struct perf_opener){0}, &request);
    if (in_kernel && (fd == -EACCES || fd == -EPERM))
        return error_remedy(
            error_create("cannot count %s: it happens in the kernel, which you may not sample", name),
            "Run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=1");
    if (is_counter(code) && (fd == -ENOENT || fd == -EOPNOTSUPP || fd == -ENODEV || fd == -EINVAL))
        return error_remedy(error_create("this machine has no hardware counter for %s", name),
                            "Virtual machines often have none. Leave out -e to sample CPU time instead.");
    return NULL;
}

static struct error *create(const struct kind_setting *setting, void **state)
{
    struct counting counting = {.setting = setting,
                                .period = (uint64_t)setting->options->event_period,
                                .frequency = (uint64_t)setting->frequency};
    if (counting.period && counting.frequency)
        return error_remedy(error_usage("-c and -F both say how often to sample"), "Choose one of them.");
    TRY(event_name_resolve(setting->options->event, &counting.code));
    TRY(check_available(setting->options->event, counting.code));
    if (!counting.period && !counting.frequency) {
        uint64_t usual =
            is_counter(counting.code) || is_clock(counting.code) ? COUNTER_FREQUENCY : SOFTWARE_FREQUENCY;
        uint64_t highest = (uint64_t)perf_highest_rate();
        if (counting.code.type == PERF_TYPE_TRACEPOINT)
            counting.period = 1;
        else
            counting.frequency = usual < highest ? usual : highest;
    }
    *state = memcpy(memory_allocate(1, sizeof(counting)), &counting, sizeof(counting));
    return NULL;
}

static void tune(void *state, struct perf_sampling *sampling)
{
    const struct counting *counting = state;
    sampling->type = counting->code.type;
    sampling->config = counting->code.config;
    sampling->user_only = counting->code.user_only;
    sampling->kernel_only = counting->code.kernel_only;
    sampling->period = counting->period;
    sampling->rate = counting->frequency ? counting->frequency : TRACEPOINT_RATE;
    sampling->is_bursty = !is_clock(counting->code);
}

/*
 * At these rates a ring holds milliseconds, so the reader cannot wait its turn on a busy machine.
 * A command has been forked by now and keeps its own priority. Without privileges nothing changes.
 */
static struct error *start(void *state)
{
    struct counting *counting = state;
    counting->usual_nice = getpriority(PRIO_PROCESS, 0);
    if (counting->period)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    return NULL;
}

static void stop(void *state)
{
    setpriority(PRIO_PROCESS, 0, ((struct counting *)state)->usual_nice);
}

static void observe(void *state, struct event *event)
{
    struct counting *counting = state;
    if (event->type != EVENT_SAMPLE)
        return;
    counting->value = (double)(counting->period > 1 ? counting->period : event->sample.period);
    event->sample.values = &counting->value;
}

static void describe(void *state, struct profile *profile)
{
    const struct counting *counting = state;
    SCOPED_FREE char *frequency = string_format("%llu", (unsigned long long)counting->frequency);
    profile_set_attribute(profile, ATTRIBUTE_EVENT, counting->setting->options->event);
    profile_set_attribute(profile, ATTRIBUTE_FREQUENCY, counting->frequency ? frequency : NULL);
}

const struct kind event_kind = {
    .name = "event",
    .schema = {.values = {{"events", "count"}},
               .loss_remedy = "Take fewer samples with -c N, or smaller ones with --call-graph fp."},
    .create = create,
    .destroy = free,
    .tune = tune,
    .start = start,
    .stop = stop,
    .observe = observe,
    .describe = describe,
};
