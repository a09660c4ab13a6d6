#include "lib/collect/audit.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/profile/quality.h"
#include "lib/source/perf/throttle.h"
#include "tests/unit/check.h"

#define PERIOD (10 * MILLISECOND)

/* One window, in periods. */
struct stretch {
    int running, sampled, kept, used;
    int lost, throttled, overflows, exits, gaps;
    enum meter_precision precision;
};

struct outcome {
    uint64_t lost, throttled, missed;
    char cause[128];
};

struct recording {
    struct audit audit;
    struct audit_evidence evidence;
};

static struct recording recording_of(size_t cpus, size_t threads)
{
    struct recording recording = {
        {.period = PERIOD},
        {.period = PERIOD, .cpus = cpus, .threads = threads, .is_shared = !threads, .sees_kernel = true}};
    /* So that the allowance for the first, unfinished periods is used up. */
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    recording.evidence.events.running = (threads ? 1 : cpus) * PERIOD;
    audit_settle(&recording.audit, &recording.evidence, &profile);
    return recording;
}

static struct outcome pass(struct recording *recording, struct stretch stretch)
{
    struct audit_evidence *evidence = &recording->evidence;
    struct perf_totals *events = &evidence->events;
    events->running += stretch.running * PERIOD;
    events->sampled += stretch.sampled * PERIOD;
    events->lost += stretch.lost;
    events->throttled += stretch.throttled;
    events->overflows += stretch.overflows;
    events->exits += stretch.exits;
    events->gaps += stretch.gaps;
    evidence->kept += stretch.kept * PERIOD;
    evidence->meter = (struct meter_reading){stretch.used * PERIOD, stretch.precision};

    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    audit_settle(&recording->audit, evidence, &profile);
    audit_close_window(&recording->audit, &profile);
    struct outcome outcome = {profile.quality[QUALITY_LOST], profile.quality[QUALITY_THROTTLED],
                              (uint64_t)round((double)profile.audit.missed / PERIOD), ""};
    assert_true(profile.notes.count <= 1);
    vector_for_each (note, &profile.notes)
        snprintf(outcome.cause, sizeof(outcome.cause), "%s", profile_string(&profile, note->cause));
    return outcome;
}

TEST(a_loss_is_booked_when_it_happens_and_not_again_when_it_is_announced)
{
    struct recording recording = recording_of(2, 1);
    struct outcome stall =
        pass(&recording, (struct stretch){1000, 64, 64, 1000, .overflows = 1, .precision = METER_EXACT});
    assert_int_equal(stall.lost, 936);
    assert_int_equal(stall.missed, 936);
    assert_contains(stall.cause, "ring filled up");
    struct outcome later =
        pass(&recording, (struct stretch){100, 100, 100, 100, .lost = 936, .precision = METER_EXACT});
    assert_int_equal(later.lost + later.missed, 0);
}

TEST(idle_cpus_neither_hide_a_loss_nor_add_to_it)
{
    struct recording recording = recording_of(64, 0);
    struct outcome outcome =
        pass(&recording, (struct stretch){64000, 60000, 64, 1000, .lost = 4000, .precision = METER_CLOSE});
    assert_int_equal(outcome.lost, 936);
}

TEST(chance_is_no_loss)
{
    struct recording recording = recording_of(64, 0);
    struct outcome calm = pass(&recording, (struct stretch){64000, 64000, 14, 25, .precision = METER_CLOSE});
    assert_int_equal(calm.missed, 0);
    /* Idle CPUs woke late. */
    calm = pass(&recording, (struct stretch){64000, 63900, 14, 25, .precision = METER_CLOSE});
    assert_int_equal(calm.missed, 0);
    /* Softirqs on idle CPUs are busy time, in samples that seem idle until they are named. */
    calm = pass(&recording, (struct stretch){64000, 64000, 0, 1000, .precision = METER_CLOSE});
    assert_int_equal(calm.missed, 0);
}

TEST(unfinished_periods_do_not_add_up)
{
    struct recording recording = recording_of(2, 4);
    uint64_t missed = 0;
    for (int i = 0; i < 100; i++) {
        int sampled = i % 2 ? 103 : 97;
        struct outcome outcome = pass(&recording, (struct stretch){100, sampled, sampled, .used = 100});
        assert_string_equal(outcome.cause, "");
        missed += outcome.missed;
    }
    assert_int_equal(missed, 3);
}

TEST(time_that_a_hypervisor_took_is_not_the_target_s)
{
    struct recording recording = recording_of(2, 1);
    assert_int_equal(pass(&recording, (struct stretch){1000, 700, 700, 700, .precision = METER_EXACT}).missed,
                     0);
}

