#include "tests/unit/saved_sample.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"

#define MAGIC "smolder sample 1"

enum {
    LARGEST_FILE = 64 << 20,
    REPLAYED_PID = 1,
};

static void free_pages(struct saved_pages *pages)
{
    hash_map_for_each (page, pages)
        free(page->value);
    saved_pages_deinit(pages);
}

void saved_sample_deinit(struct saved_sample *saved)
{
    vector_for_each (module, &saved->modules) {
        free(module->name);
        free_pages(&module->file);
        hash_map_for_each (function, &module->functions)
            free(function->value);
        saved_names_deinit(&module->functions);
    }
    vector_deinit(&saved->modules);
    vector_deinit(&saved->mappings);
    vector_deinit(&saved->registers);
    vector_deinit(&saved->user_chain);
    vector_deinit(&saved->stack);
    vector_deinit(&saved->interpreter);
    free_pages(&saved->memory);
}

static void set_bytes(saved_bytes *to, const void *bytes, size_t size)
{
    vector_resize(to, size);
    if (size)
        memcpy(to->items, bytes, size);
}

void saved_sample_take(struct saved_sample *saved, const struct sample *sample)
{
    size_t register_count = (size_t)__builtin_popcountll(unwinder_register_mask());
    set_bytes(&saved->registers, sample->registers, register_count * sizeof(uint64_t));
    set_bytes(&saved->user_chain, sample->user.addresses, sample->user.count * sizeof(uint64_t));
    set_bytes(&saved->stack, sample->stack - sample->red_zone, sample->red_zone + sample->stack_size);
    set_bytes(&saved->interpreter, sample->interpreter.bytes, sample->interpreter.size);
    saved->red_zone = sample->red_zone;
    saved->stack_is_cut = sample->stack_is_cut;
    saved->stack_has_holes = sample->stack_has_holes;
}

static struct sample restore_sample(const struct saved_sample *saved)
{
    return (struct sample){
        .registers = (const uint64_t *)saved->registers.items,
        .user = {(const uint64_t *)saved->user_chain.items, saved->user_chain.count / sizeof(uint64_t)},
        .stack = saved->stack.items + saved->red_zone,
        .stack_size = saved->stack.count - saved->red_zone,
        .red_zone = saved->red_zone,
        .stack_is_cut = saved->stack_is_cut,
        .stack_has_holes = saved->stack_has_holes,
        .interpreter = {saved->interpreter.items, saved->interpreter.count},
    };
}

static size_t part_in_page(uint64_t address, size_t size)
{
    size_t left = SAVED_PAGE_BYTES - address % SAVED_PAGE_BYTES;
    return size < left ? size : left;
}

void saved_pages_write(struct saved_pages *pages, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint8_t **page = saved_pages_put(pages, (address + done) / SAVED_PAGE_BYTES);
        if (!*page)
            *page = memory_allocate(1, SAVED_PAGE_BYTES);
        part = part_in_page(address + done, size - done);
        memcpy(*page + (address + done) % SAVED_PAGE_BYTES, (const uint8_t *)bytes + done, part);
    }
}

size_t saved_pages_read(const struct saved_pages *pages, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    for (uint8_t **page;
         done < size && (page = saved_pages_get(pages, (address + done) / SAVED_PAGE_BYTES));) {
        size_t part = part_in_page(address + done, size - done);
        memcpy((uint8_t *)bytes + done, *page + (address + done) % SAVED_PAGE_BYTES, part);
        done += part;
    }
    return done;
}

/* The file is one zstd frame. In it, numbers are ULEB128, and each list or run of bytes follows its count. */
static void write_bytes(struct sink *sink, const void *bytes, size_t size)
{
    sink_uleb128(sink, size);
    sink_write(sink, bytes, size);
}

static void read_bytes(struct cursor *cursor, saved_bytes *to)
{
    struct cursor bytes = cursor_slice(cursor, cursor_uleb128(cursor));
    set_bytes(to, bytes.next, bytes.left);
}

static void write_text(struct sink *sink, const char *text)
{
    sink_write(sink, text, strlen(text) + 1);
}

static bool is_blank(const uint8_t *page)
{
    return !page[0] && memcmp(page, page + 1, SAVED_PAGE_BYTES - 1) == 0;
}

static int compare_pages(const void *left, const void *right)
{
    return COMPARE(((const struct saved_pages_entry *)left)->key,
                   ((const struct saved_pages_entry *)right)->key);
}

