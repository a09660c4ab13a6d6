/*
 * The CSV of `vtune -report top-down`, with self times in seconds.
 *
 *     Function Stack,CPU Time:Self,Module
 *     Total,0.0,[Unknown]
 *      main,0.016612,server
 */
#include <math.h>

#include "lib/base/scope.h"
#include "lib/import/formats.h"
#include "lib/import/outline.h"
#include "lib/import/table.h"

#define STACK_TITLE "Function Stack"

static bool is_sum(const struct table_cell *function)
{
    return !function->indent && slice_equals(function->text, "Total");
}

static struct error *read_vtune(struct importer *importer)
{
    struct table table;
    TRY(table_start(&table, importer, STACK_TITLE));
    int function = table_column(&table, STACK_TITLE), module = table_column(&table, "Module");
    int time = table_column(&table, "CPU Time:Self");
    if (time < 0)
        return error_remedy(importer_error(importer, "the header has no column 'CPU Time:Self'"),
                            "Export with: vtune -R top-down -column='CPU Time:Self,Module' -format csv");
    profile_add_value_type(importer->profile, "cpu", "milliseconds");
    SCOPED(vector_release) struct outline outline = {0};
    SCOPED(sink_deinit) struct sink name;
    sink_init_memory(&name);
    while (table_next_row(&table)) {
        double seconds;
        TRY(table_number(&table, time, &seconds));
        if (seconds > 0 && importer->profile->rows.count && is_sum(&table.cells[function]))
            return error_remedy(importer_error(importer, "this Total would count the rows above it twice"),
                                "Delete the row. VTune's own Total comes first, and has no self time.");
        name.length = 0;
        if (module >= 0 && table.cells[module].text.length)
            sink_printf(&name, "%.*s`", SLICE_ARGUMENTS(table.cells[module].text));
        sink_write(&name, table.cells[function].text.text, table.cells[function].text.length);
        stack_id stack = outline_add(&outline, importer, table.cells[function].indent,
                                     (struct slice){name.bytes, name.length});
        double milliseconds = round(seconds * 1000);
        if (milliseconds > 0)
            importer_add_row(importer, stack, 0, &milliseconds);
    }
    return NULL;
}

static bool is_header(struct slice line)
{
    return table_has_title(line, STACK_TITLE);
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_header);
}

const struct import_format vtune_format = {.name = "vtune", .detect = detect, .read = read_vtune};
