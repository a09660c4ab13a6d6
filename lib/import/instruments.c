/*
 * Edit > Deep Copy of a call tree in Xcode's Instruments. The columns are set apart by tabs.
 *
 *     Weight            Self Weight     Symbol Name
 *     2.50 s  100.0%    100.00 ms        main
 *     2.40 s   96.0%    2.40 s            decode_frame
 */
#include <math.h>

#include "lib/base/scope.h"
#include "lib/import/formats.h"
#include "lib/import/outline.h"

static const struct {
    const char *name;
    double milliseconds;
} units[] = {
    {"ns", 1e-6}, {"\u00b5s", 1e-3}, {"\u03bcs", 1e-3}, {"\xb5s", 1e-3}, {"us", 1e-3},
    {"ms", 1},    {"s", 1e3},        {"min", 60e3},     {"h", 3600e3},
};

static bool is_header(struct slice line)
{
    slice_take_suffix(&line, "s");
    return slice_find(line, "Self") && slice_ends_with(line, "Symbol Name");
}

/* Instruments prints at most two decimals, so a comma before three digits groups them. */
static bool take_time(struct slice *line, double *milliseconds)
{
    struct slice rest = slice_trim_start(*line), number = {rest.text, 0};
    while (number.length < rest.length && strchr("0123456789.,", rest.text[number.length]))
        number.length++;
    if (!slice_to_local_number(number, false, milliseconds) &&
        !slice_to_local_number(number, true, milliseconds))
        return false;
    *line = rest = slice_from(rest, number.length);
    if (slice_starts_with(rest, "\t"))
        return true; /* Older versions have the unit in the header: "Self (ms)". */
    (void)(slice_take_prefix(&rest, " ") || slice_take_prefix(&rest, "\u00a0") ||
           slice_take_prefix(&rest, "\u202f"));
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        *line = rest;
        if (slice_take_prefix(line, units[i].name) && line->length && is_blank(*line->text)) {
            *milliseconds = round(*milliseconds * units[i].milliseconds * 1e6) / 1e6;
            return true;
        }
    }
    return false;
}

static struct error *read_instruments(struct importer *importer)
{
    profile_add_value_type(importer->profile, "time", "milliseconds");
    SCOPED(vector_release) struct outline outline = {0};
    for (struct slice line; importer_next_text(importer, &line);) {
        if (is_header(line))
            continue;
        double self;
        if (!is_digit(*slice_take_until(&line, '%').text) || !line.length) {
            importer_skip(importer, "it is not a row of a call tree");
            continue;
        }
        /* The callees of a skipped row would hang under the wrong caller. */
        if (!take_time(&line, &self))
            return error_remedy(importer_error(importer, "the row's self weight is not a time"),
                                "Copy the call tree of the Time Profiler instrument.");
        struct slice name = slice_trim_start(line);
        char *tab = slice_find_last_byte(slice_between(line.text, name.text), '\t');
        stack_id stack =
            outline_add(&outline, importer, (size_t)(name.text - (tab ? tab + 1 : line.text)), name);
        if (self > 0)
            importer_add_row(importer, stack, 0, &self);
    }
    return NULL;
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_header);
}

const struct import_format instruments_format = {
    .name = "instruments", .detect = detect, .read = read_instruments};