static void write_pages(struct sink *sink, const struct saved_pages *pages, bool keeps_blanks)
{
    SCOPED_VECTOR(struct saved_pages_entry) kept = {0};
    hash_map_for_each (page, pages)
        if (keeps_blanks || !is_blank(page->value))
            vector_push(&kept, *page);
    vector_sort(&kept, compare_pages);
    sink_uleb128(sink, kept.count);
    vector_for_each (page, &kept) {
        sink_uleb128(sink, page->key);
        sink_write(sink, page->value, SAVED_PAGE_BYTES);
    }
}

static void read_pages(struct cursor *cursor, struct saved_pages *pages)
{
    for (uint64_t left = cursor_uleb128(cursor); left && !cursor->failed; left--) {
        uint64_t number = cursor_uleb128(cursor);
        struct cursor page = cursor_slice(cursor, SAVED_PAGE_BYTES);
        saved_pages_write(pages, number * SAVED_PAGE_BYTES, page.next, page.left);
    }
}

bool saved_sample_write(const struct saved_sample *saved, const char *path)
{
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    write_text(&sink, MAGIC);
    sink_uleb128(&sink, saved->is_main_thread);
    sink_uleb128(&sink, saved->stack_is_cut);
    sink_uleb128(&sink, saved->stack_has_holes);
    sink_uleb128(&sink, saved->has_exited);
    sink_uleb128(&sink, saved->red_zone);
    write_bytes(&sink, saved->registers.items, saved->registers.count);
    write_bytes(&sink, saved->user_chain.items, saved->user_chain.count);
    write_bytes(&sink, saved->stack.items, saved->stack.count);
    write_bytes(&sink, saved->interpreter.items, saved->interpreter.count);
    sink_uleb128(&sink, saved->mappings.count);
    sink_write(&sink, saved->mappings.items, saved->mappings.count * sizeof(struct saved_mapping));
    write_pages(&sink, &saved->memory, true);
    sink_uleb128(&sink, saved->modules.count);
    vector_for_each (module, &saved->modules) {
        write_text(&sink, module->name);
        sink_uleb128(&sink, module->file_size);
        write_pages(&sink, &module->file, false);
        sink_uleb128(&sink, module->functions.count);
        hash_map_for_each (function, &module->functions) {
            sink_uleb128(&sink, function->key);
            write_text(&sink, function->value);
        }
    }
    size_t room = ZSTD_compressBound(sink.length);
    SCOPED_FREE void *packed = memory_allocate(room, 1);
    size_t size = ZSTD_compress(packed, room, sink.bytes, sink.length, 19);
    SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return !ZSTD_isError(size) && fd >= 0 && !file_write_all(fd, packed, size);
}

static struct saved_module read_module(struct cursor *cursor)
{
    struct saved_module module = {.name = string_copy(cursor_string(cursor))};
    module.file_size = cursor_uleb128(cursor);
    read_pages(cursor, &module.file);
    for (uint64_t left = cursor_uleb128(cursor); left && !cursor->failed; left--) {
        char **function = saved_names_put(&module.functions, cursor_uleb128(cursor));
        *function = string_copy(cursor_string(cursor));
    }
    return module;
}

bool saved_sample_read(struct saved_sample *saved, const char *path)
{
    size_t length;
    SCOPED_FREE char *packed = file_read_all(path, LARGEST_FILE, &length);
    uint64_t size = packed ? ZSTD_getFrameContentSize(packed, length) : UINT64_MAX;
    if (size > LARGEST_FILE)
        return false;
    SCOPED_FREE void *bytes = memory_allocate(size, 1);
    struct cursor cursor = cursor_over(bytes, size);
    if (ZSTD_decompress(bytes, size, packed, length) != size || !text_equals(cursor_string(&cursor), MAGIC))
        return false;
    saved->is_main_thread = cursor_uleb128(&cursor);
    saved->stack_is_cut = cursor_uleb128(&cursor);
    saved->stack_has_holes = cursor_uleb128(&cursor);
    saved->has_exited = cursor_uleb128(&cursor);
    saved->red_zone = cursor_uleb128(&cursor);
    read_bytes(&cursor, &saved->registers);
    read_bytes(&cursor, &saved->user_chain);
    read_bytes(&cursor, &saved->stack);
    read_bytes(&cursor, &saved->interpreter);
    struct cursor mappings = cursor_slice(&cursor, cursor_uleb128(&cursor) * sizeof(struct saved_mapping));
    if (!mappings.left)
        return false;
    vector_resize(&saved->mappings, mappings.left / sizeof(struct saved_mapping));
    memcpy(saved->mappings.items, mappings.next, mappings.left);
    read_pages(&cursor, &saved->memory);
    for (uint64_t left = cursor_uleb128(&cursor); left && !cursor.failed; left--)
        vector_push(&saved->modules, read_module(&cursor));
    return !cursor.failed && !cursor.left && saved->red_zone <= saved->stack.count;
}

