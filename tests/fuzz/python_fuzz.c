/*
 * Takes its input for the memory of a Python process, which the reader walks and the walker then names.
 * That follows a word with the minor version, a layout and padding, and starts with _PyRuntime. The same
 * bytes also pass for the reader's result. An ELF file is examined as an interpreter instead.
 */
#include "lib/base/cursor.h"
#include "lib/base/scope.h"
#include "lib/unwind/runtime/python/bpf/reader.h"
#include "lib/unwind/runtime/python/frames.h"
#include "lib/unwind/runtime/thread_local.h"
#include "tests/fuzz/support.h"

enum {
    PREAMBLE_BYTES = 64,
    BASE = 0x10000,
    THREAD_POINTER = 0x7000,
    STACK = 0x10000,
    NATIVE_FRAMES = 8,
    NATIVE_FRAME_BYTES = 0x100,
    MOST_FRAMES = 64,
};

static bool read_image(void *context, void *to, size_t size, __u64 address)
{
    struct cursor memory = *(const struct cursor *)context;
    cursor_bytes(&memory, address - BASE);
    const void *bytes = cursor_bytes(&memory, size);
    if (!memory.failed && size)
        memcpy(to, bytes, size);
    return !memory.failed;
}

static size_t read_later(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_image(memory->reader->context, bytes, size, address) ? size : 0;
}

static void name_frames(const struct python_build *build, struct cursor *image, const void *bytes,
                        size_t size)
{
    struct target_reader reader = {.read = read_later, .context = image};
    struct target_memory memory;
    target_memory_init(&memory, &reader);
    struct user_frame frames[MOST_FRAMES];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        frames[i] = (struct user_frame){.role = i % 3, .stack_pointer = STACK + i * NATIVE_FRAME_BYTES};
    struct walk walk = {.memory = &memory,
                        .sample = &(struct sample){.interpreter = {bytes, size}},
                        .frames = frames,
                        .count = NATIVE_FRAMES,
                        .capacity = MOST_FRAMES,
                        .notes = &(struct stack_notes){.count = 0}};
    SCOPED(function_cache_deinit) struct function_cache functions = {0};
    SCOPED(splice_deinit) struct splice splice = {0};
    enum stack_end end = image->left % 2 ? STACK_LARGER_THAN_COPY : STACK_COMPLETE;
    if (python_frames_list(build, &functions, &walk, &splice))
        splice_apply(&splice, &walk, &end, image->left % 3 == 1 ? STACK_TOO_DEEP : STACK_COMPLETE);
    REQUIRE(walk.count <= MOST_FRAMES);
    for (size_t i = 0; i < walk.count; i++)
        REQUIRE(!frames[i].is_generated || strlen(frames[i].name) < (size_t)8 * PYTHON_MAX_OBJECT_BYTES);
}

static void examine_file(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, size);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, file.fd))
        return;
    struct elf_exports exports = elf_exports_of(&image);
    struct python_build build;
    if (!python_build_examine(&exports, &build))
        return;
    REQUIRE(!build.minor || python_layout_fits(&build.layout));
    thread_local_find(&image, build.code.loop.start);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < PREAMBLE_BYTES)
        return 0;
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        examine_file(bytes, size);
        return 0;
    }
    struct python_build build = {.minor = bytes[0]};
    memcpy(&build.layout, bytes + sizeof(uint64_t), sizeof(build.layout));
    struct cursor image = cursor_over(bytes + PREAMBLE_BYTES, size - PREAMBLE_BYTES);
    SCOPED_FREE struct reading *reading = memory_allocate(1, sizeof(*reading));
    reading->thread_pointer = THREAD_POINTER;
    struct python_watch watch = {BASE, bytes[1] ? BASE - THREAD_POINTER + bytes[1] : 0, build.layout};
    memcpy(reading->watch, &watch, sizeof(watch));
    size_t used = python_read(&(struct walker){reading, read_image, &image});
    REQUIRE(used % sizeof(uint64_t) == 0 && used <= PYTHON_TAPE_WORDS * sizeof(uint64_t));
    if (!python_layout_fits(&build.layout))
        return 0;
    name_frames(&build, &image, reading->words, used);
    name_frames(&build, &image, image.next, image.left);
    return 0;
}
