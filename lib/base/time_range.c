#include "lib/base/time_range.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

#define MINUTE (60 * SECOND)
#define DEFAULT_LENGTH (5 * MINUTE)
#define LATEST_SECOND (INT64_MAX / SECOND - 7 * 24 * 3600)

const struct option_spec time_range_option_specs[] = {
    {"since", 0, "TIME",
     "The start: 10m (ago), 03:12, 'yesterday 03:12',\n'2026-12-25 03:12:00', RFC 3339 or @SECONDS",
     option_set_string, offsetof(struct time_range_options, since)},
    {"until", 0, "TIME", "The end. Default: now", option_set_string,
     offsetof(struct time_range_options, until)},
    {"at", 0, "TIME", "The minute that holds TIME", option_set_string,
     offsetof(struct time_range_options, at)},
    {0},
};

/* A time on the calendar, or on the clock alone. */
struct written_time {
    struct tm fields;
    int64_t fraction;
    bool has_date, has_zone;
    int days_ago; /* For "today" and "yesterday". -1 otherwise. */
    int zone;     /* Seconds east of UTC. */
};

static bool skip(const char **text, const char *word)
{
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static bool read_digits(const char **text, int fewest, int most, int maximum, int *value)
{
    int digits = 0;
    for (*value = 0; digits < most && isdigit((unsigned char)**text); digits++)
        *value = *value * 10 + (*(*text)++ - '0');
    return digits >= fewest && *value <= maximum;
}

static bool read_fraction(const char **text, int64_t *fraction)
{
    if (!skip(text, "."))
        return true;
    const char *first = *text;
    for (int64_t scale = SECOND / 10; isdigit((unsigned char)**text); scale /= 10)
        *fraction += scale * (*(*text)++ - '0');
    return *text > first;
}

static bool read_date(const char **text, struct tm *fields)
{
    int year, month, day;
    if (!read_digits(text, 4, 4, 9999, &year) || !skip(text, "-") || !read_digits(text, 1, 2, 12, &month) ||
        !skip(text, "-") || !read_digits(text, 1, 2, 31, &day))
        return false;
    *fields = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    struct tm normal = *fields;
    timegm(&normal);
    return normal.tm_mon == month - 1 && normal.tm_mday == day;
}

static bool read_clock(const char **text, struct written_time *time)
{
    struct tm *fields = &time->fields;
    if (!read_digits(text, 1, 2, 23, &fields->tm_hour) || !skip(text, ":") ||
        !read_digits(text, 2, 2, 59, &fields->tm_min))
        return false;
    return !skip(text, ":") ||
           (read_digits(text, 2, 2, 60, &fields->tm_sec) && read_fraction(text, &time->fraction));
}

static bool read_zone(const char **text, struct written_time *time)
{
    *text += strspn(*text, " ");
    time->has_zone = **text != 0;
    if (!time->has_zone || ((skip(text, "Z") || skip(text, "UTC") || skip(text, "GMT")) && !**text))
        return true;
    /* A URL turns a plus into a space, so the sign may be missing. */
    bool west = skip(text, "-");
    if (!west)
        skip(text, "+");
    int hours, minutes = 0;
    if (!read_digits(text, 2, 2, 23, &hours))
        return false;
    if ((skip(text, ":") || **text) && !read_digits(text, 2, 2, 59, &minutes))
        return false;
    time->zone = (west ? -60 : 60) * (hours * 60 + minutes);
    return !**text;
}

static bool read_written_time(const char *text, struct written_time *time)
{
    *time = (struct written_time){.days_ago = -1};
    if (skip(&text, "yesterday")) {
        time->days_ago = 1;
    } else if (skip(&text, "today")) {
        time->days_ago = 0;
    } else if (strspn(text, "0123456789") == 4) {
        time->has_date = true;
        if (!read_date(&text, &time->fields))
            return false;
    } else {
        return read_clock(&text, time) && read_zone(&text, time);
    }
    if (!*text)
        return true;
    if (!skip(&text, "T") && !skip(&text, " "))
        return false;
    text += strspn(text, " ");
    return read_clock(&text, time) && read_zone(&text, time);
}

/* Returns -1 for what nanoseconds since the epoch cannot express. */
static int64_t from_seconds(int64_t seconds, int64_t fraction)
{
    return seconds < 0 || seconds > LATEST_SECOND ? -1 : seconds * SECOND + fraction;
}

/* @summer says which is meant of a local time that comes twice: 1, 0, or -1 for either. */
static int64_t place(const struct written_time *time, int summer)
{
    struct tm fields = time->fields;
    fields.tm_isdst = summer;
    time_t seconds = time->has_zone ? timegm(&fields) - time->zone : mktime(&fields);
    if (!time->has_zone && summer >= 0 && fields.tm_isdst != summer)
        return place(time, -1);
    return from_seconds(seconds, time->fraction);
}

static int64_t place_on_day(struct written_time time, int64_t reference, int days_later, int summer)
{
    time_t seconds = reference / SECOND + time.zone;
    struct tm day;
    (time.has_zone ? gmtime_r : localtime_r)(&seconds, &day);
    time.fields.tm_year = day.tm_year;
    time.fields.tm_mon = day.tm_mon;
    time.fields.tm_mday = day.tm_mday + days_later;
    return place(&time, summer);
}

/* The first time that the clock shows @time after @reference, or else the last time up to it. */
static int64_t place_nearest(const struct written_time *time, int64_t reference, bool after)
{
    int64_t best = -1;
    for (int days = -1; days <= 1; days++)
        for (int summer = 0; summer <= 1; summer++) {
            int64_t candidate = place_on_day(*time, reference, days, summer);
            if ((candidate > reference) == after && (best < 0 || (candidate < best) == after))
                best = candidate;
        }
    return best;
}

static bool read_epoch_time(const char *text, int64_t *time)
{
    if (!skip(&text, "@") || !isdigit((unsigned char)*text))
        return false;
    char *end;
    int64_t seconds = strtoll(text, &end, 10), fraction = 0;
    text = end;
    if (!read_fraction(&text, &fraction) || *text)
        return false;
    *time = from_seconds(seconds, fraction);
    return true;
}

static bool read_relative_time(char *text, int64_t now, int64_t *time)
{
    int64_t duration = 0;
    if (strcasecmp(text, "now") != 0) {
        if (text_ends_with(text, " ago"))
            text[strlen(text) - strlen(" ago")] = 0;
        if (text_starts_with(text, "now-"))
            text += strlen("now");
        struct error *error = parse_duration(text + (*text == '-'), &duration);
        bool failed = error != NULL;
        error_destroy(error);
        if (failed)
            return false;
    }
    /* "Since 100 years ago" asks for everything. */
    *time = duration < now ? now - duration : 1;
    return true;
}

/* A bare clock time is the first one after @after, unless that is 0. */
static struct error *parse(const char *text, int64_t now, int64_t after, int64_t *time)
{
    SCOPED_FREE char *trimmed = string_copy(text + strspn(text, " "));
    for (size_t length = strlen(trimmed); length && trimmed[length - 1] == ' ';)
        trimmed[--length] = 0;
    if (strlen(trimmed) >= 10 && !trimmed[strspn(trimmed, "0123456789")])
        return error_remedy(error_usage("'%s' is too many seconds ago", text),
                            "For seconds since 1970, write @%s.", trimmed);
    tzset();
    struct written_time written;
    if (read_written_time(trimmed, &written)) {
        if (written.has_date)
            *time = place(&written, -1);
        else if (written.days_ago >= 0)
            *time = place_on_day(written, now, -written.days_ago, -1);
        else
            *time = place_nearest(&written, after ? after : now, after != 0);
    } else if (!read_epoch_time(trimmed, time) && !read_relative_time(trimmed, now, time)) {
        return error_remedy(error_usage("'%s' is not a time", text),
                            "Write it like now, 10m (ago), 03:12, 'yesterday 03:12', '2026-12-25 03:12:00',\n"
                            "2026-12-25T03:12:00Z or @1798168320.");
    }
    if (*time < 0)
        return error_usage("'%s' is not between the years 1970 and 2262", text);
    *time = *time ? *time : 1;
    return NULL;
}

struct error *parse_time(const char *text, int64_t now, int64_t *time)
{
    return parse(text, now, 0, time);
}

static bool is_given(const char *text)
{
    return text && *text;
}

struct error *time_range_resolve(const struct time_range_options *options, int64_t now,
                                 struct time_range *range)
{
    *range = (struct time_range){.end = now};
    if (is_given(options->at)) {
        if (is_given(options->since) || is_given(options->until))
            return error_remedy(error_usage("--at cannot be used with --since or --until"),
                                "--at is one minute. For another length, give --since and --until.");
        int64_t time;
        TRY(error_prefix(parse_time(options->at, now, &time), "--at"));
        time -= time % MINUTE;
        *range = (struct time_range){time ? time : 1, time + MINUTE};
        return NULL;
    }
    if (is_given(options->since))
        TRY(error_prefix(parse_time(options->since, now, &range->start), "--since"));
    if (is_given(options->until))
        TRY(error_prefix(parse(options->until, now, range->start, &range->end), "--until"));
    if (!range->start)
        range->start = range->end > DEFAULT_LENGTH ? range->end - DEFAULT_LENGTH : 1;
    if (range->start < range->end)
        return NULL;
    return error_remedy(error_usage("the range starts at %s, which is not before its end at %s",
                                    format_time(range->start).text, format_time(range->end).text),
                        "Give a --since that is earlier than --until, which defaults to now.");
}

struct short_text format_time(int64_t time)
{
    struct short_text result;
    struct tm local;
    strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S",
             localtime_r(&(time_t){time / SECOND}, &local));
    return result;
}

struct short_text format_epoch_time(int64_t time)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "@%" PRId64 ".%09" PRId64, time / SECOND, time % SECOND);
    return result;
}
