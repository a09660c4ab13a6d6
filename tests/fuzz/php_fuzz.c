/* Takes its input for the memory of a PHP process, for what the reader noted there, and for PHP's file. */
#include "lib/base/scope.h"
#include "lib/unwind/runtime/php/bpf/reader.h"
#include "lib/unwind/runtime/php/calls.h"
#include "lib/unwind/runtime/php/engine.h"
#include "tests/fuzz/support.h"

/* The input is at address 0. */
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

static bool name_calls(struct input *input, const void *noted, size_t size)
{
    struct target_reader reader = {.read = read_later, .now = absent_target_reader.now, .context = input};
    struct target_memory memory;
    target_memory_init(&memory, &reader);
    struct sample sample = {.interpreter = {noted, size}};
    struct stack_notes notes = {.count = 0};
    struct walk walk = {.memory = &memory, .sample = &sample, .notes = &notes};
    SCOPED(php_calls_deinit) struct php_calls calls = {0};
    bool is_sound = php_calls_read(&calls, &walk);
    vector_for_each (call, &calls.list)
        REQUIRE(call->flags & PHP_IS_HIDDEN || strlen(call->frame.name) < (size_t)4 * PHP_LONGEST_TEXT);
    return is_sound;
}

static void probe_file(const struct input *input)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(input->bytes, input->size);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, file.fd))
        return;
    struct elf_exports exports = elf_exports_of(&image);
    free(php_engine_probe(&exports));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    SCOPED_FREE struct reading *reading = memory_allocate(1, sizeof(*reading));
    struct php_watch watch = {.layout = {.opline_count = 68, .oplines = 72, .file = 144}};
    memcpy(reading->watch, &watch, sizeof(watch));
    read_input(&input, &reading->registers[PHP_FRAME_REGISTER], 2 * sizeof(__u64), sizeof(__u64));
    size_t noted = php_read(&(struct walker){reading, read_input, &input});
    REQUIRE(noted % sizeof(__u64) == 0 && noted <= PHP_CAPTURE_BYTES);
    REQUIRE(name_calls(&input, reading->words, noted));
    name_calls(&input, bytes, size);
    if (size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        probe_file(&input);
    return 0;
}
