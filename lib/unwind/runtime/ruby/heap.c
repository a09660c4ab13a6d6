#include "lib/unwind/runtime/ruby/heap.h"

#include "lib/base/text.h"

enum {
    OPERATOR_IDS = 1024, /* An operator's id is its serial, and all others' are larger than this. */
    ID_SCOPE_BITS = 4,
    ID_SCOPE_MASK = 0xe, /* It leaves 0 of a name with no sigil and no capital. */
    SYMBOLS_IN_BLOCK = 512,
    MAX_VARIABLES = 64,
    VM_SEARCHED_WORDS = 128,
};

/* Where 3.1 and 3.2 have a class's instance variables. */
enum {
    CLASS_EXTENSION = 24,
    EXTENSION_VARIABLES = 8,
    CLASS_VALUES = 32,
};

struct hash_table {
    uint64_t header[4], first, end, entries;
};

struct hash_entry {
    uint64_t hash, key, value;
};

struct shape {
    uint64_t edges, id;
    uint32_t next_index, capacity, type, parent;
};

static unsigned type_of(uint64_t flags)
{
    return flags & RUBY_TYPE_MASK;
}

static bool read_object(struct ruby_heap *heap, uint64_t address, struct ruby_object *object)
{
    return address && address % sizeof(address) == 0 &&
           target_memory_read(heap->memory, address, object, sizeof(*object));
}

static uint64_t array_item(struct ruby_heap *heap, uint64_t address, uint64_t index)
{
    struct ruby_object array;
    if (!read_object(heap, address, &array) || type_of(array.flags) != RUBY_ARRAY)
        return 0;
    struct ruby_span items = ruby_items_of(heap->binary->layout, &array, address);
    return index < items.length ? target_memory_word(heap->memory, items.address + index * sizeof(index)) : 0;
}

bool ruby_heap_string(struct ruby_heap *heap, uint64_t string, struct ruby_text *text)
{
    struct ruby_object object;
    if (!read_object(heap, string, &object))
        return false;
    if (type_of(object.flags) == RUBY_ARRAY) {
        string = array_item(heap, string, 0);
        if (!read_object(heap, string, &object))
            return false;
    }
    text->span = ruby_text_of(heap->binary->layout, &object, string);
    size_t length = text->span.length;
    if (type_of(object.flags) != RUBY_STRING || length >= sizeof(text->bytes))
        return false;
    text->bytes[length] = '\0';
    return !length || target_memory_read(heap->memory, text->span.address, text->bytes, length);
}

bool ruby_text_has_stamp(const struct ruby_text *text, uint64_t seed, uint32_t stamp)
{
    __u64 tail[RUBY_STAMPED_WORDS] = {0};
    size_t length = text->span.length, size = length < sizeof(tail) ? length : sizeof(tail);
    memcpy(tail, text->bytes + length - size, size);
    return stamp == ruby_text_stamp(seed, length, tail) || stamp == ruby_unread_text_stamp(seed, text->span);
}

/* The table is an array of blocks, in which each symbol has its name and itself. */
static bool read_symbol(struct ruby_heap *heap, uint64_t table, uint64_t id, struct ruby_text *text)
{
    uint64_t serial = id < OPERATOR_IDS ? id : id >> ID_SCOPE_BITS;
    uint64_t block = array_item(heap, target_memory_word(heap->memory, table), serial / SYMBOLS_IN_BLOCK);
    return ruby_heap_string(heap, array_item(heap, block, serial % SYMBOLS_IN_BLOCK * 2), text);
}

bool ruby_heap_symbol(struct ruby_heap *heap, uint64_t id, struct ruby_text *text)
{
    const uint64_t *candidates = heap->binary->symbol_tables;
    for (size_t i = 0; !heap->symbol_table && i < RUBY_SYMBOL_CANDIDATES && candidates[i]; i++)
        if (read_symbol(heap, candidates[i] + heap->bias, '+', text) && text_equals(text->bytes, "+"))
            heap->symbol_table = candidates[i] + heap->bias;
    return heap->symbol_table && read_symbol(heap, heap->symbol_table, id, text);
}