static size_t read_saved(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct sample_replay *replay = memory->reader->context;
    replay->reads++;
    memory->has_exited = replay->saved->has_exited;
    return saved_pages_read(&replay->saved->memory, address, bytes, size);
}

static int64_t read_clock(void *context)
{
    return ((const struct sample_replay *)context)->time + MILLISECOND;
}

/* Returns a sparse file in memory, or -1. */
static int restore_file(const struct saved_module *module)
{
    SCOPED_FD int fd = module->file_size ? memfd_create("module", MFD_CLOEXEC) : -1;
    hash_map_for_each (page, &module->file)
        if (!is_blank(page->value) &&
            pwrite(fd, page->value, SAVED_PAGE_BYTES, (off_t)(page->key * SAVED_PAGE_BYTES)) < 0)
            return -1;
    return fd >= 0 && ftruncate(fd, (off_t)module->file_size) == 0 ? dup(fd) : -1;
}

void sample_replay_init(struct sample_replay *replay, const struct saved_sample *saved)
{
    *replay = (struct sample_replay){
        .saved = saved,
        .reader = {.read = read_saved, .now = read_clock, .context = replay},
        .process = {.pid = REPLAYED_PID, .serial = 1},
        .time = 1000 * SECOND,
    };
    replay->unwinder = unwinder_create(UNWIND_CACHED, &replay->reader);
    vector_for_each (module, &saved->modules)
        vector_push(&replay->modules,
                    module_create(replay->modules.count + 1, module->name, restore_file(module), -1));
    vector_for_each (mapping, &saved->mappings)
        address_space_map(&replay->process.space, mapping->start, mapping->end, mapping->offset,
                          mapping->module_plus_one ? replay->modules.items[mapping->module_plus_one - 1]
                                                   : NULL);
}

void sample_replay_deinit(struct sample_replay *replay)
{
    unwinder_destroy(replay->unwinder);
    address_space_deinit(&replay->process.space);
    vector_for_each (module, &replay->modules)
        module_release(*module);
    vector_deinit(&replay->modules);
}

char *sample_replay_walk(struct sample_replay *replay)
{
    struct thread thread = {.tid = REPLAYED_PID + !replay->saved->is_main_thread,
                            .process = &replay->process};
    struct sample sample = restore_sample(replay->saved);
    replay->time += 10 * MILLISECOND;
    return saved_sample_describe(replay->saved, replay->modules.items,
                                 unwinder_walk(replay->unwinder, &thread, &sample, replay->time));
}

static void describe_frame(struct sink *sink, const struct saved_sample *saved, struct module *const *modules,
                           const struct user_frame *frame)
{
    if (frame->name || !frame->module) {
        sink_string(sink, frame->name ? frame->name : "[unknown]");
        if (frame->file && *frame->file)
            sink_printf(sink, frame->line ? " (%s:%u)" : " (%s)", frame->file, frame->line);
        sink_string(sink, frame->is_inlined ? " inlined" : "");
        return;
    }
    size_t position = 0;
    while (modules[position] != frame->module)
        position++;
    const struct saved_module *module = &saved->modules.items[position];
    char **function = saved_names_get(&module->functions, frame->address);
    sink_printf(sink, "%s+%#" PRIx64 "%s%s", module->name, frame->address, function && **function ? " " : "",
                function ? *function : "");
}

char *saved_sample_describe(const struct saved_sample *saved, struct module *const *modules,
                            const struct user_stack *stack)
{
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    if (stack->end != STACK_COMPLETE)
        sink_printf(&sink, "truncated: %s\n", stack_end_explain(stack->end).cause);
    for (size_t i = stack->count; i-- > 0;) {
        describe_frame(&sink, saved, modules, &stack->frames[i]);
        sink_byte(&sink, '\n');
    }
    for (size_t i = 0; i < stack->notes.count; i++)
        sink_printf(&sink, "note: %s\n", stack->notes.items[i].cause);
    return sink_take(&sink, &(size_t){0});
}
