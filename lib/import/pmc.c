/*
 * FreeBSD's `pmcstat -G`: a tree for each sampled function, with its callers indented below it.
 *
 *     75.00%  [30]       bcopy @ /boot/kernel/kernel
 *      66.67%  [20]        m_copydata
 */
#include "lib/base/scope.h"
#include "lib/import/formats.h"

struct node {
    size_t indent;
    frame_id frame;
    double unexplained; /* The samples that no caller has claimed. */
};

struct path {
    struct node *items;
    size_t count, capacity;
};

static bool parse_node(struct slice line, uint64_t *count, struct slice *name)
{
    struct slice share = slice_take_word(&line);
    if (!slice_ends_with(share, "%") || !is_digit(*share.text) || !slice_take_prefix(&line, "[") ||
        !slice_take_decimal(&line, count) || !slice_take_prefix(&line, "]"))
        return false;
    char *module = slice_find(line, " @ ");
    *name = slice_trim(module ? slice_between(line.text, module) : line);
    return name->length > 0;
}

static bool is_node(struct slice line)
{
    uint64_t count;
    struct slice name;
    return parse_node(line, &count, &name);
}

static void close_nodes(struct importer *importer, struct path *path, size_t indent)
{
    for (; path->count && path->items[path->count - 1].indent >= indent; path->count--) {
        double count = path->items[path->count - 1].unexplained;
        if (count <= 0)
            continue;
        vector_for_each (node, path)
            importer_push(importer, node->frame);
        importer_add_stack(importer, count);
    }
}

static struct error *read_pmc(struct importer *importer)
{
    profile_add_value_type(importer->profile, "samples", "count");
    SCOPED(vector_release) struct path path = {0};
    const char *wanted = importer->options->event;
    string_id chosen = wanted ? profile_intern(importer->profile, wanted) : 0, current = 0, other = 0;
    for (struct slice line, name; importer_next_line(importer, &line);) {
        struct slice text = slice_trim_start(line);
        uint64_t count;
        if (slice_take_prefix(&text, "@ ")) {
            current = importer_intern(importer, slice_take_word(&text));
            chosen = chosen ? chosen : current;
            other = current == chosen ? other : current;
        } else if (!parse_node(text, &count, &name)) {
            if (text.length)
                importer_skip(importer, "it is not a line of a call graph");
        } else if (current == chosen) {
            size_t indent = line.length - text.length;
            close_nodes(importer, &path, indent);
            if (path.count)
                path.items[path.count - 1].unexplained -= (double)count;
            vector_push(&path, (struct node){indent, importer_frame(importer, name), (double)count});
        }
    }
    close_nodes(importer, &path, 0);
    if (other)
        importer_warn(
            importer,
            error_remedy(error_create("%s: read only the event %.80s, and left out others, such as %.80s",
                                      importer->reader.name, profile_string(importer->profile, chosen),
                                      profile_string(importer->profile, other)),
                         "Choose an event with --event-filter."));
    return NULL;
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_node);
}

const struct import_format pmc_format = {.name = "pmc", .detect = detect, .read = read_pmc};
