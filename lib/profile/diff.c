#include "lib/profile/diff.h"

#include <math.h>

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"
#include "lib/profile/diff_roots.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality.h"
#include "lib/profile/waits.h"

DEFINE_HASH_MAP(function_map, frame_id)

static char *strip_addresses(const char *name)
{
    struct sink stripped;
    sink_init_memory(&stripped);
    while (*name) {
        size_t digits = text_starts_with(name, "0x") ? strspn(name + 2, "0123456789abcdefABCDEF") : 0;
        if (digits)
            sink_string(&stripped, "0x...");
        else
            sink_byte(&stripped, *name);
        name += digits ? 2 + digits : 1;
    }
    return sink_take(&stripped, NULL);
}

/* Tells @copier what each frame becomes, so that it never copies one as it is. */
static void match_frames(struct profile_copier *copier, struct function_map *functions, bool strip)
{
    const struct profile *from = copier->from;
    for (frame_id id = 1; id < from->frames.count; id++) {
        struct frame frame = from->frames.items[id];
        SCOPED_FREE char *stripped = strip ? strip_addresses(profile_string(from, frame.name)) : NULL;
        frame.name = strip ? profile_intern(copier->to, stripped) : profile_copy_string(copier, frame.name);

        /* Folded text cannot tell a root or a marker from user code, and must match them all the same. */
        uint32_t kind = frame.kind == FRAME_KERNEL || frame.kind == FRAME_JIT ? frame.kind : FRAME_USER;
        kind = frame.flags & FRAME_INLINED ? UINT32_MAX : kind;
        frame_id *known = function_map_put(functions, (uint64_t)frame.name << 32 | kind);
        if (!*known) {
            frame.file = profile_copy_string(copier, frame.file);
            frame.module = profile_copy_module(copier, frame.module);
            *known = profile_add_frame(copier->to, &frame);
        }
        copier->frames[id] = *known;
    }
}

static void add_side(struct profile *diff, size_t side, const struct profile *from,
                     struct function_map *functions, const struct joined_roots *roots,
                     enum wait_detail detail, bool strip)
{
    SCOPED(profile_copier_deinit) struct profile_copier copier;
    profile_copier_init(&copier, diff, from);
    match_frames(&copier, functions, strip);
    joined_roots_apply(roots, &copier);
    double values[2] = {0};
    for (size_t i = 0; i < from->rows.count; i++) {
        values[side] = profile_row_values(from, i)[from->default_value];
        if (values[side] == 0)
            continue;
        struct row row = {.stack = profile_copy_stack(&copier, from->rows.items[i].stack)};
        row.labels = wait_copy_labels(diff, from, from->rows.items[i].labels, detail);
        profile_add_row(diff, row, values);
    }
    static const char *const shared[] = {ATTRIBUTE_KIND, ATTRIBUTE_ESTIMATE};
    for (size_t i = 0; i < ARRAY_LENGTH(shared); i++)
        if (*profile_attribute(from, shared[i]))
            profile_merge_attribute(diff, shared[i], profile_attribute(from, shared[i]));
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        diff->quality[counter] += from->quality[counter];
    cpu_audit_add(&diff->audit, from->audit);
    profile_merge_notes(diff, from);

    /* The sum of both sides would hide which one is short, or that either is. */
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, from);
    vector_for_each (caveat, &caveats) {
        if (caveat->kind == CAVEAT_REMARK)
            continue;
        SCOPED_FREE char *text =
            string_format("in \"%s\", %s", side == DIFF_BEFORE ? "before" : "after", caveat->summary);
        profile_add_note(diff, QUALITY_SAMPLES, NULL, text, caveat->remedy, 0);
    }
}

static void record_scale(struct profile *diff, double factor)
{
    SCOPED_FREE char *text = string_format("%.17g", diff_scale(diff) * factor);
    profile_set_attribute(diff, ATTRIBUTE_SCALE, text);
}

void diff_scale_before(struct profile *diff, double factor)
{
    for (size_t row = 0; row < diff->rows.count; row++)
        profile_row_values(diff, row)[DIFF_BEFORE] *= factor;
    record_scale(diff, factor);
}

static void normalize(struct profile *diff, bool whole_numbers)
{
    double before = profile_total(diff, DIFF_BEFORE), after = profile_total(diff, DIFF_AFTER);
    if (before == 0 || after == 0 || before == after)
        return;
    vector_for_each (value, &diff->values)
        whole_numbers &= *value == floor(*value);
    for (size_t row = 0; row < diff->rows.count; row++) {
        double *values = profile_row_values(diff, row);
        double scaled = values[DIFF_BEFORE] * after / before;
        values[DIFF_BEFORE] =
            whole_numbers && (scaled >= 1 || values[DIFF_AFTER] != 0) ? floor(scaled) : scaled;
    }
    record_scale(diff, after / before);
}

/* "count" says nothing once the value's own name is gone. */
static const char *unit_of(const struct profile *profile)
{
    const struct value_type *type = &profile->value_types[profile->default_value];
    const char *unit = profile_string(profile, type->unit), *name = profile_string(profile, type->name);
    return text_equals(unit, "count") && !text_equals(name, "samples") ? name : unit;
}

/* Beside a file that has only states, every reason would look new. */
static enum wait_detail shared_wait_detail(const struct profile *before, const struct profile *after)
{
    if (!profile_has_waits(before) || !profile_has_waits(after))
        return WAIT_DETAIL_NONE;
    bool both = (profile_has_reasons(before) || !before->rows.count) &&
                (profile_has_reasons(after) || !after->rows.count);
    return both ? WAIT_DETAIL_REASON : WAIT_DETAIL_STATE;
}

/* A file may have been saved through a filter, which then holds for its own side only. */
static void name_filters(struct profile *diff, const char *before, const char *after)
{
    if (text_equals(before, after)) {
        if (*after)
            profile_set_attribute(diff, ATTRIBUTE_FILTER, after);
        return;
    }
    SCOPED_FREE char *words =
        string_format("%s%s%s%s%s", before, *before ? " in \"before\"" : "", *before && *after ? " and " : "",
                      after, *after ? " in \"after\"" : "");
    profile_set_attribute(diff, ATTRIBUTE_FILTER, words);
}

void diff_init(struct profile *diff, const struct profile *before, const struct profile *after,
               struct diff_options options)
{
    profile_init(diff);
    diff_add_value_types(diff, unit_of(after));
    SCOPED(joined_roots_deinit) struct joined_roots roots = {0};
    if (options.join_labels)
        joined_roots_add_labels(&roots, before, after);
    if (options.join_outermost)
        joined_roots_add_outermost(&roots, before, after);
    /* Counts are rounded a row at a time, so a stack must then be one row. */
    enum wait_detail detail = options.whole_numbers ? WAIT_DETAIL_NONE : shared_wait_detail(before, after);
    SCOPED(function_map_deinit) struct function_map functions = {0};
    add_side(diff, DIFF_AFTER, after, &functions, &roots, detail, options.strip_addresses);
    add_side(diff, DIFF_BEFORE, before, &functions, &roots, detail, options.strip_addresses);
    name_filters(diff, profile_attribute(before, ATTRIBUTE_FILTER),
                 profile_attribute(after, ATTRIBUTE_FILTER));
    if (options.normalize)
        normalize(diff, options.whole_numbers);
}
