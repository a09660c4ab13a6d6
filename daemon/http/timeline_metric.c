#include "daemon/http/timeline_metric.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

static const struct timeline_metric metrics[] = {
    {"cpu", "cpus", "comm", HISTORY_CPU, 0},
    {"wait", "threads", "comm", HISTORY_WAITS, 0},
    {"runqueue", "threads", "comm", HISTORY_COUNTERS, COUNTER_RUNQUEUE},
    {"throttled", "cpus", "cgroup", HISTORY_COUNTERS, COUNTER_THROTTLED},
    {"rss", "bytes", "comm", HISTORY_COUNTERS, COUNTER_RESIDENT},
    {"oom-kills", "count", "cgroup", HISTORY_COUNTERS, COUNTER_OOM_KILLS},
    {"pressure-cpu", "share", NULL, HISTORY_COUNTERS, COUNTER_PRESSURE_CPU},
    {"pressure-io", "share", NULL, HISTORY_COUNTERS, COUNTER_PRESSURE_IO},
    {"pressure-memory", "share", NULL, HISTORY_COUNTERS, COUNTER_PRESSURE_MEMORY},
    {"steal", "cpus", NULL, HISTORY_COUNTERS, COUNTER_STEAL},
};

const struct timeline_metric *const cpu_metric = metrics;

struct error *timeline_metric_set(void *field, const char *name)
{
    SCOPED(sink_deinit) struct sink names;
    sink_init_memory(&names);
    for (size_t i = 0; i < ARRAY_LENGTH(metrics); i++) {
        if (text_equals(name, metrics[i].name)) {
            *(const struct timeline_metric **)field = &metrics[i];
            return NULL;
        }
        sink_printf(&names, "%s%s", i ? ", " : "", metrics[i].name);
    }
    return error_remedy(error_usage("there is no metric '%s'", name), "Choose from %.*s.", (int)names.length,
                        names.bytes);
}

int timeline_metric_position(const struct timeline_metric *metric, const struct profile *windows)
{
    if (metric->stream == HISTORY_COUNTERS)
        return counter_position(windows, metric->counter);
    return view_value(&(struct view){.value = metric->stream == HISTORY_CPU ? "cpu" : "microseconds"},
                      windows);
}

double timeline_metric_value(const struct timeline_metric *metric, double amount, int64_t covered)
{
    if (covered <= 0)
        return 0;
    if (text_equals(metric->unit, "count"))
        return amount;
    if (text_equals(metric->unit, "bytes"))
        return round(counter_rate(metric->counter, amount, (double)covered));
    double rate = (metric->stream == HISTORY_WAITS ? amount * MICROSECOND : amount) / (double)covered;
    /* A count is read a moment before its window ends. */
    return round((text_equals(metric->unit, "share") ? fmin(rate, 1) : rate) * 1e4) / 1e4;
}
