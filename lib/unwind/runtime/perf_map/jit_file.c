#include "lib/unwind/runtime/perf_map/jit_file.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/scope.h"

/* A file's date lags by up to a timer tick. */
#define DATE_SLACK (10 * MILLISECOND)

enum {
    LARGEST_READ = 8 << 20, /* So that the rings are never kept waiting for long. */
    MEMORY_BUDGET = 32 << 20,
    TAIL_BYTES = 256,
};

/* From the kernel's tools/perf/Documentation/jitdump-specification.txt. */
enum {
    DUMP_MAGIC = 0x4a695444,
    DUMP_HEADER_BYTES = 40,
    DUMP_RECORD_HEADER_BYTES = 16,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
};

static bool has_room(const struct jit_file *file)
{
    return jit_index_memory(&file->index) < MEMORY_BUDGET;
}

static bool read_hex(char **text, uint64_t *value)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *value = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks;
}

/* Both return how many bytes they took, which leaves a record that is still being written. */
static size_t read_map(struct jit_file *file, char *bytes, size_t size, struct jit_entry entry)
{
    char *line = bytes;
    for (char *end; has_room(file) && (end = memchr(line, '\n', size - (size_t)(line - bytes)));
         line = end + 1) {
        *end = '\0';
        if (read_hex(&line, &entry.start) && read_hex(&line, &entry.size)) {
            entry.name = line;
            jit_index_add(&file->index, entry, strcspn(line, "\r"));
        }
    }
    /* A line that fills a whole read would otherwise hold up all that follow. */
    return line == bytes && size == LARGEST_READ && has_room(file) ? size : (size_t)(line - bytes);
}

static void read_dump_record(struct jit_file *file, uint32_t type, struct cursor body, struct jit_entry entry)
{
    cursor_u64(&body); /* The pid and tid. */
    cursor_u64(&body); /* The address again. */
    uint64_t moved_from = type == DUMP_CODE_MOVE ? cursor_u64(&body) : 0;
    entry.start = cursor_u64(&body);
    entry.size = cursor_u64(&body);
    cursor_u64(&body);
    entry.name = type == DUMP_CODE_MOVE ? jit_index_find(&file->index, moved_from, entry.latest)
                                        : cursor_string(&body);
    if (!body.failed && entry.name)
        jit_index_add(&file->index, entry, strlen(entry.name));
}

static size_t read_dump(struct jit_file *file, const char *bytes, size_t size, struct jit_entry seen)
{
    size_t taken = 0;
    if (!file->offset) {
        struct cursor header = cursor_over(bytes, size);
        if (size < DUMP_HEADER_BYTES || cursor_u32(&header) != DUMP_MAGIC || !cursor_u32(&header))
            return 0;
        taken = cursor_u32(&header);
    }
    while (taken < size && has_room(file)) {
        struct cursor record = cursor_over(bytes + taken, size - taken);
        uint32_t type = cursor_u32(&record), length = cursor_u32(&record);
        int64_t time = (int64_t)cursor_u64(&record);
        struct cursor body = cursor_slice(&record, (uint64_t)length - DUMP_RECORD_HEADER_BYTES);
        if (body.failed)
            break;
        /* Some runtimes stamp records with the processor's counter, which is no use here. */
        struct jit_entry entry = seen;
        if (time > 0 && time <= seen.latest)
            entry.earliest = entry.latest = time;
        if (type == DUMP_CODE_LOAD || type == DUMP_CODE_MOVE)
            read_dump_record(file, type, body, entry);
        taken += length;
    }
    return taken;
}

static int hash_tail(const struct held_file *source, uint64_t offset, uint64_t *hash)
{
    char tail[TAIL_BYTES];
    size_t size = offset < sizeof(tail) ? offset : sizeof(tail);
    int error = size ? held_file_read(source, DEADLINE_BRIEF, tail, size, offset - size) : ENODATA;
    *hash = error ? 0 : hash_bytes(tail, size);
    return error == ENODATA ? 0 : error;
}

int jit_file_update(struct jit_file *file, const struct held_file *source)
{
    struct stat status;
    uint64_t tail_hash = 0;
    int64_t started_at = clock_monotonic();
    file->is_behind = true;
    int error = held_file_stat(source, DEADLINE_BRIEF, &status);
    if (error || (error = hash_tail(source, file->offset, &tail_hash)))
        return error;
    int64_t now = clock_monotonic();
    double age =
        (double)clock_realtime() - (double)status.st_mtim.tv_sec * SECOND - (double)status.st_mtim.tv_nsec;
    bool is_dated = age > DATE_SLACK && age < (double)(now - file->read_at);
    struct jit_entry seen = {.earliest = file->read_at,
                             .latest = is_dated ? now - (int64_t)age + DATE_SLACK : now};
    if (tail_hash != file->tail_hash)
        file->offset = 0;
    /* Newer entries override older ones, so the old can be forgotten but the new cannot be skipped. */
    if (!has_room(file))
        jit_index_deinit(&file->index);

    uint64_t left = (uint64_t)status.st_size > file->offset ? (uint64_t)status.st_size - file->offset : 0;
    size_t size = left < LARGEST_READ ? left : LARGEST_READ;
    SCOPED_FREE char *bytes = size ? memory_resize(NULL, size, 1) : NULL;
    error = size ? held_file_read(source, DEADLINE_BRIEF, bytes, size, file->offset) : ENODATA;
    if (error && error != ENODATA)
        return error;
    if (!error)
        file->offset +=
            file->is_dump ? read_dump(file, bytes, size, seen) : read_map(file, bytes, size, seen);
    if ((size || tail_hash != file->tail_hash) && (error = hash_tail(source, file->offset, &file->tail_hash)))
        return error;
    file->is_behind = left > size || !has_room(file);
    if (!file->is_behind)
        file->read_at = started_at;
    return 0;
}
