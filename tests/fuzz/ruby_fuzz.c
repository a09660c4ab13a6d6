/*
 * Takes its input for the memory of a Ruby process, from address 0. Its first word chooses the version and
 * the native frames, and the next two point to the thread's context and the table of symbols. An ELF file is
 * probed.
 */
#include "lib/base/scope.h"
#include "lib/unwind/runtime/ruby/bpf/reader.h"
#include "lib/unwind/runtime/ruby/functions.h"
#include "lib/unwind/runtime/ruby/placement.h"
#include "lib/unwind/runtime/ruby/reader.h"
#include "tests/fuzz/support.h"

enum {
    NATIVE_FRAMES = 12
};

struct input {
    const uint8_t *bytes;
    size_t size;
};

static bool read_input(void *context, void *to, size_t size, __u64 address)
{
    const struct input *input = context;
    if (address > input->size || size > input->size - address)
        return false;
    if (size)
        memcpy(to, input->bytes + address, size);
    return true;
}

static size_t read_later(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_input(memory->reader->context, bytes, size, address) ? size : 0;
}

/* Four bits of @choice give each native frame its role and its function. */
static void place(const struct ruby_named_frame *named, size_t count, uint64_t choice, bool is_cut)
{
    struct module module = {0};
    struct user_frame frames[NATIVE_FRAMES + RUBY_MAX_FRAMES];
    struct walk walk = {.frames = frames, .count = NATIVE_FRAMES, .capacity = ARRAY_LENGTH(frames)};
    enum stack_end end = choice & 1 ? STACK_INVALID : STACK_COMPLETE;
    size_t foreign = 0;
    for (size_t i = 0; i < NATIVE_FRAMES; i++) {
        choice >>= 4;
        frames[i] = (struct user_frame){&module, choice >> 2 & 3, .role = (choice & 3) % ROLE_ROUTINE};
        foreign += !frames[i].role;
    }
    SCOPED(splice_deinit) struct splice splice = {0};
    if (!ruby_place_frames(&splice, &walk, named, count, &end, is_cut ? STACK_TOO_DEEP : STACK_COMPLETE))
        REQUIRE(walk.count == NATIVE_FRAMES);
    for (size_t i = 0; i < walk.count; i++)
        foreign -= frames[i].module && !frames[i].role;
    REQUIRE(is_cut || !foreign);
}

static void name_frames(struct input *input, const struct ruby_layout *layout,
                        const struct ruby_capture *capture, uint64_t choice)
{
    struct target_reader reader = {.read = read_later, .now = absent_target_reader.now, .context = input};
    struct target_memory memory;
    target_memory_init(&memory, &reader);
    struct ruby_binary binary = {.layout = layout, .symbol_tables = {2 * sizeof(uint64_t)}};
    struct ruby_heap heap = {.memory = &memory, .binary = &binary};
    SCOPED(function_cache_deinit) struct function_cache cache = {0};
    SCOPED_FREE struct ruby_named_frame *named = memory_allocate(capture->count + 1, sizeof(*named));
    for (size_t i = 0; i < capture->count; i++) {
        const struct ruby_frame *frame = &ruby_capture_frames(capture)[i];
        const struct cached_function *function = ruby_function_of(&cache, &heap, frame);
        named[i].is_entered_from_c = frame->flags & RUBY_ENTERED_FROM_C;
        named[i].is_in_c = frame->flags & RUBY_IN_C;
        if (!function)
            continue;
        REQUIRE(strlen(function->label) < (size_t)4 * RUBY_TEXT_MAX);
        named[i].frame = cached_function_frame(function, ruby_function_line(function, frame));
        named[i].native.code = (struct code_range){ruby_function_native(function), 1};
    }
    place(named, capture->count, choice, capture->outcome == RUBY_CUT);
}

static void probe_file(const struct input *input)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(input->bytes, input->size);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, file.fd))
        return;
    struct elf_exports exports = elf_exports_of(&image);
    ruby_binary_examine(&exports, &(struct ruby_binary){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    if (size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        probe_file(&input);
    uint64_t choice = 0;
    read_input(&input, &choice, sizeof(choice), 0);
    const struct ruby_layout *layout = ruby_layout_of(choice >> 4 & 0xf, choice & 0xf);
    if (!layout)
        return 0;
    SCOPED_FREE struct reading *reading = memory_allocate(1, sizeof(*reading));
    struct ruby_watch watch = {.layout = *layout};
    memcpy(reading->watch, &watch, sizeof(watch));
    reading->thread_pointer = sizeof(choice);
    size_t noted = ruby_read(&(struct walker){reading, read_input, &input});
    REQUIRE(noted % sizeof(__u64) == 0 && noted <= offsetof(struct ruby_scratch, context));
    const struct ruby_capture *capture =
        ruby_reader_capture(&(struct sample){.interpreter = {reading->words, noted}}, &watch);
    REQUIRE(!capture == !noted);
    if (capture)
        name_frames(&input, layout, capture, choice >> 8);
    return 0;
}
