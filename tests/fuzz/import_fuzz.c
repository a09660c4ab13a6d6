/* Reads its input in whichever format it seems to have, and then in one that its length picks. */
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/import/import.h"
#include "lib/profile/view.h"
#include "render/render.h"

static const char *const formats[] = {
    "folded", "perf", "dtrace", "stap",        "bpftrace", "pmc",    "ljp",      "jstack",        "gdb",
    "go",     "smol", "pprof",  "instruments", "vtune",    "vsprof", "jemalloc", "folded-single",
};

static void import(int fd, const struct import_options *options)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    SCOPED(import_warnings_deinit) struct import_warnings warnings = {0};
    SCOPED(view_result_deinit) struct view_result shown = {0};
    lseek(fd, 0, SEEK_SET);
    struct error *error = import_file(fd, "input", options, &profile, &warnings);
    if (!error)
        error = view_display(&(struct view){0}, &profile, &shown);
    if (!error) {
        SCOPED(sink_deinit) struct sink sink;
        sink_init_memory(&sink);
        render_folded(&shown.profile, &(struct drawing){0}, &sink);
    }
    error_destroy(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = memfd_create("input", MFD_CLOEXEC);
    file_write_all(fd, bytes, size);
    struct import_options options = {
        .isolated = true,
        .collapsing = size & 1,
        .keep_order = size & 2,
        .tid = size & 4,
        .addresses = size & 8,
        .shorten_packages = size & 8,
    };
    import(fd, &options);
    options.format = formats[size % ARRAY_LENGTH(formats)];
    import(fd, &options);
    return 0;
}
