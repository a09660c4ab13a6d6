#include "daemon/incidents/incident_files.h"
#include "daemon/incidents/incident_trigger.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "tests/unit/output_fixture.h"
#include "tests/unit/symbol_fixture.h"

#define START (INT64_C(1798168320) * SECOND)

/* Feeds one 10 s window of four CPUs for each letter: calm, Busy, Softirq on one, or spread thin. */
static void assert_incidents(const char *windows, const char *expected)
{
    struct incident_settings settings = default_incident_settings;
    settings.gap = 60 * SECOND;
    struct incident_trigger trigger = {0};
    char fired[32] = "";
    for (int i = 0; windows[i]; i++) {
        SCOPED(profile_deinit) struct profile window;
        fixture_profile_init(&window);
        profile_add_span(&window, (struct span){START + 10 * SECOND * i, START + 10 * SECOND * (i + 1)});
        fixture_add(&window, windows[i] == 'B' ? "context=user" : "context=idle", "work", 38e6);
        fixture_add(&window, "context=softirq,cpu=1", "work",
                    windows[i] == 'S'   ? 6e6
                    : windows[i] == 't' ? 4e6
                                        : 0);
        fixture_add(&window, "context=softirq,cpu=2", "work", windows[i] == 't' ? 4e6 : 0);
        struct incident incident;
        fired[i] = incident_trigger_update(&trigger, &settings, &window, 4, &incident) ? '!' : '.';
        if (fired[i] == '!')
            assert_contains(incident.reason, windows[i] == 'S' ? "CPU 1 spent 60%" : "95% busy");
    }
    assert_string_equal(fired, expected);
}

TEST(only_load_that_lasts_is_an_incident)
{
    assert_incidents("cBcScttt", "........");
    assert_incidents("cBBc", "..!.");
    assert_incidents("cSSc", "..!.");
}

TEST(one_stretch_of_load_is_one_incident_and_the_rate_is_limited)
{
    assert_incidents("BBBBBBBBBBBB", ".!..........");
    assert_incidents("BBcBBcccBB", ".!.......!");
    assert_incidents("BBcSSSSSSS", ".!.....!..");
}

TEST(time_that_the_host_took_away_does_not_hide_a_busy_guest)
{
    SCOPED(profile_deinit) struct profile window;
    fixture_profile_init(&window);
    profile_add_span(&window, (struct span){START, START + 30 * SECOND});
    fixture_add(&window, "context=softirq,cpu=1", "work", 8e6);
    fixture_add(&window, "context=idle,cpu=1", "idle", 2e6);
    struct incident_trigger trigger = {0};
    struct incident incident;
    assert_false(incident_trigger_update(&trigger, &default_incident_settings, &window, 2, &incident));
    profile_set_attribute(&window, ATTRIBUTE_TARGET, "the whole system");
    assert_true(incident_trigger_update(&trigger, &default_incident_settings, &window, 2, &incident));
    assert_contains(incident.reason, "CPU 1 spent 80%");
}

/* Feeds 30 s of one CPU, in which 3 s of busy samples were kept and @missed seconds were lost. */
static bool fires_after_loss(struct incident_trigger *trigger, int64_t start, uint64_t missed)
{
    SCOPED(profile_deinit) struct profile window;
    fixture_profile_init(&window);
    profile_set_attribute(&window, ATTRIBUTE_TARGET, "the whole system");
    profile_add_span(&window, (struct span){start, start + 30 * SECOND});
    fixture_add(&window, "context=user", "work", 3e6);
    window.quality[QUALITY_SAMPLES] = 297;
    window.quality[QUALITY_LOST] = 99 * missed;
    window.audit = (struct cpu_audit){3 * SECOND, missed * SECOND};
    struct incident incident;
    return incident_trigger_update(trigger, &default_incident_settings, &window, 1, &incident);
}

TEST(the_end_of_a_stall_is_no_incident)
{
    assert_false(fires_after_loss(&(struct incident_trigger){0}, START, 2));
    assert_false(fires_after_loss(&(struct incident_trigger){0}, START, 10));
    assert_false(fires_after_loss(&(struct incident_trigger){0}, START, 27));
}

TEST(load_that_keeps_losing_samples_is_judged_by_the_kernels_count)
{
    struct incident_trigger busy = {0}, calm = {0};
    for (int64_t i = 0; i < 2; i++) {
        assert_int_equal(fires_after_loss(&busy, START + 30 * SECOND * i, 27), i == 1);
        assert_false(fires_after_loss(&calm, START + 30 * SECOND * i, 10));
    }
}

TEST(the_oldest_go_when_they_outgrow_their_cap)
{
    SCOPED(sink_deinit) struct sink content;
    sink_init_memory(&content);
    sink_printf(&content, "summary\n%92s", "");
    for (int i = 0; i < 3; i++) {
        assert_succeeds(incident_write(".", incident_name(START + i * SECOND).text, ".txt", &content));
        assert_succeeds(incident_write(".", incident_name(START + i * SECOND).text, ".smol", &content));
    }
    incident_trim(".", 450);
    SCOPED(incident_list_deinit) struct incident_list list;
    incident_list_init(&list, ".");
    assert_int_equal(list.count, 2);
    assert_string_equal(list.items[0].name.text, "20261225T031201Z");
    assert_string_equal(list.items[0].summary, "summary");
    assert_null(incident_path(".", "20261225T031201Z/../x", ".txt"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_load_that_lasts_is_an_incident),
        cmocka_unit_test(one_stretch_of_load_is_one_incident_and_the_rate_is_limited),
        cmocka_unit_test(time_that_the_host_took_away_does_not_hide_a_busy_guest),
        cmocka_unit_test(the_end_of_a_stall_is_no_incident),
        cmocka_unit_test(load_that_keeps_losing_samples_is_judged_by_the_kernels_count),
        SYMBOL_TEST(the_oldest_go_when_they_outgrow_their_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
