/* Takes its input for each source of names that is not ELF: a perf map, a jitdump, kallsyms, and so on. */
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/process/cgroup.h"
#include "lib/unwind/runtime/hotspot/stream.h"
#include "lib/unwind/runtime/perf_map/jit_file.h"
#include "symbolize/kallsyms.h"
#include "tests/fuzz/support.h"

enum {
    MAX_LOOKUPS = 64
};

static void follow_jit_file(struct jit_file *jit, int fd)
{
    jit_file_update(jit, &(struct held_file){.fd = fd});
    for (size_t i = 0; i < jit->index.entries.count && i < MAX_LOOKUPS; i++) {
        const struct jit_entry *entry = &jit->index.entries.items[i];
        const char *name = jit_index_find(&jit->index, entry->start + entry->size - 1, entry->latest);
        REQUIRE(!name || strlen(name) <= jit->index.names.size);
    }
}

/* The file grows by its second half, and is then rewritten as that alone. */
static void read_jit_file(const uint8_t *bytes, size_t size, bool is_dump)
{
    size_t half = size / 2;
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, half);
    SCOPED(fuzz_file_deinit) struct fuzz_file rewritten = fuzz_file_create(bytes + half, size - half);
    struct jit_file jit = {.is_dump = is_dump};
    follow_jit_file(&jit, file.fd);
    file_write_all(file.fd, bytes + half, size - half);
    follow_jit_file(&jit, file.fd);
    follow_jit_file(&jit, rewritten.fd);
    jit_index_deinit(&jit.index);
}

static void read_kallsyms(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, size);
    SCOPED(kallsyms_deinit) struct kallsyms kallsyms;
    kallsyms_init(&kallsyms, file.path);
    kallsyms_refresh(&kallsyms);
    for (size_t i = 0; i < kallsyms.entries.count && i < MAX_LOOKUPS; i++) {
        struct kernel_place place;
        uint64_t address = kallsyms.entries.items[i].start + i % 2;
        if (kallsyms_find(&kallsyms, address, &place))
            REQUIRE(place.start <= address && strlen(place.name) <= size && place.module);
    }
}

static void read_line_table(struct cursor stream, unsigned jdk)
{
    REQUIRE(stream_line_table_size(stream, jdk) <= stream.left);
    stream_find_line(stream, jdk, (uint32_t)stream.left);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_jit_file(bytes, size, false);
    read_jit_file(bytes, size, true);
    read_kallsyms(bytes, size);
    read_line_table(cursor_over(bytes, size), 17);
    read_line_table(cursor_over(bytes, size), 21);
    SCOPED_FREE char *path = memory_copy(bytes, size);
    SCOPED(cgroup_deinit) struct cgroup cgroup;
    cgroup_init(&cgroup, path);
    return 0;
}
