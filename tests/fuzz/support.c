#include "tests/fuzz/support.h"

#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/explain/causes.h"
#include "lib/explain/difference.h"
#include "lib/explain/report_build.h"
#include "lib/export/export.h"
#include "lib/store/condense.h"
#include "lib/store/smol.h"

enum {
    CONDENSED_NODES = 4
};

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzz_succeeded(struct error *error)
{
    bool succeeded = !error;
    error_destroy(error);
    return succeeded;
}

void fuzz_set_time_zone(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

struct fuzz_file fuzz_file_create(const void *bytes, size_t size)
{
    struct fuzz_file file = {.fd = memfd_create("input", MFD_CLOEXEC)};
    REQUIRE(file.fd >= 0 && file_write_all(file.fd, bytes, size) == 0);
    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    return file;
}

void fuzz_file_deinit(struct fuzz_file *file)
{
    scope_close(&file->fd);
}

void fuzz_import(const struct fuzz_file *file, const struct import_options *options, size_t choice)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    SCOPED(import_warnings_deinit) struct import_warnings warnings = {0};
    lseek(file->fd, 0, SEEK_SET);
    if (fuzz_succeeded(import_file(file->fd, "input", options, &profile, &warnings)))
        fuzz_use_profile(&profile, choice);
}

static void write_out(const struct profile *profile, const struct view *view, const struct drawing *drawing,
                      size_t choice)
{
    size_t count = 1;
    while (export_formats[count].name)
        count++;
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    error_destroy(export_write(&export_formats[choice % count], profile, view, drawing, &sink));
}

static void store_and_read_back(const struct profile *profile)
{
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    smol_write(profile, &sink);
    SCOPED(profile_deinit) struct profile read;
    profile_init(&read);
    REQUIRE(fuzz_succeeded(smol_read(sink.bytes, sink.length, "stored again", NULL, &read)));
    REQUIRE(read.notes.count <= profile->notes.count);
}

static void condense(const struct profile *profile)
{
    SCOPED(profile_deinit) struct profile condensed;
    profile_init(&condensed);
    profile_condense(profile, CONDENSED_NODES, &condensed);
    store_and_read_back(&condensed);
}

static void compare_with_itself(const struct profile *profile, size_t choice)
{
    const struct profile sides[SIDES] = {*profile, *profile};
    const struct view view = {0};
    SCOPED(report_deinit) struct report report = {0};
    if (!fuzz_succeeded(report_build(&report, &(struct comparison){{sides, sides + 1}, .view = &view})))
        return;
    causes_from_findings(&report, CAUSE_CPU);
    SCOPED(sink_deinit) struct sink sink;
    sink_init_memory(&sink);
    report_write_text(&report, &sink);
    report_write_json(&report, &sink);
    SCOPED(profile_deinit) struct profile diff;
    if (fuzz_succeeded(difference_init(&diff, sides, &view, &report)))
        write_out(&diff, &view, &(struct drawing){0}, choice);
}

void fuzz_use_profile(const struct profile *profile, size_t choice)
{
    /* Primes, so that these vary apart from the caller's own choices and from the format. */
    switch (choice % 7) {
    case 0:
        store_and_read_back(profile);
        break;
    case 1:
        condense(profile);
        break;
    case 2:
        compare_with_itself(profile, choice);
        break;
    default:
        write_out(profile, &(struct view){.lines = choice % 3 == 0, .no_inline = choice % 5 == 0},
                  &(struct drawing){.reverse = choice % 3 == 1, .flamechart = choice % 5 == 1}, choice);
    }
}
