#include "lib/collect/cpu_time.h"

const struct sample_schema cpu_time_schema = {.values = {{VALUE_SAMPLES, "count"}, {"cpu", "nanoseconds"}},
                                              .is_audited = {false, true}};

struct cpu_time cpu_time_start(struct collector *collector, uint64_t period)
{
    return (struct cpu_time){collector, collector_add_stream(collector, &cpu_time_schema), period};
}

void cpu_time_add(const struct cpu_time *cpu_time, const struct event *sample)
{
    struct event tick = *sample;
    tick.sample.count = tick.sample.period > cpu_time->period ? tick.sample.period / cpu_time->period : 1;
    tick.sample.values = (double[]){(double)tick.sample.count, (double)tick.sample.period};
    collector_add_sample(cpu_time->stream, &tick, NULL);
}

static void handle(void *context, const struct event *event)
{
    const struct cpu_time *cpu_time = context;
    struct event_handler side_band = collector_handler(cpu_time->collector);
    if (event->type == EVENT_SAMPLE)
        cpu_time_add(cpu_time, event);
    else
        side_band.handle(side_band.context, event);
}

struct event_handler cpu_time_handler(struct cpu_time *cpu_time)
{
    return (struct event_handler){handle, cpu_time};
}
