#include "lib/profile/counters.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define NANOSECONDS "nanoseconds"

static const struct {
    const char *name, *unit;
} types[COUNTER_COUNT] = {
    [COUNTER_RUNQUEUE] = {"runqueue", NANOSECONDS},
    [COUNTER_RUNNING] = {"running", NANOSECONDS},
    [COUNTER_RESIDENT] = {"resident", "byte_seconds"},
    [COUNTER_ANONYMOUS] = {"anonymous", "byte_seconds"},
    [COUNTER_OBSERVED] = {"observed", NANOSECONDS},
    [COUNTER_THROTTLED] = {"throttled", NANOSECONDS},
    [COUNTER_PERIODS] = {"periods", "count"},
    [COUNTER_THROTTLED_PERIODS] = {"throttled_periods", "count"},
    [COUNTER_QUOTA] = {"quota", NANOSECONDS},
    [COUNTER_OOM_KILLS] = {"oom_kills", "count"},
    [COUNTER_PRESSURE_CPU] = {"pressure_cpu", NANOSECONDS},
    [COUNTER_PRESSURE_IO] = {"pressure_io", NANOSECONDS},
    [COUNTER_PRESSURE_MEMORY] = {"pressure_memory", NANOSECONDS},
    [COUNTER_STEAL] = {"steal", NANOSECONDS},
};

void counter_add_value_type(struct profile *profile, enum counter counter)
{
    profile_add_value_type(profile, types[counter].name, types[counter].unit);
}

void counters_add_value_types(struct profile *profile)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        counter_add_value_type(profile, counter);
}

static bool is_at(const struct profile *profile, size_t position, enum counter counter)
{
    return position < profile->value_count &&
           text_equals(profile_string(profile, profile->value_types[position].name), types[counter].name);
}

int counter_position(const struct profile *profile, enum counter counter)
{
    if (is_at(profile, counter, counter))
        return (int)counter;
    for (size_t position = 0; position < profile->value_count; position++)
        if (is_at(profile, position, counter))
            return (int)position;
    return -1;
}

double counter_value(const struct profile *profile, size_t row, enum counter counter)
{
    int position = counter_position(profile, counter);
    return position < 0 ? 0 : profile_row_values(profile, row)[position];
}

double counter_rate(enum counter counter, double amount, double duration)
{
    if (duration <= 0)
        return 0;
    return text_equals(types[counter].unit, NANOSECONDS) ? amount / duration : amount * SECOND / duration;
}
