/* A read of an empty pipe stands in for a file system that has stopped answering. */
#include "lib/base/deadline.h"

#include <fcntl.h>

#include "lib/base/scope.h"
#include "tests/unit/check.h"

#define SHORT MILLISECOND

struct blocker {
    int ends[2];
    uint64_t blamed; /* Or 0. */
    int runs, discards;
};

static void block(void *job)
{
    struct blocker *blocker = job;
    __atomic_add_fetch(&blocker->runs, 1, __ATOMIC_SEQ_CST);
    if (!blocker->blamed || deadline_step(blocker->blamed))
        (void)!read(blocker->ends[0], &(char){0}, 1);
}

static void discard(void *job)
{
    __atomic_add_fetch(&((struct blocker *)job)->discards, 1, __ATOMIC_SEQ_CST);
}

static void nothing(void *job)
{
    (void)job;
}

static bool answers(uint64_t resource, int64_t timeout)
{
    return deadline_call(resource, timeout, nothing, nothing, NULL);
}

static void stall(struct blocker *blocker, uint64_t resource)
{
    assert_int_equal(pipe(blocker->ends), 0);
    assert_false(deadline_call(resource, SHORT, block, discard, blocker));
}

static void resume(struct blocker *blocker, uint64_t resource)
{
    close(blocker->ends[1]);
    while (!answers(resource, 60 * SECOND))
        usleep(1000);
    close(blocker->ends[0]);
}

static void test_a_stall_takes_one_thread_and_spares_other_resources(void **state)
{
    (void)state;
    struct blocker blocker = {0};
    uint64_t failures = deadline_failures();
    stall(&blocker, 1);
    assert_false(deadline_call(1, SHORT, block, discard, &blocker));
    assert_int_equal(__atomic_load_n(&blocker.runs, __ATOMIC_SEQ_CST), 1);
    assert_int_equal(blocker.discards, 1);
    assert_int_equal(deadline_failures(), failures + 2);
    assert_true(answers(2, SECOND));
    resume(&blocker, 1);
    assert_int_equal(blocker.discards, 2);
}

static void test_the_step_that_hangs_gets_the_blame(void **state)
{
    (void)state;
    struct blocker blocker = {.blamed = 4};
    stall(&blocker, 3);
    assert_true(answers(3, SHORT));
    assert_false(answers(4, SHORT));
    resume(&blocker, 4);
}

static void test_a_close_waits_for_the_end_of_the_stall(void **state)
{
    (void)state;
    struct blocker blocker = {0};
    int fd = open("/dev/null", O_RDONLY);
    stall(&blocker, 5);
    deadline_close(5, fd);
    assert_true(fcntl(fd, F_GETFD) >= 0);
    resume(&blocker, 5);
    assert_true(fcntl(fd, F_GETFD) < 0);
}

static void spin(void *job)
{
    (void)job;
    for (int64_t until = clock_monotonic() + 50 * SHORT; clock_monotonic() < until;)
        ;
}

static void test_a_call_that_only_needs_the_cpu_is_not_abandoned(void **state)
{
    (void)state;
    assert_true(deadline_call(6, SHORT, spin, nothing, NULL));
}

static void test_stuck_threads_are_bounded(void **state)
{
    (void)state;
    struct blocker blockers[DEADLINE_MAX_STUCK + 1] = {0};
    for (size_t i = 0; i <= DEADLINE_MAX_STUCK; i++)
        stall(&blockers[i], 100 + i);
    assert_int_equal(blockers[DEADLINE_MAX_STUCK].runs, 0);
    for (size_t i = 0; i <= DEADLINE_MAX_STUCK; i++)
        resume(&blockers[i], 100 + i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stall_takes_one_thread_and_spares_other_resources),
        cmocka_unit_test(test_the_step_that_hangs_gets_the_blame),
        cmocka_unit_test(test_a_close_waits_for_the_end_of_the_stall),
        cmocka_unit_test(test_a_call_that_only_needs_the_cpu_is_not_abandoned),
        cmocka_unit_test(test_stuck_threads_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
