#include "lib/unwind/runtime/php/engine.h"

#include "lib/base/memory.h"

enum {
    SEARCHED_BYTES = 128,
    MOVE_TO_EAX = 0xb8,
};

/* A version is 100 times its major number, plus its minor one. */
static const struct {
    unsigned version;
    struct php_layout layout;
} known[] = {
    {801, {488, 68, 72, 144}},  {802, {488, 80, 88, 152}},  {803, {488, 76, 80, 144}},
    {804, {488, 96, 104, 168}}, {805, {512, 96, 104, 168}},
};

static struct code_range find_function(const struct elf_exports *exports, const char *name)
{
    Elf64_Sym symbol;
    return elf_exports_find(exports, name, &symbol) ? (struct code_range){symbol.st_value, symbol.st_size}
                                                    : (struct code_range){0};
}

static size_t read_code(const struct elf_exports *exports, const char *name, uint8_t code[SEARCHED_BYTES])
{
    struct code_range function = find_function(exports, name);
    return elf_image_read(exports->image, function.start, code,
                          function.size < SEARCHED_BYTES ? function.size : SEARCHED_BYTES);
}

/* From 8.3 a function returns it. The two before that are told by functions that they introduced. */
static unsigned find_version(const struct elf_exports *exports)
{
    uint8_t code[SEARCHED_BYTES];
    size_t size = read_code(exports, "php_version_id", code);
    if (!size && elf_exports_has(exports, "zend_ini_parse_quantity"))
        return 802;
    if (!size)
        return elf_exports_has(exports, "zend_fiber_switch_context") ? 801 : 0;
    for (size_t i = 0; i + sizeof(uint32_t) < size; i++) {
        uint32_t id;
        memcpy(&id, code + i + 1, sizeof(id));
        if (code[i] == MOVE_TO_EAX && id / 10000 == 8)
            return id / 100;
    }
    return 0;
}

/* A patched engine may have moved things, so its own code has to agree. */
static bool fits(const struct elf_exports *exports, const struct php_layout *layout)
{
    uint8_t code[SEARCHED_BYTES];
    size_t size = read_code(exports, "zend_get_executed_filename_ex", code);
    return memmem(code, size, &(uint32_t){layout->file}, sizeof(uint32_t));
}

struct php_engine *php_engine_probe(const struct elf_exports *exports)
{
    static const char *const loop_callers[PHP_LOOP_CALLERS] = {"zend_execute", "zend_call_function",
                                                               "zend_generator_resume"};
    if (!elf_exports_has(exports, "zend_execute_ex"))
        return NULL;
    struct php_engine *engine = memory_allocate(1, sizeof(*engine));
    engine->code.loop = find_function(exports, "execute_ex");
    for (size_t i = 0; i < PHP_LOOP_CALLERS; i++)
        engine->loop_callers[i] = find_function(exports, loop_callers[i]);
    Elf64_Sym globals; /* A thread-safe build has none. */
    if (!engine->code.loop.size || !elf_exports_find(exports, "executor_globals", &globals))
        return engine;
    unsigned version = find_version(exports);
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (known[i].version == version && fits(exports, &known[i].layout)) {
            engine->globals = globals.st_value;
            engine->layout = known[i].layout;
        }
    return engine;
}
