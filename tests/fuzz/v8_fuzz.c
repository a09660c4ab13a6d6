/*
 * Takes its input for the memory of a Node process, which starts with a stack. The reader walks that, and the
 * walker then reads each function and its code. Before it come V8's two version numbers and the pc. An ELF
 * file is examined as a V8 instead.
 */
#include "lib/base/scope.h"
#include "lib/unwind/runtime/v8/bpf/reader.h"
#include "lib/unwind/runtime/v8/code_cache.h"
#include "tests/fuzz/support.h"

enum {
    PREAMBLE_BYTES = 16,
    BASE = 0x10000,
    FRAME_POINTER = BASE + 64,
    MOST_FRAMES = 8,
};

/* What lies beyond the input, up to the end of its page, is zero. */
static bool read_image(void *context, void *to, size_t size, __u64 address)
{
    const struct cursor *image = context;
    uint64_t offset = address - BASE, end = (image->left + 4095) & -4096;
    if (offset > end || size > end - offset)
        return false;
    memset(to, 0, size);
    if (offset < image->left)
        memcpy(to, image->next + offset, size < image->left - offset ? size : image->left - offset);
    return true;
}

static size_t read_later(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_image(memory->reader->context, bytes, size, address) ? size : 0;
}

static int64_t read_clock(void *context)
{
    (void)context;
    return 0;
}

static void check_code(const struct v8_code *code)
{
    vector_for_each (row, &code->rows)
        for (uint32_t number = row->inlining; number; number = code->inlinings.items[number - 1].caller)
            REQUIRE(number <= code->inlinings.count && code->inlinings.items[number - 1].callee &&
                    code->inlinings.items[number - 1].caller < number);
}

static void name_frames(const struct v8_layout *layout, struct cursor *image,
                        const struct v8_capture *capture, uint64_t pc)
{
    struct target_reader reader = {.read = read_later, .now = read_clock, .context = image};
    struct target_memory memory;
    target_memory_init(&memory, &reader);
    target_memory_begin(&memory, &(struct thread){.tid = 1});
    SCOPED_FREE struct v8_blocks *blocks = memory_allocate(1, sizeof(*blocks));
    struct v8_heap heap = {&memory, layout, blocks};
    SCOPED(v8_functions_deinit) struct v8_functions functions = {0};
    SCOPED(v8_code_cache_deinit) struct v8_code_cache codes = {0};
    for (uint32_t i = 0; i < capture->count && i < MOST_FRAMES; i++) {
        const struct v8_frame *frame = &capture->frames[i];
        const struct cached_function *function = v8_functions_of_frame(&functions, &heap, frame);
        if (!function)
            continue;
        REQUIRE(strlen(function->label) < 4096);
        v8_function_line_of_bytecode(function, frame->pc);
        struct v8_site site = {function, frame, (pc & -0x10000) | frame->pc, .is_interrupted = !i};
        const struct v8_code *code = v8_code_cache_find(&codes, &functions, &heap, site);
        if (code)
            check_code(code);
    }
}

static void examine_file(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, size);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, file.fd))
        return;
    struct elf_exports exports = elf_exports_of(&image);
    struct v8_layout layout;
    REQUIRE(v8_layout_find(&exports, &layout) || !layout.version);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < PREAMBLE_BYTES)
        return 0;
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0)
        examine_file(bytes, size);
    struct cursor image = cursor_over(bytes, size);
    uint32_t major = cursor_u32(&image), minor = cursor_u32(&image);
    uint64_t pc = cursor_u64(&image);
    const struct v8_version *version = v8_version_find(major, minor);
    if (!version)
        return 0;
    struct v8_layout layout = {version,
                               v8_version_watch(version),
                               .scope_type = 204,
                               .bytecode_type = 205,
                               .interpreter_data_type = 206,
                               .code_type = 207,
                               .instructions_type = version->code_is_apart ? 208 : 207};
    layout.watch.shared_type = 201;
    layout.watch.script_type = 202;
    layout.watch.debug_type = 203;
    SCOPED_FREE struct reading *reading = memory_allocate(1, sizeof(*reading));
    reading->registers[RECORD_SP] = BASE;
    reading->registers[RECORD_FP] = FRAME_POINTER;
    reading->registers[RECORD_PC] = pc;
    memcpy(reading->watch, &layout.watch, sizeof(layout.watch));
    struct walker walker = {reading, read_image, &image};
    size_t used = v8_read(&walker);
    REQUIRE(used % sizeof(uint64_t) == 0 && used <= offsetof(struct v8_scratch, stamper));
    name_frames(&layout, &image, v8_capture_of(&walker), pc);
    return 0;
}
