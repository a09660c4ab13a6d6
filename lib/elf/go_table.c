#include "lib/elf/go_table.h"

#include "lib/base/cursor.h"

#define ABSENT UINT32_MAX

enum {
    /* Positions in a function's two lists, from Go's internal/abi. */
    VALUES_INLINE_POSITION = 2,
    DATA_INLINE_TREE = 3,

    ROWS_IN_ONE_READ = 256,
    LONGEST_STEP = 20,
    /* Bytes of values that one question may decode. */
    DEPTH_BUDGET = 64 << 10,
    SOURCE_BUDGET = 1 << 20,
};

struct row {
    uint32_t start, function;
};

static bool read_exactly(const struct go_table *table, uint64_t address, void *bytes, size_t size)
{
    return elf_image_read(table->image, address, bytes, size) == size;
}

static uint32_t read_u32(const struct go_table *table, uint64_t address)
{
    uint32_t value;
    return read_exactly(table, address, &value, sizeof(value)) ? value : ABSENT;
}

static bool read_rows(const struct go_table *table, uint64_t first, struct row *rows, size_t count)
{
    return read_exactly(table, table->functions + first * sizeof(*rows), rows, count * sizeof(*rows));
}

bool go_table_function_at(const struct go_table *table, uint32_t position, struct go_function *function)
{
    struct row rows[2];
    uint8_t bytes[64];
    if (position >= table->function_count || !read_rows(table, position, rows, 2))
        return false;
    uint64_t address = table->functions + rows[0].function;
    struct cursor record = cursor_over(bytes, elf_image_read(table->image, address, bytes, sizeof(bytes)));
    *function = (struct go_function){.position = position,
                                     .start = table->text + rows[0].start,
                                     .end = table->text + rows[1].start,
                                     .inline_tree = ABSENT};
    uint32_t start = cursor_u32(&record);
    function->name = cursor_u32(&record);
    cursor_u64(&record); /* The size of its arguments, and where it runs deferred calls. */
    function->depths = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint64_t value_lists = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    cursor_bytes(&record, table->is_since_1_20 ? 5 : 1); /* Its first line, and its id. */
    function->flags = cursor_u8(&record);
    cursor_u8(&record);
    uint8_t data_count = cursor_u8(&record);
    uint64_t data = address + (uint64_t)(record.next - bytes) + value_lists * sizeof(uint32_t);
    if (value_lists > VALUES_INLINE_POSITION && data_count > DATA_INLINE_TREE) {
        cursor_bytes(&record, VALUES_INLINE_POSITION * sizeof(uint32_t));
        function->inline_positions = cursor_u32(&record);
        function->inline_tree = read_u32(table, data + DATA_INLINE_TREE * sizeof(uint32_t));
    }
    return !record.failed && start == rows[0].start && function->start < function->end;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    if (!table->function_count || address < table->text || address >= table->text_end)
        return false;
    struct row rows[ROWS_IN_ONE_READ];
    uint32_t low = 0, high = table->function_count;
    while (high - low > ROWS_IN_ONE_READ) {
        uint32_t middle = low + (high - low) / 2;
        if (!read_rows(table, middle, rows, 1))
            return false;
        *(rows[0].start <= address - table->text ? &low : &high) = middle;
    }
    if (!read_rows(table, low, rows, high - low))
        return false;
    uint32_t found = 0;
    while (found + 1 < high - low && rows[found + 1].start <= address - table->text)
        found++;
    return go_table_function_at(table, low + found, function) && address >= function->start &&
           address < function->end;
}

static bool read_name(const struct go_table *table, uint64_t address, char name[GO_NAME_MAX])
{
    size_t size = elf_image_read(table->image, address, name, GO_NAME_MAX - 1);
    name[size] = '\0';
    return *name;
}

bool go_function_name(const struct go_table *table, const struct go_function *function,
                      char name[GO_NAME_MAX])
{
    return read_name(table, table->names + function->name, name);
}

/*
 * A list of values is a run of steps: a change of the value, and the length of code that it holds for.
 * Returns false if the list does not reach @address.
 */
