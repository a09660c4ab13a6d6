/* The outputs for a terminal: a hot-function table and a call tree. */
#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/profile/diff_values.h"
#include "render/describe.h"
#include "render/heading.h"
#include "render/layout.h"
#include "render/quality_report.h"
#include "render/render.h"
#include "render/table.h"

enum {
    NAME_COLUMN = 56, /* Longer names push their module to the right, or are cut in the short table. */
    REASON_COLUMN = 9,
    DEEPEST_INDENT = 100,
    SHORT_TABLE_GROUPS = 5,
};

static void write_spaces(struct sink *sink, size_t count)
{
    memset(sink_reserve(sink, count), ' ', count);
    sink->length += count;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* Writes @text, cut to @cut characters unless that is 0, and returns how many it wrote. */
static size_t write_name(struct sink *sink, const char *text, size_t cut)
{
    SCOPED_FREE char *name = text_printable(text, strlen(text));
    size_t characters = 0, cut_at = 0;
    for (size_t at = 0; name[at]; at++)
        if (starts_character(name[at]) && characters++ + strlen("...") == cut)
            cut_at = at;
    if (!cut || characters <= cut) {
        sink_string(sink, name);
        return characters;
    }
    sink_write(sink, name, cut_at);
    sink_string(sink, "...");
    return cut;
}

static void write_amount(struct sink *sink, int width, double amount)
{
    SCOPED_FREE char *text = describe_amount_text(amount);
    sink_printf(sink, "%*s  ", width, text);
}

static int widen_for(int width, double amount)
{
    SCOPED_FREE char *text = describe_amount_text(amount);
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static char *count_heading(const struct profile *profile)
{
    const char *unit = describe_unit(profile);
    return text_printable(unit, strlen(unit));
}

static void write_line(struct sink *sink, const char *text)
{
    sink_printable(sink, text);
    sink_string(sink, *text ? "\n" : "");
}

static void write_heading(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    SCOPED(heading_deinit) struct heading heading;
    heading_init(&heading, profile, &(struct drawing){0});
    SCOPED(sink_deinit) struct sink lines;
    sink_init_memory(&lines);
    write_line(&lines, drawing->title ? drawing->title : "");
    /* A comparison's figures cannot be read without its scale. */
    if (!drawing->title || profile_is_diff(profile))
        write_line(&lines, heading.subject);
    write_line(&lines, heading.counts);
    /* What a leak report leaves out changes its meaning, so the notes stay with it. */
    if (render_has_leaks(profile, (int)profile->default_value))
        quality_report_write_notes(profile, &lines);
    quality_report_write_caveats(profile, &lines);
    if (lines.length)
        sink_byte(&lines, '\n');
    sink_write(sink, lines.bytes, lines.length);
}

/* A table that is being written. */
struct listing {
    const struct profile *profile;
    const struct table *table;
    struct sink *sink;
    bool short_names;
    size_t cut; /* Longer names are cut, unless it is 0. */
    int amount_width;
    size_t name_width;
};

static double shown_before(const struct listing *listing, double amount)
{
    return diff_scale(listing->profile) != 1 ? round_scaled(amount) : amount;
}

static void start_columns(struct listing *listing)
{
    SCOPED_FREE char *unit = count_heading(listing->profile);
    listing->amount_width = (int)strlen(listing->table->differential ? "before" : unit);
    listing->name_width = strlen("function");
}

static void make_room(struct listing *listing, const struct frame *frame, double amount, double before)
{
    listing->amount_width =
        widen_for(widen_for(listing->amount_width, amount), shown_before(listing, before));
    if (!frame)
        return;
    SCOPED_FREE char *name = describe_name(listing->profile, frame, listing->short_names);
    size_t length = 0;
    for (size_t at = 0; name[at] && length < NAME_COLUMN; at++)
        length += starts_character(name[at]);
    if (length > listing->name_width)
        listing->name_width = length;
}

static void write_amount_headings(const struct listing *listing)
{
    SCOPED_FREE char *unit = count_heading(listing->profile);
    int width = listing->amount_width;
    if (listing->table->differential)
        sink_printf(listing->sink, "%*s  ", width, diff_scale(listing->profile) != 1 ? "scaled" : "before");
    sink_printf(listing->sink, "%*s  ", width, listing->table->differential ? "after" : unit);
}

static void write_amounts(const struct listing *listing, double amount, double before)
{
    if (listing->table->differential)
        write_amount(listing->sink, listing->amount_width, shown_before(listing, before));
    write_amount(listing->sink, listing->amount_width, amount);
}

/* In a comparison, the share is that of the change. */
static void write_share(const struct listing *listing, double amount, double before)
{
    const struct table *table = listing->table;
    double base = table->total != 0 ? table->total : table->total_before;
    sink_printf(listing->sink, table->differential ? "%+7.2f%% " : "%7.2f%% ",
                percent_of(diff_change(amount, before), base));
}

static void write_function(const struct listing *listing, const struct frame *frame)
{
    SCOPED_FREE char *name = describe_name(listing->profile, frame, listing->short_names);
    size_t written = write_name(listing->sink, name, listing->cut);
    const char *origin = describe_origin(listing->profile, frame);
    if (*origin)
        write_spaces(listing->sink, (written < listing->name_width ? listing->name_width - written : 0) + 2);
    sink_printable(listing->sink, origin);
    sink_byte(listing->sink, '\n');
}

static void write_functions(struct listing *listing, size_t count)
{
    const struct table *table = listing->table;
    const struct table_row *rows = table->rows.items;
    start_columns(listing);
    for (size_t i = 0; i < count; i++)
        make_room(listing, rows[i].frame, rows[i].self, rows[i].self_before);
    sink_printf(listing->sink, "%8s %8s  ", table->differential ? "self +-" : "self",
                table->differential ? "total +-" : "total");
    write_amount_headings(listing);
    sink_printf(listing->sink, "%-*s  module\n", (int)listing->name_width, "function");
    for (size_t i = 0; i < count; i++) {
        write_share(listing, rows[i].self, rows[i].self_before);
        write_share(listing, rows[i].total, rows[i].total_before);
        sink_byte(listing->sink, ' ');
        write_amounts(listing, rows[i].self, rows[i].self_before);
        write_function(listing, rows[i].frame);
    }
}

static void write_wait(const struct listing *listing, const struct wait_row *row, bool with_longest)
{
    struct sink *sink = listing->sink;
    write_share(listing, row->total, row->total_before);
    sink_byte(sink, ' ');
    write_amounts(listing, row->total, row->total_before);
    int64_t longest = (int64_t)fmin(row->longest * MICROSECOND, 0x1p62);
    if (with_longest)
        sink_printf(sink, "%7s  ", longest ? format_duration(longest).text : "");
    size_t written = write_name(sink, row->reason, REASON_COLUMN);
    if (!row->caller) {
        sink_byte(sink, '\n');
        return;
    }
    write_spaces(sink, REASON_COLUMN - written + 2);
    write_function(listing, row->caller);
}

/* @rows are the sums for reasons, or those for callers. */
static void write_waits(struct listing *listing, const struct wait_rows *rows, size_t limit)
{
    struct sink *sink = listing->sink;
    const struct wait_row *end = rows->items + table_limit(rows->count, limit);
    bool with_longest = false;
    start_columns(listing);
    for (const struct wait_row *row = rows->items; row < end; row++) {
        make_room(listing, row->caller, row->total, row->total_before);
        with_longest |= row->longest > 0;
    }
    sink_printf(sink, "%8s  ", listing->table->differential ? "share +-" : "share");
    write_amount_headings(listing);
    sink_string(sink, with_longest ? "longest  " : "");
    if (rows == &listing->table->waits.callers)
        sink_printf(sink, "%-*s  %-*s  module\n", REASON_COLUMN, "reason", (int)listing->name_width,
                    "caller");
    else
        sink_string(sink, "reason\n");
    for (const struct wait_row *row = rows->items; row < end; row++)
        write_wait(listing, row, with_longest);
}

static void write_rest(size_t count, size_t limit, const char *what, struct sink *sink)
{
    if (table_limit(count, limit) < count)
        sink_printf(sink, "%zu more %s: --limit 0 lists them all\n", count - limit, what);
}

static void write_roots(const struct profile *profile, const struct table_group *group, bool keys,
                        struct sink *sink)
{
    const struct frame *roots[PROFILE_MAX_LABELS];
    size_t count = table_group_roots(profile, group, roots);
    for (size_t i = 0; i < count; i++) {
        sink_string(sink, i ? ", " : "");
        sink_printable(sink, profile_string(profile, keys ? roots[i]->file : roots[i]->name));
    }
    sink_byte(sink, '\n');
}

static void write_groups(const struct profile *profile, const struct table *table, size_t limit,
                         struct sink *sink)
{
    if (!table->groups.count || table->differential)
        return;
    SCOPED_FREE char *unit = count_heading(profile);
    int width = widen_for((int)strlen(unit), table->groups.items[0].total);
    sink_printf(sink, "\n%8s  %*s  ", "share", width, unit);
    write_roots(profile, &table->groups.items[0], true, sink);
    for (size_t i = 0; i < table_limit(table->groups.count, limit); i++) {
        const struct table_group *group = &table->groups.items[i];
        sink_printf(sink, "%7.2f%%  ", percent_of(group->total, table->total));
        write_amount(sink, width, group->total);
        write_roots(profile, group, false, sink);
    }
}

void render_text(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    write_heading(profile, drawing, sink);
    if (render_has_leaks(profile, (int)profile->default_value)) {
        render_leaks(profile, drawing, sink);
        return;
    }
    SCOPED(table_deinit) struct table table;
    table_init(&table, profile);
    struct listing listing = {profile, &table, sink, .short_names = drawing->short_names};
    if (table.waits.callers.count) {
        write_waits(&listing, &table.waits.reasons, 0);
        sink_byte(sink, '\n');
        write_waits(&listing, &table.waits.callers, drawing->limit);
        write_rest(table.waits.callers.count, drawing->limit, "callers", sink);
        sink_byte(sink, '\n');
    }
    write_functions(&listing, table_limit(table.rows.count, drawing->limit));
    write_rest(table.rows.count, drawing->limit, "functions", sink);
    write_groups(profile, &table, drawing->limit, sink);
}

void render_short_table(const struct profile *profile, size_t limit, bool short_names, struct sink *sink)
{
    SCOPED(table_deinit) struct table table;
    table_init(&table, profile);
    struct listing listing = {profile, &table, sink, .short_names = short_names, .cut = NAME_COLUMN};
    size_t count = table_limit(table.rows.count, limit);
    while (count && table.rows.items[count - 1].self == 0)
        count--;
    if (table.waits.callers.count)
        write_waits(&listing, &table.waits.callers, limit);
    else if (count)
        write_functions(&listing, count);
    if (table.groups.count > 1)
        write_groups(profile, &table, SHORT_TABLE_GROUPS, sink);
}

static void write_branch(const struct profile *profile, const struct box *box, bool short_names,
                         struct sink *sink)
{
    const struct frame *frame = profile_leaf(profile, box->stack);
    write_spaces(sink, 2 * (size_t)((box->depth < DEEPEST_INDENT ? box->depth : DEEPEST_INDENT) - 1));
    if (box->depth > DEEPEST_INDENT)
        sink_printf(sink, "[%u] ", box->depth);
    SCOPED_FREE char *name = describe_name(profile, frame, short_names);
    sink_printable(sink, name);
    sink_string(sink, describe_suffix(frame));
    const char *origin = describe_origin(profile, frame);
    if (*origin && frame->kind != FRAME_KERNEL) {
        sink_string(sink, "  (");
        sink_printable(sink, origin);
        sink_byte(sink, ')');
    }
    sink_byte(sink, '\n');
}

void render_tree(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    SCOPED(reversed_profile_deinit) struct profile reversed = {0};
    if (drawing->reverse) {
        reversed_profile_init(&reversed, profile);
        profile = &reversed;
    }
    SCOPED(layout_deinit) struct layout layout;
    layout_init(&layout, profile, (struct layout_request){.order = LAYOUT_BY_SIZE});
    SCOPED_FREE double *self =
        (drawing->reverse ? profile_self_values : profile_self_costs)(profile, profile->default_value);
    write_heading(profile, drawing, sink);
    SCOPED_FREE char *unit = count_heading(profile);
    int width = widen_for((int)strlen(unit), layout.total);
    sink_printf(sink, "%8s %8s  %*s  function\n", "total", "self", width, unit);
    vector_for_each (box, &layout.boxes) {
        if (!box->depth)
            continue;
        sink_printf(sink, "%7.2f%% %7.2f%%  ", percent_of(box->total, layout.total),
                    percent_of(self[box->stack], layout.total));
        write_amount(sink, width, box->total);
        write_branch(profile, box, drawing->short_names, sink);
    }
}
