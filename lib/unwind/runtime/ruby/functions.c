#include "lib/unwind/runtime/ruby/functions.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/unwind/runtime/ruby/bpf/reader.h"
#include "lib/unwind/runtime/ruby/lines.h"

enum {
    DEFINITION_TYPE_MASK = 0xf,
    DEFINED_IN_RUBY = 0,
    DEFINED_IN_C = 1,
};

struct definition {
    uint64_t type, function, unused[2], original_id;
};

struct method {
    struct ruby_method_entry entry;
    struct definition definition;
    struct ruby_text owner;
    const char *separator; /* NULL if its owner has no name. */
};

static bool read_for_reader(void *memory, void *to, size_t size, __u64 address)
{
    return target_memory_read(memory, address, to, size);
}

static bool read_entry(struct ruby_heap *heap, const struct ruby_frame *frame,
                       struct ruby_method_entry *entry)
{
    const struct walker walker = {.read = read_for_reader, .context = heap->memory};
    return frame->method && target_memory_read(heap->memory, frame->method, entry, sizeof(*entry)) &&
           (entry->flags & RUBY_INTERNAL_MASK) == RUBY_METHOD_ENTRY &&
           ruby_method_stamp(entry, ruby_class_identity(&walker, heap->binary->layout, entry->owner)) ==
               frame->method_stamp;
}

/* It is checked on both sides of the other reads, as the collector may be freeing it just now. */
static bool read_method(struct ruby_heap *heap, const struct ruby_frame *frame, struct method *method)
{
    if (!read_entry(heap, frame, &method->entry) ||
        !target_memory_read(heap->memory, method->entry.definition, &method->definition,
                            sizeof(method->definition)))
        return false;
    method->separator = ruby_heap_owner(heap, method->entry.owner, &method->owner);
    return read_entry(heap, frame, &method->entry);
}

static unsigned type_of(const struct method *method)
{
    return method->definition.type & DEFINITION_TYPE_MASK;
}

static char *qualify(const struct method *method, const char *name)
{
    return method->separator ? string_format("%s%s%s", method->owner.bytes, method->separator, name)
                             : string_copy(name);
}

/* Returns NULL on failure. */
static char *name_by_symbol(struct ruby_heap *heap, const struct method *method, uint64_t id)
{
    struct ruby_text name;
    return ruby_heap_symbol(heap, id, &name) ? qualify(method, name.bytes) : NULL;
}

/* A label is the method's name, after words such as "block (2 levels) in". */
static char *name_code(struct ruby_heap *heap, const struct ruby_frame *frame, const char *label)
{
    struct method method;
    if (!read_method(heap, frame, &method))
        return string_copy(label);
    if (frame->flags & RUBY_BLOCK_AS_METHOD) {
        char *name = name_by_symbol(heap, &method, method.definition.original_id);
        return name ? name : string_copy(label);
    }
    struct ruby_text base;
    if (type_of(&method) != DEFINED_IN_RUBY ||
        !ruby_heap_symbol(heap, method.definition.original_id, &base) || !text_ends_with(label, base.bytes))
        return string_copy(label);
    SCOPED_FREE char *name = qualify(&method, base.bytes);
    return string_format("%.*s%s", (int)(strlen(label) - strlen(base.bytes)), label, name);
}

static const struct cached_function *add_code(struct function_cache *cache, struct ruby_heap *heap,
                                              const struct ruby_frame *frame, uint64_t stamp)
{
    const struct ruby_layout *layout = heap->binary->layout;
    struct ruby_body body, again;
    struct ruby_text label, path;
    if (!target_memory_read(heap->memory, frame->body, &body, sizeof(body)) ||
        !ruby_heap_string(heap, body.label, &label) ||
        !ruby_text_has_stamp(&label, ruby_body_seed(&body), frame->code_stamp) ||
        !ruby_heap_string(heap, body.path, &path) || !ruby_text_has_stamp(&path, 0, frame->path_stamp))
        return NULL;
    SCOPED_FREE char *name = name_code(heap, frame, label.bytes);
    uint32_t words_with_lines = function_cache_is_overfull(cache) ? 0 : body.size;
    SCOPED_FREE struct ruby_lines *lines =
        ruby_lines_read(heap->memory, frame->body + layout->line_table, words_with_lines);
    if (!target_memory_read(heap->memory, frame->body, &again, sizeof(again)) ||
        ruby_body_seed(&again) != ruby_body_seed(&body))
        return NULL;
    int32_t first_line = layout->has_small_slots ? body.first_line / 2 : body.first_line;
    return function_cache_add(cache, frame->body, stamp,
                              (struct function_source){name, path.bytes,
                                                       first_line > 0 ? (uint32_t)first_line : 0, lines,
                                                       ruby_lines_bytes(lines)});
}

static const struct cached_function *add_c_method(struct function_cache *cache, struct ruby_heap *heap,
                                                  const struct ruby_frame *frame, uint64_t stamp)
{
    struct method method;
    if (!read_method(heap, frame, &method))
        return NULL;
    SCOPED_FREE char *name = name_by_symbol(heap, &method, method.definition.original_id);
    if (!name)
        return NULL;
    uint64_t function = type_of(&method) == DEFINED_IN_C ? method.definition.function : 0;
    return function_cache_add(
        cache, 0, stamp,
        (struct function_source){name, .detail = &function, .detail_size = sizeof(function)});
}

const struct cached_function *ruby_function_of(struct function_cache *cache, struct ruby_heap *heap,
                                               const struct ruby_frame *frame)
{
    bool is_in_c = frame->flags & RUBY_IN_C;
    /* A C method is kept under no address, so that its detail cannot be taken for lines. */
    if (is_in_c != !frame->body)
        return NULL;
    uint64_t stamp =
        hash_pair(hash_pair((uint64_t)frame->code_stamp << 32 | frame->path_stamp, frame->method),
                  (uint64_t)frame->method_stamp << 8 | (frame->flags & RUBY_BLOCK_AS_METHOD));
    const struct cached_function *function = function_cache_find(cache, frame->body, stamp);
    if (function)
        return function;
    return is_in_c ? add_c_method(cache, heap, frame, stamp) : add_code(cache, heap, frame, stamp);
}

uint32_t ruby_function_line(const struct cached_function *function, const struct ruby_frame *frame)
{
    return function->address ? ruby_lines_find((const struct ruby_lines *)function->detail, frame->position)
                             : 0;
}

uint64_t ruby_function_native(const struct cached_function *function)
{
    return function->address ? 0 : function->detail[0];
}
