/*
 * The traces.txt of lightweight-java-profiler: a count and a depth, then frames, innermost first.
 *
 *     12 2    shop.Cart.total(Cart.java:88)
 *             java.lang.Thread.run(Thread.java:745)
 */
#include "lib/import/formats.h"

static bool is_frame(struct slice text)
{
    struct slice name = slice_take_until(&text, '(');
    return name.length && !slice_find_byte(name, ' ') && slice_ends_with(text, ")");
}

static bool take_counts(struct slice *line, double *count)
{
    struct slice rest = *line, first = slice_take_word(&rest);
    if (!slice_is_digits(first) || !slice_is_digits(slice_take_word(&rest)))
        return false;
    *line = rest;
    return slice_to_number(first, count);
}

static bool starts_trace(struct slice line)
{
    double count;
    return take_counts(&line, &count) && is_frame(line);
}

static struct error *read_ljp(struct importer *importer)
{
    profile_add_value_type(importer->profile, "samples", "count");
    double count = 0, next_count;
    bool in_summary = false;
    for (struct slice line; importer_next_text(importer, &line);) {
        if (take_counts(&line, &next_count)) {
            if (count > 0)
                importer_add_stack(importer, count);
            count = next_count;
            in_summary = false;
        }
        in_summary |= slice_starts_with(line, "Total trace count");
        if (in_summary || !line.length)
            continue;
        if (count > 0 && is_frame(line))
            importer_push_name(importer, slice_take_until(&line, '('));
        else
            importer_skip(importer, "it is not part of a trace");
    }
    if (count > 0)
        importer_add_stack(importer, count);
    return NULL;
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, starts_trace);
}

const struct import_format ljp_format = {.name = "ljp", .detect = detect, .read = read_ljp};
