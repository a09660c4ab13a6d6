#include "lib/unwind/runtime/python/frames.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/unwind/runtime/python/lines.h"

const struct language python_language = LANGUAGE("Python");

enum {
    WORD = sizeof(uint64_t),
    MAX_LINES_BYTES = 256 << 10,
    LINES_BYTES_PER_READ = 1024, /* Searching so much of a table takes about as long as a read. */
    MAX_UTF8_BYTES = 2 * PYTHON_MAX_OBJECT_BYTES + 1,
    ESCAPED_BYTES = 0xdc80, /* Python keeps each byte of a path that is not UTF-8 as a surrogate from here. */
};

struct record {
    enum python_record_kind kind;
    uint64_t value;
    const uint8_t *bytes; /* NULL if there is no such record. */
    size_t size;
};

struct lister {
    const struct python_build *build;
    struct function_cache *functions;
    struct walk *walk;
};

static struct record record_at(const struct lister *lister, size_t position)
{
    const struct sample *sample = lister->walk->sample;
    struct cursor cursor = cursor_over(sample->interpreter.bytes, sample->interpreter.size);
    cursor_bytes(&cursor, position * WORD);
    uint64_t word = cursor_u64(&cursor);
    size_t size = (uint16_t)word >> PYTHON_KIND_BITS;
    const uint8_t *bytes = cursor_bytes(&cursor, size);
    if (!position || cursor.failed || size > PYTHON_MAX_OBJECT_BYTES)
        return (struct record){0};
    return (struct record){word & ((1 << PYTHON_KIND_BITS) - 1), word >> PYTHON_VALUE_SHIFT, bytes, size};
}

/* Such strings are nearly all constants in the interpreter's own file, which nothing has yet touched. */
static struct record fetch_text(const struct lister *lister, uint64_t address, uint8_t *bytes)
{
    const struct python_layout *layout = &lister->build->layout;
    struct target_memory *memory = lister->walk->memory;
    uint64_t header[3];
    if (target_memory_read_anywhere(memory, address + layout->object_size, header, sizeof(header)) !=
        sizeof(header))
        return (struct record){0};
    uint64_t state = header[PYTHON_TEXT_STATE / WORD], width = python_text_width(layout, state);
    size_t size = header[0] * width;
    if (!width || size > PYTHON_MAX_OBJECT_BYTES ||
        target_memory_read_anywhere(memory, address + python_text_start(layout, state), bytes, size) != size)
        return (struct record){0};
    return (struct record){PYTHON_TEXT_1 + width - 1, address, bytes, size};
}

static char *encode(char *text, uint32_t character)
{
    if (!character || character > 0x10ffff)
        return stpcpy(text, "?");
    if (character < 0x80 || character - ESCAPED_BYTES < 0x80) {
        *text = (char)character;
        return text + 1;
    }
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *text++ = (char)(0xff80 >> more | character >> 6 * more);
    while (more--)
        *text++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return text;
}

static bool decode_text(const struct lister *lister, struct record record, char text[MAX_UTF8_BYTES])
{
    uint8_t fetched[PYTHON_MAX_OBJECT_BYTES];
    if (record.kind == PYTHON_ABSENT_TEXT)
        record = fetch_text(lister, record.value, fetched);
    if (record.kind != PYTHON_TEXT_1 && record.kind != PYTHON_TEXT_2 && record.kind != PYTHON_TEXT_4)
        return false;
    size_t width = record.kind - PYTHON_TEXT_1 + 1;
    for (struct cursor cursor = cursor_over(record.bytes, record.size); cursor.left >= width;)
        text = encode(text, (uint32_t)cursor_unsigned(&cursor, width));
    *text = '\0';
    return true;
}

static bool is_unchanged(const struct lister *lister, uint64_t address, const struct python_code *code)
{
    const struct python_layout *layout = &lister->build->layout;
    uint8_t copy[UINT8_MAX + WORD];
    uint64_t name = record_at(lister, code->name).value;
    return target_memory_read(lister->walk->memory, address, copy, layout->code_read_size) &&
           memcmp(copy + layout->code_lines, &code->lines_address, WORD) == 0 &&
           memcmp(copy + layout->code_name, &name, WORD) == 0 &&
           memcmp(copy + layout->code_first_line, &code->first_line, sizeof(uint32_t)) == 0;
}