static bool read_value(const struct go_table *table, const struct go_function *function, uint32_t list,
                       uint64_t address, size_t *budget, int32_t *result)
{
    uint8_t bytes[1024];
    uint32_t value = UINT32_MAX;
    uint64_t reached = function->start, next = table->values + list;
    while (list && *budget >= sizeof(bytes)) {
        *budget -= sizeof(bytes);
        size_t size = elf_image_read(table->image, next, bytes, sizeof(bytes));
        struct cursor steps = cursor_over(bytes, size);
        while (size < sizeof(bytes) || steps.left >= LONGEST_STEP) {
            uint32_t change = (uint32_t)cursor_uleb128(&steps);
            if (!change && reached != function->start)
                return false;
            value += -(change & 1) ^ change >> 1;
            reached += cursor_uleb128(&steps) * table->instruction_size;
            if (steps.failed)
                return false;
            if (address < reached) {
                *result = (int32_t)value;
                return true;
            }
        }
        next += size - steps.left;
    }
    return false;
}

int32_t go_function_depth(const struct go_table *table, const struct go_function *function, uint64_t address)
{
    int32_t depth;
    return read_value(table, function, function->depths, address, &(size_t){DEPTH_BUDGET}, &depth) ? depth
                                                                                                   : -1;
}

static const char *copy_name(const struct go_table *table, uint64_t address, struct arena *strings)
{
    char name[GO_NAME_MAX];
    return read_name(table, address, name) ? arena_copy(strings, name, strlen(name)) : NULL;
}

static struct go_source_frame find_place(const struct go_table *table, const struct go_function *function,
                                         uint64_t address, size_t *budget, struct arena *strings)
{
    int32_t file, line;
    if (!read_value(table, function, function->files, address, budget, &file) ||
        !read_value(table, function, function->lines, address, budget, &line) || file < 0 || line < 0)
        return (struct go_source_frame){0};
    uint32_t path =
        read_u32(table, table->units + ((uint64_t)function->unit + (uint32_t)file) * sizeof(uint32_t));
    return (struct go_source_frame){.file = path == ABSENT ? NULL
                                                           : copy_name(table, table->files + path, strings),
                                    .line = (uint32_t)line};
}

struct inlined_call {
    uint32_t name;
    uint32_t site; /* The offset of an instruction that has the call's own line. */
};

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
                              int32_t position, struct inlined_call *call)
{
    uint64_t size = table->is_since_1_20 ? 16 : 20, skipped = table->is_since_1_20 ? 4 : 12;
    uint64_t address = table->function_data + function->inline_tree + (uint32_t)position * size + skipped;
    return table->function_data && read_exactly(table, address, call, sizeof(*call));
}

size_t go_table_describe(const struct go_table *table, uint64_t address, struct go_source_frame *frames,
                         size_t capacity, struct arena *strings)
{
    struct go_function function;
    size_t budget = SOURCE_BUDGET;
    if (!go_table_find(table, address, &function))
        return 0;
    /* Frames are found from the innermost. Callees come later in the tree, so positions must fall. */
    int32_t callee = INT32_MAX;
    for (size_t first = capacity; first--;) {
        int32_t position = -1;
        struct inlined_call call = {.name = function.name};
        frames[first] = find_place(table, &function, address, &budget, strings);
        if (!frames[first].line && callee == INT32_MAX && go_function_depth(table, &function, address) < 0)
            return 0; /* Padding, or C code that Go's linker placed. */
        if (function.inline_tree != ABSENT)
            read_value(table, &function, function.inline_positions, address, &budget, &position);
        if (position >= callee || (position >= 0 && !read_inlined_call(table, &function, position, &call)))
            return 0;
        frames[first].name = copy_name(table, table->names + call.name, strings);
        if (!frames[first].name)
            return 0;
        if (position < 0) {
            memmove(frames, frames + first, (capacity - first) * sizeof(*frames));
            return capacity - first;
        }
        callee = position;
        address = function.start + call.site;
    }
    return 0;
}
