#include "lib/source/perf/record.h"

#include <sys/sysmacros.h>

#include "lib/base/cursor.h"
#include "lib/base/text.h"

enum {
    KSYMBOL_NAME_OFFSET = 24,
    IDENTITY_BYTES = 32,
    /* The kernel trims the copy a little to fit the rest of the record. */
    NEARLY_FULL_COPY = STACK_COPY_LIMIT - 2048,
};

/*
 * Where the identity of a record other than a sample starts. When several profilers want a KSYMBOL record,
 * many kernels count each earlier one's identity in its size, and leave stale bytes after our own.
 */
static size_t identity_offset(const char *record, struct perf_event_header header)
{
    size_t last = (size_t)header.size - IDENTITY_BYTES;
    if (header.type != PERF_RECORD_KSYMBOL || last <= KSYMBOL_NAME_OFFSET)
        return last;
    size_t name_end = KSYMBOL_NAME_OFFSET + strnlen(record + KSYMBOL_NAME_OFFSET, last - KSYMBOL_NAME_OFFSET);
    return name_end < last ? (name_end | (sizeof(uint64_t) - 1)) + 1 : last;
}

size_t perf_record_time_offset(const void *record)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof(header));
    if (header.size < sizeof(header) + IDENTITY_BYTES)
        return 0;
    size_t identity = header.type == PERF_RECORD_SAMPLE ? sizeof(header) : identity_offset(record, header);
    return identity + 2 * sizeof(uint32_t);
}

static void read_task(struct cursor *cursor, struct event *event)
{
    event->pid = (pid_t)cursor_u32(cursor);
    event->tid = (pid_t)cursor_u32(cursor);
}

static void read_identity(struct cursor *cursor, struct event *event, uint64_t *sender)
{
    read_task(cursor, event);
    event->time = (int64_t)cursor_u64(cursor);
    *sender = cursor_u64(cursor);
    event->cpu = (int)(uint32_t)cursor_u64(cursor);
}

static void read_chains(struct cursor *cursor, const struct perf_record_layout *layout, struct sample *sample)
{
    uint64_t count = cursor_u64(cursor);
    const uint64_t *entries =
        cursor_bytes(cursor, count > UINT16_MAX ? UINT64_MAX : count * sizeof(uint64_t));
    struct call_chain *chain = NULL;
    for (size_t i = 0; entries && i < count; i++) {
        if (entries[i] < (uint64_t)PERF_CONTEXT_MAX) {
            if (chain)
                chain->count++;
            continue;
        }
        chain = entries[i] == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
                : entries[i] == (uint64_t)PERF_CONTEXT_USER ? &sample->user
                                                            : NULL;
        if (chain)
            *chain = (struct call_chain){entries + i + 1, 0};
    }
    sample->kernel_chain_cut = sample->kernel.count && sample->kernel.count >= layout->max_chain;
}

static void read_stack(struct cursor *cursor, struct sample *sample)
{
    uint64_t room = cursor_u64(cursor);
    if (!room)
        return;
    sample->stack = cursor_bytes(cursor, room);
    sample->stack_size = cursor_u64(cursor);
    sample->stack_is_cut = sample->stack_size > NEARLY_FULL_COPY;
    if (sample->stack_size > room)
        cursor_fail(cursor);
}

