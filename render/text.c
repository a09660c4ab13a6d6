/* The outputs for a terminal: a hot-function table and a call tree. */
#include "lib/base/text.h"
#include "lib/base/scope.h"
#include "render/describe.h"
#include "render/layout.h"
#include "render/quality_report.h"
#include "render/render.h"
#include "render/table.h"

enum {
    NAME_COLUMN = 56, /* Longer names push their module to the right, or are cut in the short table. */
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

static char *format_amount(double amount)
{
    struct sink text;
    sink_init_memory(&text);
    describe_amount(amount, &text);
    return sink_take(&text, NULL);
}

static void write_amount(struct sink *sink, int width, double amount)
{
    SCOPED_FREE char *text = format_amount(amount);
    sink_printf(sink, "%*s  ", width, text);
}

static int widen_for(int width, double amount)
{
    SCOPED_FREE char *text = format_amount(amount);
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static char *count_heading(const struct profile *profile)
{
    const char *unit = describe_unit(profile);
    return text_printable(unit, strlen(unit));
}

static void write_heading(const struct profile *profile, const struct drawing *drawing, struct sink *sink)
{
    struct sink heading;
    sink_init_memory(&heading);
    if (drawing->title)
        sink_printable(&heading, drawing->title);
    else
        describe_profile(profile, &heading);
    if (heading.length)
        sink_byte(&heading, '\n');
    /* What a leak report leaves out changes its meaning, so the notes stay with it. */
    if (quality_is_known(profile) && render_has_leaks(profile, (int)profile->default_value)) {
        quality_report_write(profile, &heading);
    } else if (quality_is_known(profile)) {
        quality_report_write_summary(profile, &heading);
        sink_byte(&heading, '\n');
    }
    quality_report_write_caveats(profile, &heading);
    if (heading.length)
        sink_byte(&heading, '\n');
    sink_write(sink, heading.bytes, heading.length);
    sink_deinit(&heading);
}

static void write_rows(const struct profile *profile, const struct table *table, size_t count, size_t cut,
                       struct sink *sink)
{
    SCOPED_FREE char *unit = count_heading(profile);
    int amount_width = (int)strlen(table->differential ? "before" : unit);
    size_t name_width = strlen("function");
    for (size_t i = 0; i < count; i++) {
        const struct table_row *row = &table->rows.items[i];
        amount_width = widen_for(widen_for(amount_width, row->self), row->self_before);
        size_t length = strlen(profile_string(profile, row->frame->name));
        if (length > name_width)
            name_width = length < NAME_COLUMN ? length : NAME_COLUMN;
    }
    sink_printf(sink, "%8s %8s  ", table->differential ? "self +-" : "self",
                table->differential ? "total +-" : "total");
    if (table->differential)
        sink_printf(sink, "%*s  ", amount_width, "before");
    sink_printf(sink, "%*s  %-*s  module\n", amount_width, table->differential ? "after" : unit,
                (int)name_width, "function");

    double base = table->total != 0 ? table->total : table->total_before;
    for (size_t i = 0; i < count; i++) {
        const struct table_row *row = &table->rows.items[i];
        sink_printf(sink, table->differential ? "%+7.2f%% %+7.2f%%  " : "%7.2f%% %7.2f%%  ",
                    percent_of(row->self - row->self_before, base),
                    percent_of(row->total - row->total_before, base));
        if (table->differential)
            write_amount(sink, amount_width, row->self_before);
        write_amount(sink, amount_width, row->self);
        size_t written = write_name(sink, profile_string(profile, row->frame->name), cut);
        const char *origin = describe_origin(profile, row->frame);
        if (*origin)
            write_spaces(sink, (written < name_width ? name_width - written : 0) + 2);
        sink_printable(sink, origin);
        sink_byte(sink, '\n');
    }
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
        render_leaks(profile, drawing->limit, sink);
        return;
    }
    SCOPED(table_deinit) struct table table;
    table_init(&table, profile);
    size_t count = table_limit(table.rows.count, drawing->limit);
    write_rows(profile, &table, count, 0, sink);
    if (count < table.rows.count)
        sink_printf(sink, "%zu more functions: --limit 0 lists them all\n", table.rows.count - count);
    write_groups(profile, &table, drawing->limit, sink);
}

void render_short_table(const struct profile *profile, size_t limit, struct sink *sink)
{
    SCOPED(table_deinit) struct table table;
    table_init(&table, profile);
    size_t count = table_limit(table.rows.count, limit);
    while (count && table.rows.items[count - 1].self == 0)
        count--;
    if (count)
        write_rows(profile, &table, count, NAME_COLUMN, sink);
    if (table.groups.count > 1)
        write_groups(profile, &table, SHORT_TABLE_GROUPS, sink);
}

static void write_branch(const struct profile *profile, const struct box *box, struct sink *sink)
{
    const struct frame *frame = profile_leaf(profile, box->stack);
    write_spaces(sink, 2 * (size_t)((box->depth < DEEPEST_INDENT ? box->depth : DEEPEST_INDENT) - 1));
    if (box->depth > DEEPEST_INDENT)
        sink_printf(sink, "[%u] ", box->depth);
    sink_printable(sink, profile_string(profile, frame->name));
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
    write_heading(profile, drawing, sink);
    SCOPED_FREE char *unit = count_heading(profile);
    int width = widen_for((int)strlen(unit), layout.total);
    sink_printf(sink, "%8s %8s  %*s  function\n", "total", "self", width, unit);
    vector_for_each (box, &layout.boxes) {
        if (!box->depth)
            continue;
        sink_printf(sink, "%7.2f%% %7.2f%%  ", percent_of(box->total, layout.total),
                    percent_of(box->self, layout.total));
        write_amount(sink, width, box->total);
        write_branch(profile, box, sink);
    }
}
