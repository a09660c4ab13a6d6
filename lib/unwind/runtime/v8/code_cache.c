#include "lib/unwind/runtime/v8/code_cache.h"

#include "lib/base/scope.h"
#include "lib/unwind/arch/arch.h"
#include "lib/unwind/runtime/v8/maglev.h"

enum {
    PAGE = 4096,
    CODE_ALIGNMENT = 32,
    LARGEST_CODE = 512 << 10,
    FIRST_FIELD = 8,
    CODE_START = 40,
    CODE_FLAGS = 52, /* These three are of V8 13.6. */
    CODE_KIND_MASK = 15,
    KIND_MAGLEV = 11,
    MOST_INLININGS = 1024,
    LONGEST_PROLOGUE = 64,
    FAILURE_SPAN = 256,
    WIDE = 0, /* Prefixes. They are followed by the debugger's twins of both. */
    LAST_PREFIX = 3,
};

void v8_code_cache_deinit(struct v8_code_cache *codes)
{
    vector_for_each (code, &codes->sorted)
        v8_code_destroy(*code);
    vector_deinit(&codes->sorted);
    v8_time_map_deinit(&codes->failures);
    codes->bytes = 0;
}

size_t v8_code_cache_bytes(const struct v8_code_cache *codes)
{
    return codes->bytes + codes->failures.size * sizeof(*codes->failures.entries);
}

/* The nearest object of instructions at or before @address. Its first word is all that marks it. */
static uint64_t find_holder(const struct v8_heap *heap, uint64_t address)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t words[PAGE / sizeof(uint64_t)], page = 0;
    uint64_t last = (address & -CODE_ALIGNMENT) - layout->version->instructions;
    for (uint64_t holder = last; last - holder < LARGEST_CODE; holder -= CODE_ALIGNMENT) {
        if (holder == last || holder - page >= PAGE) {
            page = holder & -PAGE;
            if (!target_memory_read(heap->memory, page, words, sizeof(words)))
                return 0;
        }
        if (v8_is_object(words[(holder - page) / sizeof(*words)]) &&
            v8_heap_type(heap, holder + 1) == layout->instructions_type)
            return holder + 1;
    }
    return 0;
}

static struct v8_code *read_code(const struct v8_heap *heap, uint64_t address)
{
    const struct v8_version *version = heap->layout->version;
    uint64_t holder = find_holder(heap, address), start = holder - 1 + version->instructions;
    uint64_t object = version->code_is_apart ? v8_heap_field(heap, holder, FIRST_FIELD) : holder;
    uint32_t size = (uint32_t)v8_heap_field(heap, object, version->code_size);
    if (address - start >= size || size > LARGEST_CODE ||
        (version->code_is_apart && v8_heap_field(heap, object, CODE_START) != start))
        return NULL;
    struct v8_code *code = memory_allocate(1, sizeof(*code));
    *code = (struct v8_code){start, size, object, .instructions = memory_resize(NULL, size, 1)};
    if (target_memory_read(heap->memory, start, code->instructions, size))
        return code;
    v8_code_destroy(code);
    return NULL;
}

static bool skip_bytecode(const struct v8_version *version, size_t count, struct cursor *bytecode)
{
    uint8_t number = cursor_u8(bytecode);
    size_t widening = 0;
    if (number <= LAST_PREFIX) {
        widening = number % 2 == WIDE ? 1 : 3;
        number = cursor_u8(bytecode);
    }
    if (number >= count)
        return false;
    cursor_bytes(bytecode, (size_t)(version->bytecode_sizes[number] - '1') +
                               widening * (size_t)(version->bytecode_operands[number] - '0'));
    return !bytecode->failed;
}

/* Its table gives the size of the prologue, and then that of the code for each bytecode. */
static void read_baseline_rows(const struct v8_heap *heap, struct v8_code *code, uint64_t array)
{
    const struct v8_version *version = heap->layout->version;
    struct cursor bytecode, table;
    SCOPED_FREE uint8_t *first = v8_heap_bytes(heap, array, version->bytecode_header, &bytecode);
    SCOPED_FREE uint8_t *sizes = v8_heap_bytes(
        heap, v8_heap_field(heap, code->object, version->code_positions), V8_ARRAY_BYTES, &table);
    size_t count = strlen(version->bytecode_sizes);
    for (uint64_t offset = cursor_uleb128(&table); bytecode.left; offset += cursor_uleb128(&table)) {
        uint32_t line = v8_function_line_of_bytecode(code->function, bytecode.next - first);
        v8_code_add_row(code, (struct v8_row){(int32_t)offset, line, 0});
        if (!skip_bytecode(version, count, &bytecode))
            table.failed = true;
    }
    if (table.left || table.failed)
        code->rows.count = 0;
}

static bool decode_position(const struct v8_code *code, uint64_t packed, struct v8_row *row)
{
    return v8_code_locate(code, v8_position_character(packed), v8_position_inlining(packed), row);
}

static void read_inlinings(struct v8_functions *functions, const struct v8_heap *heap, struct v8_code *code,
                           uint64_t data)
{
    const struct v8_version *version = heap->layout->version;
    uint64_t literals = v8_heap_element(heap, data, version->data_literals);
    struct cursor table;
    SCOPED_FREE uint8_t *bytes =
        v8_heap_bytes(heap, v8_heap_element(heap, data, version->data_inlinings), V8_ARRAY_BYTES, &table);
    while (table.left && code->inlinings.count < MOST_INLININGS) {
        uint64_t position = cursor_u64(&table);
        uint32_t literal = (uint32_t)cursor_u64(&table);
        struct v8_row call = {0};
        const struct cached_function *callee = NULL;
        if (!table.failed && decode_position(code, position, &call))
            callee = literal == UINT32_MAX
                         ? code->function
                         : v8_functions_at(functions, heap, v8_heap_element(heap, literals, literal));
        vector_push(&code->inlinings, (struct v8_inlining){callee, call.inlining, call.line});
    }
}

