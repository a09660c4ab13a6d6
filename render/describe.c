#include "render/describe.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum {
    LONGEST_TARGET = 80
};

/* Windows may have gaps between them, or overlap when they come from several hosts. */
static int64_t sampled_time(const struct profile *profile)
{
    int64_t total = 0, reached = 0;
    vector_for_each (span, &profile->spans) {
        int64_t start = span->start > reached ? span->start : reached;
        if (span->end > start) {
            total += span->end - start;
            reached = span->end;
        }
    }
    return total;
}

static void write_part(struct sink *sink, bool *started, const char *separator, const char *text)
{
    if (!*text)
        return;
    if (*started)
        sink_string(sink, separator);
    sink_printable(sink, text);
    *started = true;
}

/* A command line may be of any length, and must leave room for the time. */
static char *shorten_target(const char *target)
{
    if (strlen(target) <= LONGEST_TARGET)
        return string_copy(target);
    int length = LONGEST_TARGET - (int)strlen("...");
    while (length && (target[length] & 0xc0) == 0x80)
        length--;
    return string_format("%.*s...", length, target);
}

void describe_profile(const struct profile *profile, struct sink *sink)
{
    bool started = false;
    SCOPED_FREE char *target = shorten_target(profile_attribute(profile, ATTRIBUTE_TARGET));
    write_part(sink, &started, "", target);
    write_part(sink, &started, " on ", profile_attribute(profile, ATTRIBUTE_HOST));
    write_part(sink, &started, ", ", profile_attribute(profile, ATTRIBUTE_EVENT));
    const char *frequency = profile_attribute(profile, ATTRIBUTE_FREQUENCY);
    write_part(sink, &started, " at ", frequency);
    if (*frequency)
        sink_string(sink, text_equals(frequency, FREQUENCY_MIXED) ? " rates" : " Hz");
    write_part(sink, &started, ", estimated from ", profile_attribute(profile, ATTRIBUTE_ESTIMATE));
    write_part(sink, &started, ", ", profile_attribute(profile, ATTRIBUTE_CUTOFF));

    time_t start = profile_extent(profile).start / SECOND;
    int64_t duration = sampled_time(profile);
    if (duration)
        write_part(sink, &started, ", ", format_duration(duration).text);
    struct tm parts;
    char date[64];
    if (start > 0 && localtime_r(&start, &parts) && strftime(date, sizeof(date), "%F %T %Z", &parts))
        write_part(sink, &started, " from ", date);
}

const char *describe_kind(const struct profile *profile)
{
    static const char *const kinds[][2] = {
        {"cpu", "CPU"}, {"off-cpu", "Off-CPU"}, {"wall", "Wall-Clock"}, {"heap", "Heap"}, {"event", "Event"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (text_equals(profile_attribute(profile, ATTRIBUTE_KIND), kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

const char *describe_unit(const struct profile *profile)
{
    static const char *const short_forms[][2] = {
        {"nanoseconds", "ns"}, {"microseconds", "us"},       {"milliseconds", "ms"},
        {"", "samples"},       {"inuse_objects", "objects"}, {"before", "samples"},
        {"after", "samples"},  {"alloc_objects", "objects"},
    };
    const struct value_type *type = &profile->value_types[profile->default_value];
    const char *unit = profile_string(profile, type->unit);
    if (!*unit || text_equals(unit, "count"))
        unit = profile_string(profile, type->name);
    for (size_t i = 0; i < ARRAY_LENGTH(short_forms); i++)
        if (text_equals(unit, short_forms[i][0]))
            return short_forms[i][1];
    return unit;
}

void describe_amount(double amount, struct sink *sink)
{
    if (amount < 0)
        sink_byte(sink, '-');
    amount = fabs(amount);
    if (!(amount < 0x1p63)) {
        sink_number(sink, amount);
        return;
    }
    if (amount > 0 && amount < 1) {
        sink_printf(sink, "%.3g", amount);
        return;
    }
    uint64_t whole = (uint64_t)amount;
    unsigned thousandths = (unsigned)lround((amount - (double)whole) * 1000);
    sink_string(sink, format_count(whole + thousandths / 1000).text);
    thousandths %= 1000;
    int digits = 3;
    for (; thousandths && thousandths % 10 == 0; thousandths /= 10)
        digits--;
    if (thousandths)
        sink_printf(sink, ".%0*u", digits, thousandths);
}

const char *describe_suffix(const struct frame *frame)
{
    if (frame->flags & FRAME_INLINED)
        return "_[i]";
    if (frame->kind == FRAME_KERNEL)
        return "_[k]";
    return frame->kind == FRAME_JIT ? "_[j]" : "";
}

const char *describe_frame_kind(const struct frame *frame)
{
    static const char *const names[] = {"user", "kernel", "jit", "marker", "label"};
    return names[frame->kind < ARRAY_LENGTH(names) ? frame->kind : FRAME_USER];
}

const char *describe_origin(const struct profile *profile, const struct frame *frame)
{
    if (frame->kind == FRAME_LABEL)
        return profile_string(profile, frame->file);
    const char *module = path_basename(profile_string(profile, profile->modules.items[frame->module].path));
    return !*module && frame->kind == FRAME_KERNEL ? "[kernel]" : module;
}