/* The table counts only if its code still has it afterwards. The caller frees it. */
static void *fetch_lines(const struct lister *lister, uint64_t address, const struct python_code *code,
                         size_t *size)
{
    struct target_memory *memory = lister->walk->memory;
    uint64_t size_address = code->lines_address + lister->build->layout.object_size;
    uint64_t wanted = target_memory_word(memory, size_address);
    if (!wanted || wanted > MAX_LINES_BYTES)
        return NULL;
    void *table = memory_resize(NULL, wanted, 1);
    if (target_memory_read(memory, size_address + PYTHON_BYTES_DATA, table, wanted) &&
        is_unchanged(lister, address, code))
        *size = wanted;
    return table;
}

static uint64_t hash_record(uint64_t hash, struct record record)
{
    return hash_pair(hash + record.kind, record.size ? hash_bytes(record.bytes, record.size) : record.value);
}

static const struct cached_function *find_function(const struct lister *lister, struct record record)
{
    struct python_code code;
    if (record.kind != PYTHON_CODE || record.size != sizeof(code))
        return NULL;
    memcpy(&code, record.bytes, sizeof(code));
    struct record name = record_at(lister, code.name), file = record_at(lister, code.file);
    struct record lines = record_at(lister, code.lines);
    uint64_t stamp = hash_record(hash_record(hash_record(code.first_line, name), file), lines);
    /* All that it will hold is in the stamp, unless the lines have to be fetched. */
    uint64_t key = lines.size ? 0 : code.lines_address;
    const struct cached_function *function = function_cache_find(lister->functions, key, stamp);
    if (function)
        return function;

    char name_text[MAX_UTF8_BYTES], file_text[MAX_UTF8_BYTES];
    if (!decode_text(lister, name, name_text) || !decode_text(lister, file, file_text) ||
        ((name.kind == PYTHON_ABSENT_TEXT || file.kind == PYTHON_ABSENT_TEXT) &&
         !is_unchanged(lister, record.value, &code)))
        return NULL;
    struct function_source source = {name_text, file_text, (uint32_t)code.first_line, lines.bytes,
                                     lines.size};
    SCOPED_FREE void *fetched = NULL;
    if (!lines.size && !function_cache_is_overfull(lister->functions))
        source.detail = fetched = fetch_lines(lister, record.value, &code, &source.detail_size);
    /* The lines may yet be read, so this entry must not be the one that later samples find. */
    if (!source.detail_size && target_memory_is_cut_off(lister->walk->memory)) {
        function = function_cache_find(lister->functions, 0, stamp);
        return function ? function : function_cache_add(lister->functions, 0, stamp, source);
    }
    return function_cache_add(lister->functions, key, stamp, source);
}

/* From 3.13, a class that is called has this below its __init__. Python's own tracebacks hide it. */
static bool is_shim(const struct cached_function *function)
{
    return !function->first_line && text_equals(function->file, "__init__");
}

/* A table is searched from its start, and a sample can have thousands of frames. */
static bool may_search_lines(const struct lister *lister, const struct cached_function *function)
{
    for (size_t i = 0; i < function->detail_size / LINES_BYTES_PER_READ; i++)
        if (!target_memory_spend(lister->walk->memory))
            return false;
    return function->detail_size;
}

static void add_frame(const struct lister *lister, uint64_t value, struct splice *splice)
{
    const struct cached_function *function = find_function(lister, record_at(lister, (uint16_t)value));
    if (!function) {
        splice_add(splice, language_unknown_frame(&python_language, lister->walk));
        return;
    }
    if (is_shim(function))
        return;
    int32_t place = (int32_t)(value >> PYTHON_CODE_BITS);
    uint32_t *line = function_cache_line(lister->functions, function, (uint32_t)place);
    if (!*line && may_search_lines(lister, function))
        *line = python_line_at(lister->build->minor, cursor_over(function->detail, function->detail_size),
                               function->first_line, place);
    splice_add(splice, cached_function_frame(function, *line));
}

bool python_frames_list(const struct python_build *build, struct function_cache *functions, struct walk *walk,
                        struct splice *splice)
{
    const struct lister lister = {build, functions, walk};
    splice_begin(splice);
    for (size_t position = sizeof(struct python_capture) / WORD;
         position * WORD < walk->sample->interpreter.size;) {
        struct record record = record_at(&lister, position);
        if (!record.bytes)
            return false;
        if (record.kind == PYTHON_FRAME)
            add_frame(&lister, record.value, splice);
        if (record.kind == PYTHON_ENTRY)
            splice_end_run(splice, record.value);
        else if (record.kind == PYTHON_FRAME && build->layout.entries == PYTHON_EVERY_FRAME)
            splice_end_run(splice, 0);
        position += 1 + (record.size + WORD - 1) / WORD;
    }
    return true;
}
