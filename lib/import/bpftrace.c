/*
 * A bpftrace map whose key holds kstack, ustack or both. The key's other parts become roots.
 *
 *     @[
 *         ip_rcv+190
 *         net_rx_action+651
 *     , nginx]: 9
 */
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/import/formats.h"
#include "lib/import/perf_line.h"

struct entry {
    bool open, wanted;
    stack_id root;
    size_t keys;
    size_t first_depth; /* Of the key's first stack, once that has ended. */
};

/* Takes "@name[" and returns the name with its '@', or nothing. */
static struct slice take_map(struct slice *line)
{
    struct slice rest = slice_trim_start(*line);
    if (!slice_starts_with(rest, "@") || !slice_find_byte(rest, '['))
        return slice_of("");
    struct slice name = slice_take_until(&rest, '[');
    if (slice_find_byte(name, ' '))
        return slice_of("");
    *line = rest;
    return name;
}

static bool opens_stack(struct slice line)
{
    return take_map(&line).length && (!line.length || slice_ends_with(line, ","));
}

/* "@[, nginx]: 9", whose stack is empty. */
static bool is_whole_entry(struct slice line)
{
    return take_map(&line).length && slice_is_digits(slice_take_last_word(&line)) &&
           slice_ends_with(line, "]:");
}

static void add_keys(struct importer *importer, struct entry *entry, struct slice keys)
{
    while (keys.length && entry->wanted && importer_check_depth(importer, ++entry->keys)) {
        struct slice key = slice_trim(slice_take_until(&keys, ','));
        if (key.length)
            entry->root =
                stack_trie_push(&importer->profile->stacks, entry->root, importer_frame(importer, key));
    }
}

static bool enters_kernel(const struct profile *profile, frame_id frame)
{
    static const char *const prefixes[] = {
        "entry_SYSCALL", "entry_SYSENTER", "entry_INT80", "asm_exc_", "asm_sysvec_", "asm_common_interrupt",
        "asm_int80_",    "ret_from_fork",  "el0t_",       "el0_sync", "el0_irq"};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (text_starts_with(profile_string(profile, profile->frames.items[frame].name), prefixes[i]))
            return true;
    return false;
}

/* Only the names tell "ustack, kstack" from "kstack, ustack". Either way, user code calls the kernel. */
static void put_kernel_innermost(struct importer *importer, size_t first_depth)
{
    frame_id *frames = importer->frames.items;
    size_t count = importer->frames.count;
    if (!first_depth || first_depth >= count || !enters_kernel(importer->profile, frames[count - 1]) ||
        enters_kernel(importer->profile, frames[first_depth - 1]))
        return;
    SCOPED_FREE frame_id *user = memory_allocate(first_depth, sizeof(*user));
    memcpy(user, frames, first_depth * sizeof(*user));
    memmove(frames, frames + first_depth, (count - first_depth) * sizeof(*frames));
    memcpy(frames + count - first_depth, user, first_depth * sizeof(*user));
}

/* Reads the part of a line that lies outside any stack, and that may end the entry. */
static void read_keys(struct importer *importer, struct entry *entry, struct slice text)
{
    char *close = slice_ends_with(text, ",") ? NULL : slice_find_last_byte(text, ']');
    add_keys(importer, entry, close ? slice_between(text.text, close) : text);
    if (!entry->first_depth)
        entry->first_depth = importer->frames.count;
    if (!close)
        return;
    entry->open = false;
    struct slice value = slice_between(close, slice_end(text));
    double count;
    if (!entry->wanted)
        return;
    if (slice_take_prefix(&value, "]:") && slice_to_number(slice_trim_start(value), &count)) {
        put_kernel_innermost(importer, entry->first_depth);
        importer_add_row(importer, importer_take_stack(importer, entry->root), 0, &count);
    } else {
        importer_drop_stack(importer, 1, "its value is not a count or a sum");
        importer_skip(importer, "its value is not a count or a sum");
    }
}

/* In "perf" mode a frame has its address and module too. */
static struct slice frame_name(struct slice line)
{
    struct perf_frame frame;
    bool is_long = perf_frame_parse(line, &frame) && frame.symbol.length && frame.address.length > 3;
    struct slice name = is_long ? frame.symbol : line;
    slice_take_offset(&name);
    return name;
}

/* The first with stacks, or else the first. */
static struct slice choose_map(const struct import_head *head)
{
    struct slice first = slice_of("");
    vector_for_each (item, &head->lines) {
        struct slice line = *item;
        if (opens_stack(line))
            return take_map(&line);
        if (!first.length)
            first = take_map(&line);
    }
    return first.length ? first : slice_of("@");
}

static struct error *read_bpftrace(struct importer *importer)
{
    profile_add_value_type(importer->profile, "samples", "count");
    struct slice chosen = choose_map(&importer->head);
    SCOPED_FREE char *other = NULL;
    struct entry entry = {0};
    for (struct slice line; importer_next_text(importer, &line);) {
        struct slice map = take_map(&line);
        if (map.length) {
            importer_drop_stack(importer, 1, "no count follows it");
            entry = (struct entry){.open = true, .wanted = slice_same(map, chosen)};
            if (!entry.wanted && !other)
                other = memory_copy(map.text, map.length);
            read_keys(importer, &entry, line);
        } else if (!entry.open) {
            if (!slice_starts_with(line, "Attaching ") && !slice_starts_with(line, "Attached ") &&
                !slice_equals(line, "^C"))
                importer_skip(importer, "it is not part of a map");
        } else if (*line.text == ',' || *line.text == ']') {
            read_keys(importer, &entry, line);
        } else if (entry.wanted) {
            importer_push_name(importer, frame_name(line));
        }
    }
    importer_drop_stack(importer, 0, "no count follows it");
    if (other)
        importer_warn(
            importer,
            error_remedy(error_create("%s: read only the map %.*s, and left out others, such as %.80s",
                                      importer->reader.name, SLICE_ARGUMENTS(chosen), other),
                         "Maps may count different things. Print each to a file of its own."));
    return NULL;
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, opens_stack) || import_head_has(head, is_whole_entry);
}

const struct import_format bpftrace_format = {.name = "bpftrace", .detect = detect, .read = read_bpftrace};
