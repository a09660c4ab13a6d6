/* Takes its input for a Go binary, and asks its function table and its code all that the Go walker does. */
#include "lib/base/scope.h"
#include "lib/unwind/runtime/go/call_index.h"
#include "tests/fuzz/support.h"

enum {
    MAX_FUNCTIONS = 8,
    MAX_FRAMES = 4
};

static void describe(const struct go_table *table, uint64_t address)
{
    SCOPED(arena_deinit) struct arena strings = {0};
    struct go_source_frame frames[MAX_FRAMES];
    size_t count = go_table_describe(table, address, frames, MAX_FRAMES, &strings);
    REQUIRE(count <= MAX_FRAMES);
    for (size_t i = 0; i < count; i++)
        REQUIRE(*frames[i].name && (!frames[i].file || strlen(frames[i].file) < GO_NAME_MAX));
    struct go_facts facts = go_code_facts(table, address);
    REQUIRE(facts.depth >= 0 && facts.start <= address);
}

static void scan_code(const struct go_table *table, const struct go_function *function)
{
    struct code_scan scan;
    SCOPED_FREE void *bytes = go_code_read(table->image, function->start, function->end, &scan);
    arch_go_tail_jump(&scan);
    arch_go_plt_slot(&scan);
    arch_go_saved_goroutine(&scan);
    arch_go_makes_two_records(&scan);
    for (uint64_t variable; arch_go_next_load(&scan, &variable);)
        REQUIRE(scan.offset < scan.size);
    go_code_find_call(table, function->start, table->text);
    go_code_closure_parent(table, function->start);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, size);
    SCOPED(elf_image_deinit) struct elf_image image;
    if (!elf_image_init(&image, file.fd))
        return 0;
    struct go_table table;
    go_table_init(&table, &image);
    struct stacked_call stack[MAX_FUNCTIONS];
    size_t count = 0;
    for (struct go_function function; count < MAX_FUNCTIONS && go_table_function_at(&table, count, &function);
         count++) {
        describe(&table, function.start);
        describe(&table, function.end - 1);
        scan_code(&table, &function);
        stack[count] = (struct stacked_call){function.end, function.start, 16 * count, count % 2};
    }
    SCOPED(call_index_deinit) struct call_index index = {.table = &table};
    if (call_index_build(&index))
        for (size_t i = 0; i + 1 < count; i++)
            call_index_find_rival(&index, stack, count, i);
    return 0;
}