TEST(brief_threads_are_blamed_only_if_there_were_any)
{
    struct recording recording = recording_of(2, 1);
    struct outcome outcome =
        pass(&recording, (struct stretch){100, 4, 4, 100, .exits = 900, .precision = METER_CLOSE});
    assert_int_equal(outcome.missed, 96);
    assert_int_equal(outcome.lost, 0);
    assert_contains(outcome.cause, "too briefly");

    recording = recording_of(2, 1);
    outcome = pass(&recording, (struct stretch){100, 4, 4, 100, .precision = METER_EXACT});
    assert_int_equal(outcome.missed, 96);
    assert_contains(outcome.cause, "not known");
}

TEST(events_that_have_died_are_found_out)
{
    struct recording recording = recording_of(2, 0);
    struct outcome outcome = pass(&recording, (struct stretch){.used = 500, .precision = METER_EXACT});
    assert_int_equal(outcome.missed, 500);
    assert_contains(outcome.cause, "not known");
    outcome = pass(&recording, (struct stretch){400, 400, 400, 500, .gaps = 1, .precision = METER_EXACT});
    assert_int_equal(outcome.lost, 100);
    assert_contains(outcome.cause, "no event was watching");
}

TEST(so_are_those_on_a_whole_host_which_is_counted_by_ticks)
{
    struct recording recording = recording_of(2, 0);
    recording.evidence.watches_all = true;
    assert_int_equal(pass(&recording, (struct stretch){2000, 2000, 0, 500, .precision = METER_CLOSE}).missed,
                     0);
    assert_int_equal(pass(&recording, (struct stretch){.used = 500, .precision = METER_CLOSE}).missed, 500);
}

TEST(samples_that_a_swamped_loader_skipped_are_lost_for_that_reason)
{
    struct recording recording = recording_of(2, 0);
    recording.evidence.events.skipped = 300;
    struct outcome outcome = pass(&recording, (struct stretch){400, 100, 100, 400, .precision = METER_EXACT});
    assert_int_equal(outcome.lost, 300);
    assert_contains(outcome.cause, "could be walked");
}

TEST(without_a_meter_the_target_gets_its_share_of_a_loss)
{
    struct recording recording = recording_of(2, 0);
    assert_int_equal(pass(&recording, (struct stretch){2000, 1000, 250, .lost = 1000}).lost, 250);
}

TEST(throttling_takes_what_it_explains)
{
    struct recording recording = recording_of(2, 1);
    struct outcome outcome =
        pass(&recording, (struct stretch){1000, 250, 250, 1000, .throttled = 760, .precision = METER_EXACT});
    assert_int_equal(outcome.throttled, 750);
    assert_int_equal(outcome.lost, 0);
}

/* Ten samples a tenth of a millisecond apart, and then none for the rest of each tick. */
TEST(a_pause_counts_for_the_samples_that_would_have_fitted)
{
    struct throttle throttle = {0};
    const int64_t tick = 4 * MILLISECOND, pace = 100 * MICROSECOND;
    uint64_t held_back = 0;
    for (int64_t start = SECOND; start <= SECOND + 100 * tick; start += tick)
        for (int i = 0; i < 10; i++) {
            if (i == 9)
                throttle_begin(&throttle);
            held_back += throttle_pass_sample(&throttle, start + i * pace, 0, tick);
        }
    assert_int_equal(held_back, 100 * 30);
    /* The target slept. */
    assert_int_equal(throttle_pass_sample(&throttle, 60 * SECOND, 0, tick), 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_is_booked_when_it_happens_and_not_again_when_it_is_announced),
        cmocka_unit_test(idle_cpus_neither_hide_a_loss_nor_add_to_it),
        cmocka_unit_test(chance_is_no_loss),
        cmocka_unit_test(unfinished_periods_do_not_add_up),
        cmocka_unit_test(time_that_a_hypervisor_took_is_not_the_target_s),
        cmocka_unit_test(brief_threads_are_blamed_only_if_there_were_any),
        cmocka_unit_test(events_that_have_died_are_found_out),
        cmocka_unit_test(so_are_those_on_a_whole_host_which_is_counted_by_ticks),
        cmocka_unit_test(samples_that_a_swamped_loader_skipped_are_lost_for_that_reason),
        cmocka_unit_test(without_a_meter_the_target_gets_its_share_of_a_loss),
        cmocka_unit_test(throttling_takes_what_it_explains),
        cmocka_unit_test(a_pause_counts_for_the_samples_that_would_have_fitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
