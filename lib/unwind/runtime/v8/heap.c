#include "lib/unwind/runtime/v8/heap.h"

#include "lib/base/scope.h"

enum {
    ARRAY_LENGTH_FIELD = 8,
    ARRAY_BODY = 16,
    WEAK_BIT = 2,
    MOST_ARRAY_BYTES = 1 << 20,
    UNCACHED_EXTERNAL = 16,
    MOST_PENDING_PIECES = 64,
    MOST_PIECES = 256,
    CHUNK_UNITS = 32 << 10,
    UNITS_FOR_A_READ = 2048, /* They take about as long, and come out of the same allowance. */
    MOST_NAME_UNITS = 512,
};

bool v8_heap_read(const struct v8_heap *heap, uint64_t address, void *bytes, size_t size)
{
    uint64_t start = address & -V8_BLOCK_BYTES;
    if (!start || address - start + size > V8_BLOCK_BYTES)
        return target_memory_read(heap->memory, address, bytes, size);
    struct v8_blocks *blocks = heap->blocks;
    size_t slot = hash_integer(start) % V8_BLOCK_COUNT;
    if (blocks->addresses[slot] != start)
        blocks->addresses[slot] =
            target_memory_read(heap->memory, start, blocks->bytes[slot], V8_BLOCK_BYTES) ? start : 0;
    if (blocks->addresses[slot])
        memcpy(bytes, blocks->bytes[slot] + (address - start), size);
    return blocks->addresses[slot];
}

uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, size_t offset)
{
    uint64_t word;
    return v8_is_object(object) && v8_heap_read(heap, object - 1 + offset, &word, sizeof(word)) ? word : 0;
}

static bool read_memory(void *heap, void *to, size_t size, __u64 address)
{
    return v8_heap_read(heap, address, to, size);
}

uint16_t v8_heap_type(const struct v8_heap *heap, uint64_t object)
{
    return v8_type_of(&(struct walker){.read = read_memory, .context = (void *)heap}, object);
}

bool v8_heap_stamp(const struct v8_heap *heap, uint64_t shared, struct v8_stamper *stamper)
{
    *stamper = (struct v8_stamper){.layout = heap->layout->watch};
    return v8_stamp_function(&(struct walker){.read = read_memory, .context = (void *)heap}, stamper, shared);
}

static size_t array_length(const struct v8_heap *heap, uint64_t array)
{
    uint64_t length = v8_heap_field(heap, array, ARRAY_LENGTH_FIELD);
    return v8_is_integer(length) ? (uint32_t)v8_integer(length) : 0;
}

uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, size_t index)
{
    if (index >= array_length(heap, array))
        return 0;
    return v8_heap_field(heap, array, ARRAY_BODY + index * sizeof(uint64_t)) & ~(uint64_t)WEAK_BIT;
}

uint8_t *v8_heap_bytes(const struct v8_heap *heap, uint64_t array, size_t header, struct cursor *cursor)
{
    size_t size = array_length(heap, array);
    *cursor = (struct cursor){0};
    if (!size || size > MOST_ARRAY_BYTES)
        return NULL;
    uint8_t *bytes = memory_resize(NULL, size, 1);
    if (!v8_heap_read(heap, array - 1 + header, bytes, size)) {
        free(bytes);
        return NULL;
    }
    *cursor = cursor_over(bytes, size);
    return bytes;
}

struct string_head {
    uint64_t map;
    uint32_t hash, length;
};

/* Part of a string. */
struct piece {
    uint64_t string;
    size_t start, length;
};

static bool scan_flat(const struct v8_heap *heap, struct piece piece, uint16_t type,
                      struct v8_text_handler handler)
{
    uint64_t address = piece.string - 1 + V8_STRING_BODY;
    bool is_external = (type & V8_STRING_SHAPE_MASK) == V8_EXTERNAL;
    /* The string holds its resource, and one of the two then has the address of the text. */
    if (is_external && type & UNCACHED_EXTERNAL)
        address = target_memory_word(heap->memory, address);
    if (is_external)
        address = target_memory_word(heap->memory, address + sizeof(address));
    size_t width = type & V8_ONE_BYTE_STRING ? 1 : 2;
    size_t room = piece.length < CHUNK_UNITS ? piece.length : CHUNK_UNITS;
    SCOPED_FREE uint16_t *units = memory_resize(NULL, room, sizeof(*units));
    SCOPED_FREE uint8_t *narrow = memory_resize(NULL, room, 1);
    for (size_t done = 0; done < piece.length; done += room) {
        size_t count = piece.length - done < room ? piece.length - done : room;
        for (size_t i = 0; i < count / UNITS_FOR_A_READ; i++)
            target_memory_spend(heap->memory);
        uint64_t from = address + (piece.start + done) * width;
        void *to = width == 1 ? (void *)narrow : units;
        /* Node's own sources are in its binary. */
        if (is_external ? target_memory_read_anywhere(heap->memory, from, to, count * width) != count * width
                        : !v8_heap_read(heap, from, to, count * width))
            return false;
        for (size_t i = 0; width == 1 && i < count; i++)
            units[i] = narrow[i];
        handler.take(handler.context, units, count);
    }
    return true;
}

