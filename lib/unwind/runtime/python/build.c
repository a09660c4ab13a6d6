#include "lib/unwind/runtime/python/build.h"

enum {
    OLDEST_MINOR = 8,
    FIRST_DESCRIBED_MINOR = 13,
    NEWEST_MINOR = 15,
    RELEASE_CANDIDATE = 0xc,
    OLD_CODE_BYTES = 176,
    TYPE_BASIC_SIZE = 16, /* From the object's size. */
    LARGER_HEADER = 16,   /* What a free-threaded build adds to every object. */
    LARGEST_FIELD = 248,  /* The reader copies no more of a state, a frame or a code object. */
};

/* These offsets are from each version's headers, and are the same on x86-64 and arm64. */
#define FRAME_OBJECTS                                                                                      \
    .entries = PYTHON_EVERY_FRAME, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, \
    .thread_id = 176, .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .code_name = 112,        \
    .code_file = 104, .code_lines = 120, .code_first_line = 40, .ascii_text = 48, .wide_text = 72
#define C_FRAMES                                                                         \
    .runtime_interpreters = 40, .thread_next = 8, .thread_frame = 56, .has_c_frames = 1, \
    .frame_position = 56, .code_name = 128, .code_file = 112, .code_lines = 136

static const struct python_layout fixed_layouts[FIRST_DESCRIBED_MINOR] = {
    [8] = {FRAME_OBJECTS, .frame_position = 104},
    [9] = {FRAME_OBJECTS, .frame_position = 104},
    [10] = {FRAME_OBJECTS, .frame_position = 96},
    [11] = {C_FRAMES, .entries = PYTHON_FLAGGED, .interpreter_threads = 16, .thread_id = 152,
            .c_frame_frame = 8, .c_frame_previous = 16, .frame_code = 32, .frame_previous = 48,
            .frame_entry = 68, .code_first_line = 72, .code_bytecode = 184, .ascii_text = 48,
            .wide_text = 72},
    [12] = {C_FRAMES, .entries = PYTHON_MARKERS, .interpreter_threads = 72, .thread_id = 136,
            .frame_previous = 8, .frame_entry = 70, .code_first_line = 68, .code_bytecode = 192,
            .ascii_text = 40, .wide_text = 56},
};

/* From 3.13, _PyRuntime begins with a table of offsets. This is where each version has ours in it. */
static const struct described_field {
    size_t member;
    uint16_t places[NEWEST_MINOR - FIRST_DESCRIBED_MINOR + 1];
} described_fields[] = {
    {offsetof(struct python_layout, runtime_interpreters), {40, 40, 40}},
    {offsetof(struct python_layout, interpreter_next), {64, 64, 64}},
    {offsetof(struct python_layout, interpreter_threads), {72, 72, 72}},
    {offsetof(struct python_layout, thread_next), {168, 192, 192}},
    {offsetof(struct python_layout, thread_frame), {184, 208, 208}},
    {offsetof(struct python_layout, thread_id), {192, 216, 240}},
    {offsetof(struct python_layout, frame_previous), {232, 256, 320}},
    {offsetof(struct python_layout, frame_code), {240, 264, 328}},
    {offsetof(struct python_layout, frame_position), {248, 272, 336}},
    {offsetof(struct python_layout, frame_entry), {264, 288, 352}},
    {offsetof(struct python_layout, code_file), {280, 320, 384}},
    {offsetof(struct python_layout, code_name), {296, 336, 400}},
    {offsetof(struct python_layout, code_lines), {304, 344, 408}},
    {offsetof(struct python_layout, code_first_line), {312, 352, 416}},
    {offsetof(struct python_layout, code_bytecode), {344, 384, 448}},
};

