#include "lib/base/clock.h"
#include "lib/source/bpf/ring_plan.h"
#include "tests/unit/check.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    RATE = 99,
};

static size_t pass_second(struct ring_plan *plan, int64_t *now, size_t cpus, size_t record_size)
{
    for (size_t i = 0; i < cpus * RATE; i++)
        ring_plan_count(plan, record_size);
    return ring_plan_review(plan, 0, *now += SECOND);
}

TEST(every_count_of_cpus_keeps_to_its_budget)
{
    for (size_t cpus = 1; cpus <= 1024; cpus++) {
        struct ring_plan plan = ring_plan_start(cpus, RATE, 0);
        assert_in_range(plan.ring_size + plan.spill_size, cpus * 256 * KIB, cpus * 384 * KIB);
    }
}

TEST(a_large_ring_comes_with_deep_stacks_and_goes_after_them)
{
    int64_t now = SECOND;
    struct ring_plan plan = ring_plan_start(2, RATE, now);
    assert_int_equal(pass_second(&plan, &now, 2, 8UL * KIB), 0);
    plan.large_size = pass_second(&plan, &now, 2, 64UL * KIB);
    assert_int_equal(plan.large_size, 8 * MIB);
    assert_int_equal(ring_plan_stack_limit(&plan), MIB);
    for (int second = 0; second < 400; second++)
        assert_int_equal(pass_second(&plan, &now, 2, 64UL * KIB), 8 * MIB);
    for (int second = 0; second < 300; second++)
        assert_int_equal(pass_second(&plan, &now, 2, KIB), 8 * MIB);
    assert_int_equal(pass_second(&plan, &now, 2, KIB), 0);
}

TEST(a_refused_ring_is_asked_for_once_a_minute)
{
    int64_t now = SECOND;
    struct ring_plan plan = ring_plan_start(2, RATE, now);
    int requests = 0;
    for (int second = 0; second < 100; second++)
        requests += pass_second(&plan, &now, 2, 64UL * KIB) != 0;
    assert_int_equal(requests, 2);
}

TEST(a_high_rate_leaves_time_for_the_target)
{
    struct ring_plan plan = ring_plan_start(2, 10000, 0);
    assert_int_equal(ring_plan_stack_limit(&plan), 100000);
    assert_int_equal(ring_plan_review(&plan, 900UL * KIB, SECOND), 0);
}

TEST(a_wide_host_keeps_room_for_a_stall_of_a_second)
{
    enum {
        CPUS = 256,
        PYTHON_RECORD = 3500
    };
    int64_t now = SECOND;
    struct ring_plan plan = ring_plan_start(CPUS, RATE, now);
    assert_int_equal(pass_second(&plan, &now, CPUS, PYTHON_RECORD), 0);
    double seconds = (double)(SECOND + ring_plan_quiet_time(&plan)) / SECOND;
    assert_true(plan.flow * seconds < (double)(plan.ring_size + plan.spill_size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_count_of_cpus_keeps_to_its_budget),
        cmocka_unit_test(a_large_ring_comes_with_deep_stacks_and_goes_after_them),
        cmocka_unit_test(a_wide_host_keeps_room_for_a_stall_of_a_second),
        cmocka_unit_test(a_refused_ring_is_asked_for_once_a_minute),
        cmocka_unit_test(a_high_rate_leaves_time_for_the_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
