#include "cli/io/output.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"

static int enter_scratch_folder(void **state)
{
    char *folder = *state = string_copy("/tmp/smolder-output-XXXXXX");
    return mkdtemp(folder) && chdir(folder) == 0 ? setenv("TMPDIR", folder, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_scratch_folder(void **state)
{
    SCOPED_FREE char *folder = *state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Takes record's part. @path and @format may be NULL. */
static struct error *record(const char *function, const char *path, const char *format)
{
    SCOPED(output_options_deinit) struct output_options options = {.format = format};
    if (path)
        vector_push(&options.paths, path);
    SCOPED(output_plan_deinit) struct output_plan plan = {0};
    TRY(output_plan_prepare(&plan, &options, OUTPUT_DEFAULT_FILES));
    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    fixture_add(&profile, "", function, 1);
    return output_plan_write(&plan, &profile, &(struct view){0});
}

static void assert_file_has(const char *path, const char *part)
{
    SCOPED_FREE char *text = file_read_all(path, 1 << 20, NULL);
    assert_non_null(text);
    assert_contains(text, part);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

TEST(the_previous_default_files_are_kept)
{
    assert_succeeds(record("first", NULL, NULL));
    assert_succeeds(record("second", NULL, NULL));
    assert_succeeds(record("third", NULL, NULL));
    assert_file_has("flamegraph.svg", "third (1 ");
    assert_file_has("flamegraph.svg.old", "second (1 ");
}

TEST(the_extension_picks_the_format_and_the_flag_fills_in)
{
    assert_succeeds(record("main", "a.folded", "json"));
    assert_file_has("a.folded", "main 1\n");
    assert_succeeds(record("main", "a.out", "json"));
    assert_file_has("a.out", "\"functions\"");
    assert_succeeds(record("main", "a.txt", "tree"));
    assert_file_has("a.txt", "total     self");
}

TEST(bad_paths_are_refused_and_leave_nothing)
{
    assert_int_equal(mkdir("folder.svg", 0700), 0);
    assert_fails_with(record("main", "missing/a.svg", NULL), "No such file");
    assert_fails_with(record("main", "folder.svg", NULL), "Is a directory");
    assert_fails_with(record("main", "a.png", NULL), "cannot tell the format");
    assert_fails_with(record("main", "a.svg", "png"), "unknown output format");
    assert_fails_with(record("main", "/dev/fd/999", NULL), "Bad file descriptor");
    assert_int_equal(count_files("*") + count_files(".smolder*"), 1);
}

TEST(links_modes_and_fifos_survive)
{
    struct stat status;
    assert_int_equal(symlink("real", "link.folded"), 0);
    assert_succeeds(record("first", "link.folded", NULL));
    assert_int_equal(chmod("real", 0640), 0);
    assert_succeeds(record("second", "link.folded", NULL));
    assert_file_has("real", "second 1\n");
    assert_true(stat("real", &status) == 0 && (status.st_mode & 0777) == 0640);

    assert_int_equal(mkfifo("pipe.folded", 0600), 0);
    SCOPED_FD int reader = open("pipe.folded", O_RDONLY | O_NONBLOCK);
    assert_succeeds(record("piped", "pipe.folded", NULL));
    char text[16] = "";
    assert_int_equal(read(reader, text, sizeof(text) - 1), strlen("piped 1\n"));
}

TEST(a_failed_write_keeps_the_old_file_and_rescues_the_profile)
{
    assert_succeeds(record("first", "a.svg", NULL));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max});
    struct error *error = record("second", "a.svg", NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_contains(error ? error->remedy : "", "The profile was saved as /tmp/smolder-output-");
    assert_fails_with(error, "cannot write a.svg");
    assert_file_has("a.svg", "first (1 ");
    assert_int_equal(count_files("smolder-*"), 1);
    assert_int_equal(count_files(".smolder*"), 0);
}

#define IN_SCRATCH_FOLDER(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, remove_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_previous_default_files_are_kept),
        IN_SCRATCH_FOLDER(the_extension_picks_the_format_and_the_flag_fills_in),
        IN_SCRATCH_FOLDER(bad_paths_are_refused_and_leave_nothing),
        IN_SCRATCH_FOLDER(links_modes_and_fifos_survive),
        IN_SCRATCH_FOLDER(a_failed_write_keeps_the_old_file_and_rescues_the_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
