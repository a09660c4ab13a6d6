/*
 * SystemTap backtraces, innermost frame first, each followed by a count. OpenResty's
 * sample-bt prints them, and its Lua tools print bare names in the same way.
 *
 *      0x41d2a0 : ngx_http_parse_request_line+0x40/0x7a0 [/usr/sbin/nginx]
 *      0x40c4e2 : main+0x8d2/0xa90 [/usr/sbin/nginx]
 *             41
 */
#include "lib/import/formats.h"

static bool is_count(struct slice line)
{
    return slice_is_digits(slice_trim_start(line));
}

static bool is_tabbed_count(struct slice line)
{
    return *line.text == '\t' && is_count(line);
}

static bool is_address(struct slice word)
{
    uint64_t address;
    return slice_starts_with(word, "0x") && slice_take_hex(&word, &address) && !word.length;
}

static bool is_native_frame(struct slice line)
{
    return is_address(slice_take_word(&line)) &&
           (slice_starts_with(line, ":") || slice_starts_with(line, "["));
}

static bool is_bare_frame(struct slice line)
{
    struct slice rest = line;
    double count;
    return !is_blank(*line.text) && !slice_find_byte(line, '`') && !import_is_banner(line) &&
           !slice_starts_with(line, "WARNING:") && !slice_starts_with(line, "Found exact match") &&
           !slice_to_number(slice_take_last_word(&rest), &count);
}

static struct slice native_name(struct slice line)
{
    struct slice address = slice_take_word(&line);
    if (!slice_take_prefix(&line, ":"))
        return address;
    slice_take_suffix(&line, " (inexact)");
    char *module = slice_ends_with(line, "]") ? slice_find_last_byte(line, '[') : NULL;
    struct slice name = slice_trim(module && is_blank(module[-1]) ? slice_between(line.text, module) : line);
    char *offset = slice_find(name, "+0x");
    name = offset ? slice_between(name.text, offset) : name;
    return name.length ? name : address;
}

static struct error *read_stap(struct importer *importer)
{
    profile_add_value_type(importer->profile, "samples", "count");
    bool native = import_head_has(&importer->head, is_native_frame);
    for (struct slice whole; importer_next_line(importer, &whole);) {
        struct slice line = slice_trim_start(whole);
        double count;
        if (!line.length)
            continue;
        if (is_count(line) && slice_to_number(line, &count))
            importer_add_stack(importer, count);
        else if (is_native_frame(line))
            importer_push_name(importer, native_name(line));
        else if (is_address(line) || (!native && is_bare_frame(whole)))
            importer_push_name(importer, line);
        else
            importer_skip(importer, "it is neither a frame nor a count");
    }
    importer_drop_stack(importer, 0, "no count follows it");
    return NULL;
}

static bool detect(const struct import_head *head)
{
    return import_head_has_pair(head, is_native_frame, is_count) ||
           import_head_has_pair(head, is_native_frame, is_native_frame) ||
           import_head_has_pair(head, is_bare_frame, is_tabbed_count);
}

const struct import_format stap_format = {.name = "stap", .detect = detect, .read = read_stap};
