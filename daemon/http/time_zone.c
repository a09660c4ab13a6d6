#include "daemon/http/time_zone.h"

#include "lib/base/clock.h"

enum {
    DAY = 24 * 3600,
    DAYS_BACK = 400,
};

static long offset_at(time_t time)
{
    struct tm local;
    return localtime_r(&time, &local)->tm_gmtoff;
}

/* The first second with the offset of @after. */
static time_t find_change(time_t before, time_t after)
{
    long offset = offset_at(after);
    while (after - before > 1) {
        time_t middle = before + (after - before) / 2;
        *(offset_at(middle) == offset ? &after : &before) = middle;
    }
    return after;
}

static void write_period(time_t time, bool is_first, struct json *json)
{
    struct tm local;
    localtime_r(&time, &local);
    json_begin_object(json, NULL);
    json_time(json, "start", is_first ? 0 : time * SECOND);
    json_string(json, "name", local.tm_zone);
    json_number(json, "utc_offset_seconds", (double)local.tm_gmtoff);
    json_end_object(json);
}

void time_zone_write_json(int64_t now, struct json *json, const char *key)
{
    tzset();
    time_t first = now / SECOND - (time_t)DAYS_BACK * DAY;
    json_begin_array(json, key);
    write_period(first, true, json);
    for (time_t day = first; day <= now / SECOND; day += DAY)
        if (offset_at(day) != offset_at(day + DAY))
            write_period(find_change(day, day + DAY), false, json);
    json_end_array(json);
}