static void read_sample(struct cursor *cursor, const struct perf_record_layout *layout, struct sample *sample)
{
    *sample = (struct sample){.period = 1};
    if (layout->sample_type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(cursor);
    if (layout->sample_type & PERF_SAMPLE_CALLCHAIN)
        read_chains(cursor, layout, sample);
    if (layout->sample_type & PERF_SAMPLE_REGS_USER) {
        uint64_t abi = cursor_u64(cursor);
        sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
        if (abi != PERF_SAMPLE_REGS_ABI_NONE)
            sample->registers = cursor_bytes(cursor, layout->register_count * sizeof(uint64_t));
    }
    if (layout->sample_type & PERF_SAMPLE_STACK_USER)
        read_stack(cursor, sample);
    if (layout->sample_type & PERF_SAMPLE_CGROUP)
        sample->cgroup = cursor_u64(cursor);
}

/* The header's build-id flag may have leaked from another profiler's record. The body is always our own. */
static void read_mmap(struct cursor *cursor, struct mapped_file *file)
{
    *file = (struct mapped_file){.start = cursor_u64(cursor)};
    file->end = file->start + cursor_u64(cursor);
    file->offset = cursor_u64(cursor);
    uint32_t major = cursor_u32(cursor), minor = cursor_u32(cursor);
    file->device = makedev(major, minor);
    file->inode = cursor_u64(cursor);
    file->generation = cursor_u64(cursor);
    cursor_u64(cursor); /* Protection and flags. */
    file->path = cursor_string(cursor);
    if (text_equals(file->path, "//anon"))
        file->path = "";
}

static bool read_body(struct cursor *cursor, struct perf_event_header header, struct event *event)
{
    switch (header.type) {
    case PERF_RECORD_MMAP2:
        event->type = EVENT_MMAP;
        read_task(cursor, event);
        read_mmap(cursor, &event->mmap);
        return event->mmap.end > event->mmap.start;
    case PERF_RECORD_COMM:
        event->type = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        read_task(cursor, event);
        event->comm = cursor_string(cursor);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->pid = (pid_t)cursor_u32(cursor);
        event->parent.pid = (pid_t)cursor_u32(cursor);
        event->tid = (pid_t)cursor_u32(cursor);
        event->parent.tid = (pid_t)cursor_u32(cursor);
        return true;
    case PERF_RECORD_LOST:
        event->type = EVENT_LOST;
        cursor_u64(cursor);
        event->count = cursor_u64(cursor);
        return true;
    case PERF_RECORD_THROTTLE:
        event->type = EVENT_THROTTLED;
        event->count = 1;
        return true;
    case PERF_RECORD_KSYMBOL: {
        event->type = EVENT_KERNEL_SYMBOL;
        event->symbol.address = cursor_u64(cursor);
        event->symbol.size = cursor_u32(cursor);
        cursor_u16(cursor);
        uint16_t flags = cursor_u16(cursor);
        event->symbol.name = cursor_string(cursor);
        return !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
    }
    case PERF_RECORD_CGROUP:
        event->type = EVENT_CGROUP;
        event->cgroup.id = cursor_u64(cursor);
        event->cgroup.path = cursor_string(cursor);
        return true;
    default:
        return false;
    }
}

bool perf_record_parse(const struct perf_record_layout *layout, const void *record, size_t size,
                       struct event *event, uint64_t *sender)
{
    struct perf_event_header header;
    if (size < sizeof(header) + IDENTITY_BYTES || size % sizeof(uint64_t))
        return false;
    memcpy(&header, record, sizeof(header));
    header.size = (uint16_t)size;
    struct cursor cursor = cursor_over((const char *)record + sizeof(header), size - sizeof(header));
    if (header.type == PERF_RECORD_SAMPLE) {
        event->type = EVENT_SAMPLE;
        read_identity(&cursor, event, sender);
        read_sample(&cursor, layout, &event->sample);
        return !cursor.failed;
    }
    struct cursor body = cursor_slice(&cursor, identity_offset(record, header) - sizeof(header));
    read_identity(&cursor, event, sender);
    return read_body(&body, header, event) && !body.failed;
}

size_t perf_record_compact(const struct perf_record_layout *layout, const void *record, void *to)
{
    struct perf_event_header header;
    struct event event;
    uint64_t sender, room;
    memcpy(&header, record, sizeof(header));
    if (header.type != PERF_RECORD_SAMPLE ||
        !perf_record_parse(layout, record, header.size, &event, &sender) || !event.sample.stack) {
        memmove(to, record, header.size);
        return header.size;
    }
    const uint8_t *from = record;
    size_t start = (size_t)(event.sample.stack - from);
    memcpy(&room, from + start - sizeof(room), sizeof(room));
    /* No room at all would mean that no size follows. */
    uint64_t spare =
        room > event.sample.stack_size ? (room - event.sample.stack_size - 1) & ~(sizeof(room) - 1) : 0;
    uint64_t kept = room - spare;
    memmove(to, from, start + kept);
    memmove((char *)to + start + kept, from + start + room, header.size - start - room);
    memcpy((char *)to + start - sizeof(kept), &kept, sizeof(kept));
    header.size -= spare;
    memcpy(to, &header, sizeof(header));
    return header.size;
}
