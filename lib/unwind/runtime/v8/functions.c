#include "lib/unwind/runtime/v8/functions.h"

#include <ctype.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"

#define ANONYMOUS "<anonymous>"
#define FILE_SCHEME "file://"

enum {
    FIRST_FIELD = 8,
    SCOPE_RANGE = 32,
    MOST_SOURCE_UNITS = 64 << 20,
    MOST_LINES = 1 << 20,
};

/* Of one script. V8 works these out only when it needs them itself, so they come from the source. */
struct v8_lines {
    const char *file;
    int32_t first; /* The number of the first. */
    size_t count;
    uint32_t ends[]; /* The position of each line's last character. */
};

struct detail {
    const struct v8_lines *lines; /* NULL for one of V8's own functions. */
    int32_t start, end;
    size_t row_count;
    struct v8_row rows[]; /* Of its bytecode. */
};

void v8_functions_deinit(struct v8_functions *functions)
{
    function_cache_deinit(&functions->cache);
    v8_lines_map_deinit(&functions->scripts);
    arena_deinit(&functions->arena);
    *functions = (struct v8_functions){0};
}

size_t v8_functions_bytes(const struct v8_functions *functions)
{
    return function_cache_bytes(&functions->cache) + functions->arena.size +
           functions->scripts.size * sizeof(*functions->scripts.entries);
}

struct line_search {
    VECTOR(uint32_t) ends;
    uint32_t position, after_return;
};

static void find_line_ends(void *context, const uint16_t *units, size_t count)
{
    struct line_search *search = context;
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if ((unit > '\r' && unit >> 1 != 0x2028 >> 1) || (unit < '\r' && unit != '\n'))
            continue;
        uint32_t position = search->position + (uint32_t)i;
        if (unit == '\n' && search->ends.count && position == search->after_return)
            search->ends.items[search->ends.count - 1] = position;
        else if (search->ends.count < MOST_LINES)
            vector_push(&search->ends, position);
        if (unit == '\r')
            search->after_return = position + 1;
    }
    search->position += (uint32_t)count;
}

