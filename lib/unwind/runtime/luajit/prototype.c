#include "lib/unwind/runtime/luajit/prototype.h"

#include <stdio.h>

#include "lib/base/cursor.h"

enum {
    MAX_FUNCTION_BYTES = 1 << 20,
    MAX_CHUNK_NAME = 256,
    MAX_SOURCE_SHOWN = 40,
    MAX_VARIABLES = 4096,
    BUILTIN_LINE = -1,
    FIRST_NAME_BYTE = 7, /* Lower ones stand for the hidden variables of loops, and 0 ends the list. */
};

/* From lj_bc.h. */
enum {
    SET_UPVALUE = 46,
    NEW_CLOSURE = 51,
    SET_GLOBAL = 55,
    SET_COMPUTED_FIELD = 60,
    SET_FIELD = 61,
};

struct instruction {
    uint8_t opcode, a;
    uint16_t d; /* Its low byte is also the operand C. */
};

/* A chunk's name is @FILE, =NAME, or else its source. */
static void describe_place(struct lua_function_copy *function, const char *chunk)
{
    int line = function->head.first_line, shown = 0;
    while (shown < MAX_SOURCE_SHOWN && (unsigned char)chunk[shown] >= ' ')
        shown++;
    if (*chunk == '@' || *chunk == '=')
        snprintf(function->place, sizeof(function->place), "%s:%d", chunk + 1, line);
    else if (line == BUILTIN_LINE)
        snprintf(function->place, sizeof(function->place), "[builtin:%.*s]", shown, chunk);
    else
        snprintf(function->place, sizeof(function->place), "[string \"%.*s%s\"]:%d", shown, chunk,
                 chunk[shown] ? "..." : "", line);
}

bool lua_function_read(struct lua_function_copy *function, struct lua_heap *heap, uint64_t address)
{
    struct lua_prototype *head = &function->head;
    struct lua_string chunk;
    char chunk_name[MAX_CHUNK_NAME];
    if (!lua_heap_object(heap, address, LUA_PROTOTYPE, head, sizeof(*head)) ||
        !lua_heap_string(heap, head->chunk_name, &chunk, chunk_name, sizeof(chunk_name)))
        return false;
    function->address = address;
    function->stamp = lua_prototype_stamp(head, &chunk);
    describe_place(function, chunk_name);
    size_t size = head->size <= MAX_FUNCTION_BYTES ? head->size : 0;
    vector_reserve(&function->bytes, size);
    function->bytes.count = lua_heap_read(heap, address, function->bytes.items, size) ? size : 0;
    return true;
}

void lua_function_deinit(struct lua_function_copy *function)
{
    vector_deinit(&function->bytes);
}

/* It has failed unless @address is inside the function. */
static struct cursor cursor_at(const struct lua_function_copy *function, uint64_t address)
{
    struct cursor cursor = cursor_over(function->bytes.items, function->bytes.count);
    cursor_bytes(&cursor, address - function->address);
    return cursor;
}

const char *lua_function_upvalue_name(const struct lua_function_copy *function, size_t index)
{
    struct cursor names = cursor_at(function, function->head.upvalue_names);
    if (index >= function->head.upvalue_count)
        return "";
    while (index--)
        cursor_string(&names);
    return cursor_string(&names);
}

/* Variables are listed as they come into scope, and those in scope fill the slots from the first. */
static const char *variable_name(const struct lua_function_copy *function, uint32_t position, unsigned slot)
{
    struct cursor list = cursor_at(function, function->head.variables);
    uint64_t start = 0;
    for (int i = 0; i < MAX_VARIABLES && list.left && *list.next; i++) {
        const char *name = "";
        if (*list.next >= FIRST_NAME_BYTE)
            name = cursor_string(&list);
        else
            cursor_u8(&list);
        start += cursor_uleb128(&list);
        uint64_t length = cursor_uleb128(&list);
        if (start > position)
            break;
        if (position - start < length && slot-- == 0)
            return name;
    }
    return "";
}

static uint64_t constant_object(const struct lua_function_copy *function, unsigned index)
{
    struct cursor slot = cursor_at(function, function->head.constants - (index + 1) * sizeof(uint64_t));
    return index < function->head.object_count ? cursor_u64(&slot) : 0;
}

static bool read_instruction(const struct lua_function_copy *function, uint32_t position,
                             struct instruction *instruction)
{
    struct cursor code =
        cursor_at(function, function->address + sizeof(function->head) + position * sizeof(*instruction));
    instruction->opcode = cursor_u8(&code);
    instruction->a = cursor_u8(&code);
    instruction->d = cursor_u16(&code);
    return position < function->head.instruction_count && !code.failed;
}

/* The closure is in @slot, and the instruction at @position is the one after it was made. */
static void name_definition(const struct lua_function_copy *function, struct lua_heap *heap,
                            uint32_t position, unsigned slot, struct lua_definition *definition)
{
    struct instruction next;
    struct lua_string key;
    read_instruction(function, position, &next);
    const char *name = variable_name(function, position, slot);
    if (!*name && next.opcode == SET_UPVALUE && next.d == slot)
        name = lua_function_upvalue_name(function, next.a);
    snprintf(definition->name, sizeof(definition->name), "%s", name);
    bool has_key = next.opcode == SET_GLOBAL || next.opcode == SET_FIELD;
    if (!*name && has_key && next.a == slot) {
        uint64_t address = constant_object(function, next.opcode == SET_GLOBAL ? next.d : next.d & UINT8_MAX);
        if (!lua_heap_string(heap, address, &key, definition->name, sizeof(definition->name)))
            *definition->name = '\0';
    }
    definition->is_anonymous = !*name && !has_key && next.opcode != SET_COMPUTED_FIELD;
}

bool lua_function_next_definition(const struct lua_function_copy *function, struct lua_heap *heap,
                                  uint32_t *position, struct lua_definition *definition)
{
    for (struct instruction instruction; read_instruction(function, (*position)++, &instruction);) {
        if (instruction.opcode != NEW_CLOSURE)
            continue;
        definition->prototype = constant_object(function, instruction.d);
        name_definition(function, heap, *position, instruction.a, definition);
        return true;
    }
    return false;
}
