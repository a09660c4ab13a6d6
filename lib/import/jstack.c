/*
 * Any number of Java thread dumps, from jstack or `jcmd PID Thread.print`. Each running thread is a sample.
 *
 *     "pool-1-thread-2" #13 prio=5 os_prio=0 tid=0x00007f55384204e0 nid=0x726d runnable
 *        java.lang.Thread.State: RUNNABLE
 *             at shop.Cart.total(Cart.java:88)
 */
#include <strings.h>

#include "lib/import/formats.h"

#define STATE_PREFIX "java.lang.Thread.State:"

struct thread {
    bool open, counted;
    frame_id name;
};

/* The JVM calls a thread RUNNABLE while it waits in native code. */
static const struct {
    const char *method, *state;
} native_waits[] = {
    {".epollWait", "WAITING"},
    {".EPoll.wait", "WAITING"},
    {".KQueue.poll", "WAITING"},
    {".kevent0", "WAITING"},
    {".waitForReferencePendingList", "WAITING"},
    {".socketAccept", "NETWORK"},
    {".accept0", "NETWORK"},
    {".Net.accept", "NETWORK"},
    {".socketRead0", "NETWORK"},
    {".Net.poll", "NETWORK"},
};

/* The lines of a dump that say nothing about stacks. */
static const char *const remarks[] = {
    "- ",
    "0x",
    "}",
    "Full thread dump",
    "Threads class SMR",
    "_java_thread_list",
    "JNI global",
    "Locked ownable",
    "No compile task",
    "Compiling:",
    "Carrying virtual thread",
};

static bool counts_state(const struct import_options *options, struct slice state)
{
    vector_for_each (wanted, &options->states)
        if (strlen(*wanted) == state.length && strncasecmp(*wanted, state.text, state.length) == 0)
            return true;
    return slice_equals(state, "RUNNABLE");
}

static bool is_remark(struct slice line)
{
    for (size_t i = 0; i < ARRAY_LENGTH(remarks); i++)
        if (slice_starts_with(line, remarks[i]))
            return true;
    bool is_date =
        line.length == strlen("2026-01-31 23:59:59") && line.text[4] == '-' && line.text[13] == ':';
    return is_date || (slice_take_suffix(&line, ":") && slice_is_digits(line));
}

/* Workers of one pool merge: "pool-1-thread-2" becomes "pool-1-thread". */
static frame_id thread_name(struct importer *importer, struct slice line)
{
    char *quote = slice_find_last_byte(line, '"');
    struct slice name = quote ? slice_between(line.text, quote) : line;
    char *dash = slice_find_last_byte(name, '-');
    if (!importer->options->thread_number && dash &&
        slice_is_digits(slice_between(dash + 1, slice_end(name))))
        name = slice_between(name.text, dash);
    return importer_frame(importer, name);
}

/* Works in place. The class and the method stay whole. */
static struct slice shorten_packages(struct slice name)
{
    size_t dots = 0, length = 0;
    for (size_t i = 0; i < name.length; i++)
        dots += name.text[i] == '.';
    bool starts_part = true;
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.text[i];
        bool continues_character = (byte & 0xc0) == 0x80 && length && (name.text[length - 1] & 0x80);
        if (dots < 2 || starts_part || byte == '.' || continues_character)
            name.text[length++] = byte;
        starts_part = byte == '.';
        dots -= starts_part;
    }
    return (struct slice){name.text, length};
}

static void read_frame(struct importer *importer, struct thread *thread, struct slice line)
{
    struct slice name = slice_trim(slice_take_until(&line, '('));
    for (size_t i = 0; thread->counted && !importer->frames.count && i < ARRAY_LENGTH(native_waits); i++)
        if (slice_ends_with(name, native_waits[i].method))
            thread->counted = counts_state(importer->options, slice_of(native_waits[i].state));
    if (thread->counted)
        importer_push_name(importer, importer->options->shorten_packages ? shorten_packages(name) : name);
}

/* The JVM's own threads have no frames, and are RUNNABLE even when idle. */
static void finish_thread(struct importer *importer, const struct thread *thread)
{
    if (!importer->frames.count)
        return;
    if (!importer->options->no_thread_name)
        importer_push(importer, thread->name);
    importer_add_stack(importer, 1);
}

static struct error *read_jstack(struct importer *importer)
{
    profile_add_value_type(importer->profile, "samples", "count");
    struct thread thread = {0};
    for (struct slice line; importer_next_text(importer, &line);) {
        if (slice_take_prefix(&line, "\"")) {
            finish_thread(importer, &thread);
            thread = (struct thread){.open = true, .name = thread_name(importer, line)};
        } else if (thread.open && slice_take_prefix(&line, STATE_PREFIX)) {
            thread.counted = counts_state(importer->options, slice_take_word(&line));
        } else if (thread.open && slice_take_prefix(&line, "at ")) {
            read_frame(importer, &thread, line);
        } else if (!is_remark(line)) {
            importer_skip(importer, "it is not part of a thread dump");
        }
    }
    finish_thread(importer, &thread);
    if (thread.open && !importer->profile->rows.count)
        return error_remedy(error_create("%s: no thread was running Java code", importer->reader.name),
                            "Count the others too: --state WAITING --state TIMED_WAITING --state BLOCKED.");
    return NULL;
}

static bool is_state(struct slice line)
{
    return slice_starts_with(slice_trim_start(line), STATE_PREFIX " ");
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_state);
}

const struct import_format jstack_format = {.name = "jstack", .detect = detect, .read = read_jstack};