/* A module is known by its URL. */
static void make_path(char *name)
{
    if (!text_starts_with(name, FILE_SCHEME))
        return;
    for (const char *next = name + strlen(FILE_SCHEME); (*name = *next); name++, next++)
        if (*next == '%' && isxdigit((uint8_t)next[1]) && isxdigit((uint8_t)next[2])) {
            *name = (char)strtol((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        }
}

static struct v8_lines *read_lines(struct v8_functions *functions, const struct v8_heap *heap,
                                   const struct v8_script *script)
{
    SCOPED_FREE char *file = v8_heap_text(heap, script->name);
    struct line_search search = {0};
    struct v8_lines *lines = NULL;
    if (file && v8_heap_scan_string(heap, script->source, MOST_SOURCE_UNITS,
                                    (struct v8_text_handler){find_line_ends, &search})) {
        if (search.ends.count < MOST_LINES)
            vector_push(&search.ends, search.position);
        size_t size = search.ends.count * sizeof(uint32_t);
        make_path(file);
        lines = arena_allocate(&functions->arena, sizeof(*lines) + size);
        *lines =
            (struct v8_lines){*file ? arena_copy(&functions->arena, file, strlen(file)) : ANONYMOUS,
                              (int32_t)((uint32_t)v8_integer(script->line_offset) + 1), search.ends.count};
        memcpy(lines->ends, search.ends.items, size);
    }
    vector_deinit(&search.ends);
    return lines;
}

static uint32_t line_of(const struct v8_lines *lines, int32_t character)
{
    if (!lines || character < 0)
        return 0;
    size_t low = 0;
    for (size_t high = lines->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lines->ends[middle] < (uint32_t)character)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t line = (int64_t)low + lines->first;
    return low < lines->count && line > 0 ? (uint32_t)line : 0;
}

uint64_t v8_function_data(const struct v8_heap *heap, uint64_t shared)
{
    return v8_heap_field(heap, shared, FIRST_FIELD);
}

static uint64_t find_bytecode(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_function_data(heap, shared);
    uint16_t type = v8_heap_type(heap, data);
    if (type == layout->code_type)
        type = v8_heap_type(heap, data = v8_heap_field(heap, data, layout->version->code_data));
    if (type == layout->interpreter_data_type)
        type = v8_heap_type(heap, data = v8_heap_field(heap, data, FIRST_FIELD));
    return type == layout->bytecode_type ? data : 0;
}

static struct detail *read_detail(const struct v8_heap *heap, uint64_t shared, const struct detail *start)
{
    const struct detail head = *start;
    const struct v8_version *version = heap->layout->version;
    uint64_t array = v8_heap_field(heap, find_bytecode(heap, shared), version->bytecode_positions);
    struct cursor table;
    SCOPED_FREE uint8_t *bytes = v8_heap_bytes(heap, array, V8_ARRAY_BYTES, &table);
    struct detail *detail = memory_allocate(1, sizeof(head) + table.left / 2 * sizeof(struct v8_row));
    *detail = head;
    for (struct v8_position position = V8_FIRST_POSITION; v8_position_next(heap, &table, &position);) {
        int32_t character = v8_position_character(position.packed);
        uint32_t line = character >= head.start && character <= head.end ? line_of(head.lines, character) : 0;
        if (!detail->row_count || line != detail->rows[detail->row_count - 1].line)
            detail->rows[detail->row_count++] = (struct v8_row){(int32_t)position.offset, line, 0};
    }
    return detail;
}

static bool read_range(const struct v8_heap *heap, const struct v8_stamper *stamper, struct detail *detail)
{
    uint64_t scope = stamper->shared.scope, range[2];
    detail->end = INT32_MAX;
    if (!stamper->shared.literal_id)
        return true;
    bool is_first = heap->layout->version->scope_starts_with_range;
    if (v8_heap_type(heap, scope) != heap->layout->scope_type ||
        !v8_heap_read(heap, is_first ? scope - 1 + SCOPE_RANGE : stamper->after_names, range, sizeof(range)))
        return false;
    detail->start = v8_integer(range[0]);
    detail->end = v8_integer(range[1]);
    return v8_is_integer(range[0]) && v8_is_integer(range[1]) && detail->start <= detail->end;
}

static char *read_name(const struct v8_heap *heap, const struct v8_stamper *stamper)
{
    char *name = v8_heap_text(heap, stamper->name);
    if (!name || *name)
        return name;
    free(name);
    return v8_heap_text(heap, stamper->inferred_name);
}

static bool has_stamp(const struct v8_heap *heap, uint64_t shared, struct v8_stamp stamp,
                      struct v8_stamper *stamper)
{
    return v8_heap_stamp(heap, shared, stamper) && stamper->stamp.identity == stamp.identity &&
           stamper->stamp.seal == stamp.seal;
}

static const struct cached_function *find(struct v8_functions *functions, const struct v8_heap *heap,
                                          uint64_t shared, struct v8_stamp stamp)
{
    uint64_t thread = (uint64_t)heap->memory->thread->tid;
    const struct cached_function *known = function_cache_find(&functions->cache, thread, stamp.identity);
    struct v8_stamper stamper;
    if (known || !has_stamp(heap, shared, stamp, &stamper))
        return known;
    /* The wrapper of a WebAssembly function has a script, but a number for its name and no scope. */
    if (stamper.has_script && v8_heap_type(heap, stamper.shared.scope) < V8_FIRST_NONSTRING)
        return function_cache_add(
            &functions->cache, thread, stamp.identity,
            (struct function_source){"", NULL, 0, &(struct detail){0}, sizeof(struct detail)});
    SCOPED_FREE char *name = read_name(heap, &stamper);
    struct detail head = {0};
    struct v8_lines *lines = NULL;
    uint64_t script = hash_pair(hash_pair(thread, stamper.script.id), stamper.script_seal);
    if (stamper.has_script) {
        struct v8_lines **kept = v8_lines_map_get(&functions->scripts, script);
        head.lines = lines = kept ? *kept : read_lines(functions, heap, &stamper.script);
        if (!lines || !read_range(heap, &stamper, &head))
            return NULL;
    }
    SCOPED_FREE struct detail *detail = read_detail(heap, shared, &head);
    v8_heap_forget(heap);
    if (!name || !has_stamp(heap, shared, stamp, &stamper))
        return NULL;
    if (lines)
        *v8_lines_map_put(&functions->scripts, script) = lines;
    struct function_source source = {*name || !lines ? name : ANONYMOUS, lines ? lines->file : NULL,
                                     line_of(lines, head.start), detail,
                                     sizeof(*detail) + detail->row_count * sizeof(struct v8_row)};
    return function_cache_add(&functions->cache, thread, stamp.identity, source);
}

const struct cached_function *v8_functions_of_frame(struct v8_functions *functions,
                                                    const struct v8_heap *heap, const struct v8_frame *frame)
{
    struct v8_stamp stamp = {frame->identity, (uint16_t)(frame->shared >> V8_ADDRESS_BITS)};
    return find(functions, heap, v8_frame_shared(frame), stamp);
}

const struct cached_function *v8_functions_at(struct v8_functions *functions, const struct v8_heap *heap,
                                              uint64_t shared)
{
    /* Most are known, and their identity takes far fewer reads than their stamp. */
    struct v8_shared middle;
    if (!v8_is_object(shared) ||
        !v8_heap_read(heap, shared - 1 + heap->layout->watch.shared_middle, &middle, sizeof(middle)))
        return NULL;
    uint64_t script_id = v8_heap_field(heap, middle.script, offsetof(struct v8_script, id));
    const struct cached_function *known = function_cache_find(
        &functions->cache, (uint64_t)heap->memory->thread->tid, v8_identity(&middle, script_id));
    if (known)
        return known;
    struct v8_stamper stamper;
    return v8_heap_stamp(heap, shared, &stamper) ? find(functions, heap, shared, stamper.stamp) : NULL;
}

static const struct detail *detail_of(const struct cached_function *function)
{
    return (const struct detail *)function->detail;
}

uint32_t v8_function_line_of_bytecode(const struct cached_function *function, int64_t offset)
{
    return v8_row_at(detail_of(function)->rows, detail_of(function)->row_count, offset).line;
}

bool v8_function_holds(const struct cached_function *function, int32_t character)
{
    return character >= detail_of(function)->start && character <= detail_of(function)->end;
}

uint32_t v8_function_line_of_character(const struct cached_function *function, int32_t character)
{
    return v8_function_holds(function, character) ? line_of(detail_of(function)->lines, character) : 0;
}