static void read_optimized(struct v8_functions *functions, const struct v8_heap *heap, struct v8_code *code,
                           uint64_t data)
{
    const struct v8_version *version = heap->layout->version;
    uint64_t shared = v8_heap_element(heap, data, version->data_shared);
    if (version->shared_is_wrapped)
        shared = v8_heap_field(heap, shared, FIRST_FIELD);
    code->function = v8_functions_at(functions, heap, shared);
    if (!code->function)
        return;
    read_inlinings(functions, heap, code, data);
    struct cursor table;
    SCOPED_FREE uint8_t *bytes = v8_heap_bytes(
        heap, v8_heap_field(heap, code->object, version->code_positions), V8_ARRAY_BYTES, &table);
    code->is_estimate = version->maglev_lacks_positions && !table.left &&
                        (v8_heap_field(heap, code->object, CODE_FLAGS) & CODE_KIND_MASK) == KIND_MAGLEV;
    if (code->is_estimate)
        v8_maglev_estimate_rows(heap, code);
    for (struct v8_position position = V8_FIRST_POSITION; v8_position_next(heap, &table, &position);) {
        struct v8_row row = {.offset = (int32_t)position.offset};
        v8_code_add_row(
            code, decode_position(code, position.packed, &row) ? row : (struct v8_row){row.offset, 0, 0});
    }
}

static void read_tables(struct v8_functions *functions, const struct v8_heap *heap, struct v8_code *code,
                        const struct v8_site *site)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_heap_field(heap, code->object, layout->version->code_data);
    uint16_t type = v8_heap_type(heap, data);
    if (type == layout->interpreter_data_type)
        type = v8_heap_type(heap, data = v8_heap_field(heap, data, FIRST_FIELD));
    code->is_baseline = type == layout->bytecode_type;
    if (!code->is_baseline) {
        read_optimized(functions, heap, code, data);
        return;
    }
    /* Baseline code does not say whose it is. */
    uint64_t shared = v8_frame_shared(site->frame);
    if (v8_function_data(heap, shared) == code->object &&
        v8_functions_at(functions, heap, shared) == site->function) {
        code->function = site->function;
        read_baseline_rows(heap, code, data);
    }
}

/* The position of the first code that ends after @address. */
static size_t position_of(const struct v8_code_cache *codes, uint64_t address)
{
    size_t low = 0;
    for (size_t high = codes->sorted.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (codes->sorted.items[middle]->start + codes->sorted.items[middle]->size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* It takes the place of any that it overlaps. */
static void keep(struct v8_code_cache *codes, struct v8_code *code)
{
    size_t first = position_of(codes, code->start), end = first, count = codes->sorted.count;
    for (; end < count && codes->sorted.items[end]->start < code->start + code->size; end++) {
        codes->bytes -= v8_code_bytes(codes->sorted.items[end]);
        v8_code_destroy(codes->sorted.items[end]);
    }
    vector_reserve(&codes->sorted, count + 1);
    struct v8_code **items = codes->sorted.items;
    memmove(items + first + 1, items + end, (count - end) * sizeof(struct v8_code *));
    items[first] = code;
    codes->sorted.count = first + 1 + count - end;
    codes->bytes += v8_code_bytes(code);
}

/* The reader has no digest for a pc that only the unwind tables of C code lead to. */
static bool was_running(const struct v8_code *code, const struct v8_site *site)
{
    uint64_t offset = site->pc - code->start, word;
    if (offset < V8_CODE_BYTES)
        return true;
    memcpy(&word, code->instructions + offset - sizeof(word), sizeof(word));
    if (site->frame->pc == (uint16_t)site->pc)
        return site->frame->code == v8_digest(word);
    struct code_window window = {0};
    memcpy(window.before, &word, sizeof(word));
    return site->is_interrupted || arch_call_before(&window, &(int64_t){0}) != CALL_NONE;
}

const struct v8_code *v8_code_cache_find(struct v8_code_cache *codes, struct v8_functions *functions,
                                         const struct v8_heap *heap, struct v8_site site)
{
    uint64_t address = site.pc - !site.is_interrupted;
    size_t position = position_of(codes, address);
    struct v8_code *code = position < codes->sorted.count ? codes->sorted.items[position] : NULL;
    bool is_same = code && code->start <= address && was_running(code, &site);
    if (is_same && code->function == site.function)
        return code;
    /* In a prologue, the frame is still the caller's. */
    if (is_same && site.is_interrupted && (code->function || !code->is_baseline) &&
        address - code->start < LONGEST_PROLOGUE)
        return NULL;
    uint64_t key = hash_pair(address / FAILURE_SPAN, site.frame->identity);
    const int64_t *failed_at = v8_time_map_get(&codes->failures, key);
    if (failed_at && site.time < *failed_at)
        return NULL;
    code = read_code(heap, address);
    if (code) {
        read_tables(functions, heap, code, &site);
        keep(codes, code);
    }
    if (code && code->function == site.function && was_running(code, &site))
        return code;
    *v8_time_map_put(&codes->failures, key) = target_memory_now(heap->memory);
    return NULL;
}
