/* The backlog, with limits that are small enough to reach. */
#include "daemon/pipeline/backlog.h"

#include "daemon/pipeline/spool.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"

#define WINDOW (10 * SECOND)
#define START (INT64_C(1798156800) * SECOND)

enum {
    SAMPLES = 7, /* In each window. */
};

struct run {
    struct recent recent;
    struct backlog backlog;
};

static char folder[64], spool[96];

static int make_folder(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/smolder-backlog-XXXXXX");
    return !mkdtemp(folder) || snprintf(spool, sizeof(spool), "%s/spool", folder) < 0;
}

/* It fails unless the spool is gone. */
static int remove_folder(void **state)
{
    (void)state;
    return rmdir(folder);
}

static void run_init(struct run *run)
{
    *run = (struct run){.backlog = {.recent = &run->recent, .spool = spool, .limits = {SIZE_MAX, 4}}};
}

static void run_deinit(struct run *run)
{
    backlog_deinit(&run->backlog);
    recent_deinit(&run->recent);
}

static const struct profile *add_window(struct run *run, int number)
{
    struct profile *window = memory_allocate(1, sizeof(*window));
    fixture_profile_init(window);
    fixture_add(window, "comm=a", "main;work", SAMPLES);
    window->quality[QUALITY_SAMPLES] = SAMPLES;
    profile_add_span(window, (struct span){START + number * WINDOW, START + (number + 1) * WINDOW});
    recent_add(&run->recent, &(struct slice){0}, window);
    return backlog_add_open_window(&run->backlog);
}

static void save_all(struct run *run)
{
    while (run->recent.unsaved.count) {
        struct unsaved_window taken = backlog_take_oldest(&run->backlog, (struct history_mark){0});
        unsaved_window_deinit(&taken);
    }
}

TEST(test_a_long_outage_is_bounded_and_every_sample_is_kept_or_lost_in_its_own_time)
{
    SCOPED(run_deinit) struct run first;
    SCOPED(run_deinit) struct run second;
    run_init(&first);
    run_init(&second);
    uint64_t reported = 0;
    for (int number = 0; number < 100; number++) {
        SCOPED(unsaved_window_deinit)
        struct unsaved_window packed = unsaved_window_pack(add_window(&first, number));
        first.backlog.limits.bytes = 7 * (packed.size + BACKLOG_FILE_OVERHEAD) / 2;
        reported += backlog_trim(&first.backlog, "no room").samples;
        assert_succeeds(backlog_spool(&first.backlog));
    }
    assert_int_equal(reported, 97 * SAMPLES);

    assert_succeeds(backlog_restore(&second.backlog, 0));
    assert_int_equal(second.recent.unsaved.count, 4 + 3);
    int64_t end = START;
    uint64_t kept = 0;
    vector_for_each (packed, &second.recent.unsaved) {
        SCOPED(profile_deinit) struct profile scratch;
        profile_init(&scratch);
        const struct profile *window = unsaved_window_unpack(packed, &scratch);
        struct span span = profile_extent(window);
        assert_int_equal(span.start, end);
        assert_int_equal(window->quality[QUALITY_SAMPLES] + window->quality[QUALITY_LOST],
                         (span.end - span.start) / WINDOW * SAMPLES);
        kept += (uint64_t)profile_total(window, 0);
        end = span.end;
    }
    assert_int_equal(end, START + 100 * WINDOW);
    assert_int_equal(kept, 3 * SAMPLES);
    save_all(&second);
}

TEST(test_restoring_skips_a_window_that_was_saved_and_reports_a_damaged_one)
{
    SCOPED(run_deinit) struct run first;
    SCOPED(run_deinit) struct run second;
    run_init(&first);
    run_init(&second);
    for (int number = 0; number < 3; number++)
        add_window(&first, number);
    assert_succeeds(backlog_spool(&first.backlog));
    SCOPED_FREE char *middle = string_format("%s/0000000002.smol", spool);
    assert_int_equal(truncate(middle, 3), 0);

    assert_fails_with(backlog_restore(&second.backlog, START + WINDOW), "an unsaved window is lost");
    assert_int_equal(second.recent.unsaved.count, 1);
    assert_int_equal(second.recent.unsaved.items[0].span.start, START + 2 * WINDOW);
    save_all(&second);
}

static double read_total(struct run *run, struct span range)
{
    struct smol_selection selection = {.range = range};
    SCOPED(unsaved_list_deinit) struct unsaved_list copies = {0};
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    recent_copy(&run->recent, &selection, &copies);
    vector_for_each (copy, &copies)
        assert_succeeds(unsaved_window_read(copy, &selection, &profile));
    return profile_total(&profile, 0);
}

TEST(test_queries_see_packed_windows_beside_fresh_ones)
{
    SCOPED(run_deinit) struct run run;
    run_init(&run);
    for (int number = 0; number < 3; number++)
        add_window(&run, number);
    assert_int_equal(backlog_trim(&run.backlog, "no room").windows, 0);
    assert_null(run.recent.unsaved.items[2].profile);
    add_window(&run, 3);
    assert_int_equal(read_total(&run, (struct span){0}), 4 * SAMPLES);
    assert_int_equal(read_total(&run, (struct span){START + 2 * WINDOW + 1, 0}), 2 * SAMPLES);
}

TEST(test_a_file_that_lacks_only_its_end_is_restored_as_it_is)
{
    SCOPED(run_deinit) struct run first;
    SCOPED(run_deinit) struct run second;
    run_init(&first);
    run_init(&second);
    add_window(&first, 0);
    assert_succeeds(backlog_spool(&first.backlog));
    size_t size = first.recent.unsaved.items[0].size - 1;
    SCOPED_FREE char *path = string_format("%s/0000000001.smol", spool);
    assert_int_equal(truncate(path, (off_t)size), 0);

    assert_succeeds(backlog_restore(&second.backlog, 0));
    assert_int_equal(second.recent.unsaved.items[0].size, size);
    assert_int_equal(read_total(&second, (struct span){0}), SAMPLES);
    save_all(&second);
}

TEST(test_a_link_in_the_place_of_the_spool_is_not_followed)
{
    SCOPED(run_deinit) struct run run;
    run_init(&run);
    add_window(&run, 0);
    assert_int_equal(symlink(".", spool), 0);
    assert_fails_with(backlog_spool(&run.backlog), "cannot keep unsaved windows");
    assert_int_equal(unlink(spool), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_long_outage_is_bounded_and_every_sample_is_kept_or_lost_in_its_own_time),
        cmocka_unit_test(test_restoring_skips_a_window_that_was_saved_and_reports_a_damaged_one),
        cmocka_unit_test(test_queries_see_packed_windows_beside_fresh_ones),
        cmocka_unit_test(test_a_file_that_lacks_only_its_end_is_restored_as_it_is),
        cmocka_unit_test(test_a_link_in_the_place_of_the_spool_is_not_followed),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
