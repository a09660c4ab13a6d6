/* What is written in a format is read back the same, and no change to its bytes harms the reader. */
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/export/export.h"
#include "lib/import/import.h"
#include "lib/pprof/pprof.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"
#include "tests/unit/random_profile.h"

enum {
    SEEDS = 150
};

static struct error *import_bytes(const struct sink *bytes, struct profile *profile)
{
    SCOPED_FD int fd = memfd_create("profile", 0);
    assert_int_equal(file_write_all(fd, bytes->bytes, bytes->length), 0);
    lseek(fd, 0, SEEK_SET);
    profile_init(profile);
    SCOPED(import_warnings_deinit) struct import_warnings warnings = {0};
    return import_file(fd, "input", &(struct import_options){.isolated = true}, profile, &warnings);
}

static void export_bytes(const struct profile *profile, const char *name, struct sink *bytes)
{
    const struct export_format *format;
    assert_succeeds(export_format_find(name, &format));
    sink_init_memory(bytes);
    assert_succeeds(export_write(format, profile, &(struct view){0}, &(struct drawing){0}, bytes));
}

static void check_round_trips(const char *format, enum profile_features features)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        SCOPED(profile_deinit) struct profile written, read;
        SCOPED(sink_deinit) struct sink bytes;
        random_profile(&written, seed, features);
        export_bytes(&written, format, &bytes);
        assert_succeeds(import_bytes(&bytes, &read));
        assert_same_profile(&written, &read, features);
    }
}

TEST(smol_keeps_everything)
{
    check_round_trips("smol", WITH_EVERYTHING);
}

TEST(pprof_keeps_places_labels_and_whole_values)
{
    check_round_trips("pprof", WITH_LABELS | WITH_PLACES | WITH_VALUES);
}

TEST(folded_keeps_names_kinds_and_fractions)
{
    check_round_trips("folded", WITH_FRACTIONS);
}

TEST(pprof_keeps_the_total_of_small_fractions)
{
    SCOPED(profile_deinit) struct profile written, read;
    fixture_profile_init(&written);
    for (int i = 0; i < 100; i++) {
        SCOPED_FREE char *stack = string_format("main;f%d", i);
        fixture_add(&written, "comm=a", stack, 0.25);
    }
    SCOPED(sink_deinit) struct sink bytes;
    export_bytes(&written, "pprof", &bytes);
    assert_succeeds(import_bytes(&bytes, &read));
    assert_true(profile_total(&read, 0) == 25);
}

TEST(pprof_mends_broken_utf8)
{
    SCOPED(profile_deinit) struct profile written, read;
    fixture_profile_init(&written);
    fixture_add(&written, "comm=a\xff", "f\xc3", 1);
    SCOPED(sink_deinit) struct sink bytes;
    export_bytes(&written, "pprof", &bytes);
    assert_succeeds(import_bytes(&bytes, &read));
    assert_true(string_table_find(&read.strings, "a\xef\xbf\xbd") &&
                string_table_find(&read.strings, "f\xef\xbf\xbd"));
}

TEST(a_changed_pprof_is_refused_or_drawn)
{
    size_t refused = 0;
    for (unsigned seed = 1, dice = 1; seed <= 4 * SEEDS; seed++) {
        SCOPED(profile_deinit) struct profile written, read;
        random_profile(&written, seed, WITH_EVERYTHING);
        SCOPED(sink_deinit) struct sink bytes;
        sink_init_memory(&bytes);
        pprof_encode(&written, &bytes);
        size_t at = (size_t)rand_r(&dice) % bytes.length;
        bytes.bytes[at] = (char)rand_r(&dice);
        struct error *error = import_bytes(&bytes, &read);
        refused += error != NULL;
        if (!error)
            free(fixture_export(&read, "folded", ""));
        error_destroy(error);
    }
    assert_in_range(refused, SEEDS / 2, 4 * SEEDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(smol_keeps_everything),
        cmocka_unit_test(pprof_keeps_places_labels_and_whole_values),
        cmocka_unit_test(folded_keeps_names_kinds_and_fractions),
        cmocka_unit_test(pprof_keeps_the_total_of_small_fractions),
        cmocka_unit_test(pprof_mends_broken_utf8),
        cmocka_unit_test(a_changed_pprof_is_refused_or_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