static bool read_head(const struct v8_heap *heap, uint64_t string, struct string_head *head)
{
    return v8_is_object(string) && v8_heap_read(heap, string - 1, head, sizeof(*head));
}

/* Puts the parts of a string that is made of others on the stack @pending, the first on top. */
static bool split(const struct v8_heap *heap, struct piece piece, unsigned shape, struct piece *pending,
                  size_t *count)
{
    uint64_t first = v8_heap_field(heap, piece.string, V8_STRING_BODY), second = 0;
    if (shape != V8_THIN)
        second = v8_heap_field(heap, piece.string, V8_STRING_BODY + sizeof(first));
    if (shape == V8_THIN || shape == V8_SLICED) {
        pending[(*count)++] = (struct piece){first, piece.start + (uint32_t)v8_integer(second), piece.length};
        return true;
    }
    struct string_head head;
    if (shape != V8_CONCATENATED || *count + 2 > MOST_PENDING_PIECES || !read_head(heap, first, &head))
        return false;
    size_t in_first = piece.start < head.length ? head.length - piece.start : 0;
    in_first = in_first < piece.length ? in_first : piece.length;
    pending[(*count)++] =
        (struct piece){second, piece.start + in_first - head.length, piece.length - in_first};
    pending[(*count)++] = (struct piece){first, piece.start, in_first};
    return true;
}

bool v8_heap_scan_string(const struct v8_heap *heap, uint64_t string, size_t limit,
                         struct v8_text_handler handler)
{
    struct string_head head;
    if (!read_head(heap, string, &head))
        return false;
    struct piece pending[MOST_PENDING_PIECES] = {{string, 0, head.length < limit ? head.length : limit}};
    size_t count = 1;
    for (size_t steps = 0; count && steps < MOST_PIECES; steps++) {
        struct piece piece = pending[--count];
        if (!piece.length)
            continue;
        uint16_t type = v8_heap_type(heap, piece.string), shape = type & V8_STRING_SHAPE_MASK;
        if (type >= V8_FIRST_NONSTRING || !read_head(heap, piece.string, &head) ||
            piece.start + piece.length > head.length)
            return false;
        if (shape == V8_SEQUENTIAL || shape == V8_EXTERNAL ? !scan_flat(heap, piece, type, handler)
                                                           : !split(heap, piece, shape, pending, &count))
            return false;
    }
    return !count;
}

struct name {
    uint16_t units[MOST_NAME_UNITS];
    size_t count;
};

static void add_to_name(void *context, const uint16_t *units, size_t count)
{
    struct name *name = context;
    memcpy(name->units + name->count, units, count * sizeof(*units));
    name->count += count;
}

static char *encode(char *next, uint32_t code_point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *next++ = (char)(leads[tail] | code_point >> 6 * tail);
    while (tail--)
        *next++ = (char)(0x80 | (code_point >> 6 * tail & 0x3f));
    return next;
}

char *v8_heap_text(const struct v8_heap *heap, uint64_t string)
{
    struct name name = {0};
    uint16_t type = v8_heap_type(heap, string);
    if (type == UINT16_MAX && v8_is_object(string))
        return NULL;
    if (type < V8_FIRST_NONSTRING &&
        !v8_heap_scan_string(heap, string, MOST_NAME_UNITS, (struct v8_text_handler){add_to_name, &name}))
        return NULL;
    char *text = memory_allocate(name.count * 3 + 1, 1), *next = text;
    for (size_t i = 0; i < name.count; i++) {
        uint32_t code_point = name.units[i];
        if (code_point >> 10 == 0xd800 >> 10 && i + 1 < name.count && name.units[i + 1] >> 10 == 0xdc00 >> 10)
            code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (name.units[++i] & 0x3ff));
        next = encode(next, !code_point || code_point >> 11 == 0xd800 >> 11 ? 0xfffd : code_point);
    }
    return text;
}