static uint64_t read_word(const struct elf_exports *exports, uint64_t address)
{
    uint64_t word;
    return elf_image_read(exports->image, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

/* Before 3.11 no symbol gives the version, but each added functions. Layouts change up to a candidate. */
static unsigned find_minor(const struct elf_exports *exports)
{
    Elf64_Sym symbol;
    if (elf_exports_find(exports, "Py_Version", &symbol)) {
        uint64_t version = read_word(exports, symbol.st_value);
        return version >> 24 == 3 && (version >> 4 & 0xf) >= RELEASE_CANDIDATE ? version >> 16 & 0xff : 0;
    }
    if (elf_exports_has(exports, "PyIter_Send"))
        return 10;
    if (elf_exports_has(exports, "PyFrame_GetCode"))
        return 9;
    return elf_exports_has(exports, "PyCode_NewWithPosOnlyArgs") ? 8 : 0;
}

static bool read_description(const struct elf_exports *exports, unsigned minor, struct python_build *build)
{
    struct python_layout *layout = &build->layout;
    uint64_t cookie = read_word(exports, build->runtime);
    bool is_free_threaded = read_word(exports, build->runtime + 2 * sizeof(uint64_t));
    for (size_t i = 0; i < ARRAY_LENGTH(described_fields); i++) {
        const struct described_field *field = &described_fields[i];
        uint64_t offset = read_word(exports, build->runtime + field->places[minor - FIRST_DESCRIBED_MINOR]);
        if (offset > UINT16_MAX)
            return false;
        memcpy((char *)layout + field->member, &(uint16_t){(uint16_t)offset}, sizeof(uint16_t));
    }
    uint16_t added = is_free_threaded ? LARGER_HEADER : 0;
    layout->entries = PYTHON_MARKERS;
    layout->object_size += added;
    layout->ascii_text = fixed_layouts[12].ascii_text + added;
    layout->wide_text = fixed_layouts[12].wide_text + added;
    if (is_free_threaded && minor > 13)
        layout->text_kind_shift = 8;
    return memcmp(&cookie, "xdebugpy", sizeof(cookie)) == 0;
}

bool python_layout_fits(const struct python_layout *layout)
{
    uint16_t fields[] = {layout->thread_next, layout->thread_id,      layout->thread_frame,
                         layout->frame_code,  layout->frame_previous, layout->frame_position,
                         layout->frame_entry, layout->code_read_size};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (fields[i] > LARGEST_FIELD)
            return false;
    return layout->code_read_size == layout->code_lines + sizeof(uint64_t) &&
           layout->code_name < layout->code_lines && layout->code_file < layout->code_lines &&
           layout->code_first_line < layout->code_lines;
}

static bool find_layout(const struct elf_exports *exports, unsigned minor, struct python_build *build)
{
    struct python_layout *layout = &build->layout;
    if (minor < FIRST_DESCRIBED_MINOR)
        *layout = fixed_layouts[minor];
    layout->object_size = 16;
    layout->text_kind_shift = 2;
    if (minor >= FIRST_DESCRIBED_MINOR && !read_description(exports, minor, build))
        return false;
    layout->code_read_size = layout->code_lines + sizeof(uint64_t);
    /* Forks and some debug builds have other structures, and then a code object's size differs too. */
    Elf64_Sym type;
    return python_layout_fits(layout) && elf_exports_find(exports, "PyCode_Type", &type) &&
           read_word(exports, type.st_value + layout->object_size + TYPE_BASIC_SIZE) ==
               (layout->code_bytecode ? layout->code_bytecode : OLD_CODE_BYTES);
}

bool python_build_examine(const struct elf_exports *exports, struct python_build *build)
{
    Elf64_Sym loop, runtime;
    if (!elf_exports_find(exports, "_PyEval_EvalFrameDefault", &loop) &&
        !elf_exports_find(exports, "PyEval_EvalFrameEx", &loop))
        return false;
    *build = (struct python_build){.code.loop = {loop.st_value, loop.st_size}};
    unsigned minor = find_minor(exports);
    if (minor < OLDEST_MINOR || minor > NEWEST_MINOR || !elf_exports_find(exports, "_PyRuntime", &runtime))
        return true;
    build->runtime = runtime.st_value;
    build->minor = find_layout(exports, minor, build) ? minor : 0;
    return true;
}
