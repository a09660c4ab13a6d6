#include "lib/unwind/runtime/php/calls.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"

#define FILE_SCOPE "{main}"
#define QUALIFIED_CLOSURE "{closure:" /* From 8.4, such a name says where the closure was written. */

enum {
    LASTING_STRING = 1 << 6 | 1 << 8 /* Interned and permanent: opcache's, or the engine's own. */
};

const struct language php_language = LANGUAGE("PHP");

struct text {
    char bytes[PHP_LONGEST_TEXT + 1];
};

void php_calls_deinit(struct php_calls *calls)
{
    function_cache_deinit(&calls->functions);
    vector_deinit(&calls->list);
}

size_t php_calls_bytes(const struct php_calls *calls)
{
    return function_cache_bytes(&calls->functions) + calls->list.capacity * sizeof(*calls->list.items);
}

/* A worker maps opcache's pages only as it touches them, and the reader cannot. */
static bool read_lasting_string(struct walk *walk, uint64_t address, struct text *text)
{
    struct php_string string;
    if (!target_memory_read(walk->memory, address, &string, sizeof(string)) ||
        (string.type & (PHP_TYPE_MASK | LASTING_STRING)) != (PHP_TYPE_STRING | LASTING_STRING) ||
        string.length > PHP_LONGEST_TEXT)
        return false;
    text->bytes[string.length] = '\0';
    return target_memory_read(walk->memory, address + sizeof(string), text->bytes, string.length);
}

/* An anonymous class's name goes on beyond a NUL, which is left out. */
static bool read_text(struct walk *walk, size_t offset, struct text *text)
{
    size_t size = walk->sample->interpreter.size;
    struct php_text head;
    text->bytes[0] = '\0';
    if (!offset || offset + sizeof(head) > size)
        return !offset;
    const char *bytes = (const char *)walk->sample->interpreter.bytes + offset;
    memcpy(&head, bytes, sizeof(head));
    if (head.length > PHP_LONGEST_TEXT || offset + sizeof(head) + head.length > size)
        return false;
    memcpy(text->bytes, bytes + sizeof(head), head.length);
    text->bytes[head.length] = '\0';
    if (!head.is_absent)
        return true;
    uint64_t address;
    memcpy(&address, text->bytes, sizeof(address));
    return head.length == sizeof(address) && read_lasting_string(walk, address, text);
}

static uint64_t hash_text(const struct text *text)
{
    return hash_bytes(text->bytes, strlen(text->bytes));
}

/* Addresses mean nothing from one request to the next, so the cache goes by the texts. */
static struct user_frame name_frame(struct php_calls *calls, struct walk *walk, const struct php_frame *frame)
{
    struct text name, scope, file;
    if (!read_text(walk, frame->name, &name) || !read_text(walk, frame->scope, &scope) ||
        !read_text(walk, frame->file, &file))
        return language_unknown_frame(&php_language, walk);
    uint64_t key = hash_pair(hash_text(&scope), hash_text(&name));
    uint64_t stamp = hash_pair(hash_text(&file), frame->first_line);
    const struct cached_function *function = function_cache_find(&calls->functions, key, stamp);
    if (!function) {
        bool has_scope = scope.bytes[0] && !text_starts_with(name.bytes, QUALIFIED_CLOSURE);
        SCOPED_FREE char *qualified = has_scope ? string_format("%s::%s", scope.bytes, name.bytes)
                                                : string_copy(name.bytes[0] ? name.bytes : FILE_SCOPE);
        function = function_cache_add(&calls->functions, key, stamp,
                                      (struct function_source){.name = qualified,
                                                               .file = frame->file ? file.bytes : NULL,
                                                               .first_line = frame->first_line});
    }
    return cached_function_frame(function, frame->line);
}

/* The generators that have delegated to the one before @first were resumed with it, outermost first. */
static void order_delegating(struct php_calls *calls, size_t first)
{
    struct php_named_call *list = calls->list.items, added = list[calls->list.count - 1];
    memmove(list + first + 1, list + first, (calls->list.count - 1 - first) * sizeof(*list));
    list[first] = added;
    if (first) {
        list[first].flags |= list[first - 1].flags & PHP_IS_CALLED_FROM_C;
        list[first - 1].flags &= ~(uint32_t)PHP_IS_CALLED_FROM_C;
    }
}

bool php_calls_read(struct php_calls *calls, struct walk *walk)
{
    const char *bytes = walk->sample->interpreter.bytes;
    size_t size = walk->sample->interpreter.size, first_delegating = 0;
    function_cache_trim(&calls->functions);
    calls->list.count = 0;
    struct php_frame frame;
    for (size_t at = sizeof(struct php_capture); at < size; at += frame.size) {
        if (size - at < sizeof(frame))
            return false;
        memcpy(&frame, bytes + at, sizeof(frame));
        if (frame.size < sizeof(frame))
            return false;
        struct php_named_call call = {.flags = frame.flags};
        if (!(frame.flags & PHP_IS_HIDDEN))
            call.frame = name_frame(calls, walk, &frame);
        vector_push(&calls->list, call);
        if (frame.flags & PHP_IS_DELEGATING)
            order_delegating(calls, first_delegating);
        else
            first_delegating = calls->list.count;
    }
    return true;
}