static bool is_hidden_variable(struct ruby_heap *heap, uint64_t id, const char *name)
{
    struct ruby_text text;
    return id && !(id & ID_SCOPE_MASK) && ruby_heap_symbol(heap, id, &text) && text_equals(text.bytes, name);
}

static uint64_t variable_in_table(struct ruby_heap *heap, uint64_t class_object, const char *name)
{
    uint64_t extension = target_memory_word(heap->memory, class_object + CLASS_EXTENSION);
    struct hash_table table;
    struct hash_entry entries[MAX_VARIABLES];
    if (!target_memory_read(heap->memory, target_memory_word(heap->memory, extension + EXTENSION_VARIABLES),
                            &table, sizeof(table)))
        return 0;
    size_t count = table.end - table.first < MAX_VARIABLES ? table.end - table.first : MAX_VARIABLES;
    if (!target_memory_read(heap->memory, table.entries + table.first * sizeof(*entries), entries,
                            count * sizeof(*entries)))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].hash != UINT64_MAX && is_hidden_variable(heap, entries[i].key, name))
            return entries[i].value;
    return 0;
}

/* Its place in the VM depends on the build, but the list of shapes is followed by its own first item. */
static uint64_t find_shapes(struct ruby_heap *heap)
{
    uint64_t words[VM_SEARCHED_WORDS];
    uint64_t vm = target_memory_word(heap->memory, heap->binary->vm_pointer + heap->bias);
    if (!target_memory_read(heap->memory, vm, words, sizeof(words)))
        return 0;
    struct shape root;
    for (size_t i = 0; i + 1 < ARRAY_LENGTH(words); i++)
        if (words[i] && words[i] == words[i + 1] &&
            target_memory_read(heap->memory, words[i], &root, sizeof(root)) && root.parent == UINT32_MAX &&
            !root.id && !root.next_index)
            return words[i];
    return 0;
}

static uint64_t variable_by_shape(struct ruby_heap *heap, uint64_t class_object, const char *name)
{
    if (!heap->shapes)
        heap->shapes = find_shapes(heap);
    struct shape shape = {.parent = (uint32_t)(target_memory_word(heap->memory, class_object) >> 32)};
    for (size_t i = 0; heap->shapes && i < MAX_VARIABLES && shape.parent != UINT32_MAX; i++) {
        if (!target_memory_read(heap->memory, heap->shapes + shape.parent * sizeof(shape), &shape,
                                sizeof(shape)))
            break;
        if (is_hidden_variable(heap, shape.id, name))
            return target_memory_word(heap->memory,
                                      target_memory_word(heap->memory, class_object + CLASS_VALUES) +
                                          (shape.next_index - 1) * sizeof(uint64_t));
    }
    return 0;
}

/* It is at @offset, in the versions that have one. */
static uint64_t class_field(struct ruby_heap *heap, uint64_t class_object, size_t offset, const char *name)
{
    if (offset)
        return target_memory_word(heap->memory, class_object + offset);
    return heap->binary->layout->has_small_slots ? variable_in_table(heap, class_object, name)
                                                 : variable_by_shape(heap, class_object, name);
}

const char *ruby_heap_owner(struct ruby_heap *heap, uint64_t owner, struct ruby_text *text)
{
    const struct ruby_layout *layout = heap->binary->layout;
    uint64_t flags = target_memory_word(heap->memory, owner);
    bool is_singleton = type_of(flags) == RUBY_CLASS && flags & layout->singleton_flag;
    if (is_singleton) {
        owner = class_field(heap, owner, layout->attached_object, "__attached__");
        flags = target_memory_word(heap->memory, owner);
    }
    if ((type_of(flags) != RUBY_CLASS && type_of(flags) != RUBY_MODULE) ||
        !ruby_heap_string(heap, class_field(heap, owner, layout->class_path, "__classpath__"), text))
        return NULL;
    /* An anonymous class goes by its address. */
    if (!*text->bytes || *text->bytes == '#')
        return NULL;
    return is_singleton ? "." : "#";
}
