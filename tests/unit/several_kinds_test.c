/* The daemon's sampler runs kinds together and seals them often, with no privilege of its own for BPF. */
#include <linux/capability.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/broker/broker.h"
#include "daemon/pipeline/sampler.h"
#include "tests/unit/check.h"

enum {
    SLICES = 6,
    RATE = 499
};

static pid_t start_child(bool spins)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        if (!spins)
            pause();
}

/* Starting the broker gave up CAP_SYS_ADMIN. The unit never has these two. */
static void drop_bpf(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[CAP_TO_INDEX(CAP_BPF)].effective &= ~(CAP_TO_MASK(CAP_BPF) | CAP_TO_MASK(CAP_PERFMON));
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

static double total_of(const struct window *window, struct symbolizer *symbolizer, const char *kind,
                       size_t value)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    window_resolve(window, symbolizer, &profile);
    assert_string_equal(profile_attribute(&profile, ATTRIBUTE_KIND), kind);
    assert_int_equal(profile.quality[QUALITY_LOST], 0);
    return profile_total(&profile, value);
}

TEST(each_window_has_its_own_share_of_running_and_waiting)
{
    if (geteuid())
        skip();
    SCOPED(target_deinit) struct target target = {0};
    id_list_add(&target.pids, start_child(true));
    id_list_add(&target.pids, start_child(false));
    struct broker broker;
    assert_succeeds(broker_start(&broker));
    drop_bpf();
    struct slice_queue queue = {0};
    struct sampler *sampler;
    assert_succeeds(sampler_create(&queue, &sampler));
    sampler_set_window(sampler, 200 * MILLISECOND);
    struct recorder_options options = {.target = &target,
                                       .sampling = {.frequency = RATE, .capture = CAPTURE_BPF},
                                       .kernel = broker_kernel_access(&broker),
                                       .kinds = {&cpu_kind, &off_cpu_kind, &wall_kind},
                                       .kind_options = &(struct kind_options){0}};
    assert_succeeds(sampler_start(sampler, &options));
    struct slice slices[SLICES];
    for (size_t i = 0; i < SLICES; i++)
        assert_true(slice_queue_take(&queue, &slices[i]));
    sampler_destroy(sampler);
    broker_stop(&broker);
    vector_for_each (pid, &target.pids) {
        kill(*pid, SIGKILL);
        waitpid(*pid, NULL, 0);
    }

    struct symbolizer *symbolizer;
    assert_succeeds(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer));
    double running = 0, waiting = 0, wall = 0;
    for (struct slice *slice = slices + 1; slice < slices + SLICES; slice++) {
        double waited = total_of(slice->windows[1], symbolizer, "off-cpu", 0) * MICROSECOND;
        assert_true(waited > 0);
        waiting += waited;
        running += total_of(slice->windows[0], symbolizer, "cpu", 1);
        wall += total_of(slice->windows[2], symbolizer, "wall", 0) * MICROSECOND;
    }
    /* Two threads were there all along, and one of them slept in one wait. */
    double elapsed = (double)(slices[SLICES - 1].sealed_at - slices[0].sealed_at);
    assert_true(running > 0 && waiting > 0.9 * elapsed);
    assert_true(fabs((running + waiting) / elapsed - 2) < 0.2 && fabs(wall / elapsed - 2) < 0.2);

    symbolizer_destroy(symbolizer);
    slice_queue_close(&queue);
    for (size_t i = 0; i < SLICES; i++)
        slice_destroy_windows(&slices[i]);
    for (struct slice slice; slice_queue_take(&queue, &slice);)
        slice_destroy_windows(&slice);
}

TEST(two_perf_events_are_refused)
{
    SCOPED(target_deinit) struct target target = {0};
    id_list_add(&target.pids, getpid());
    struct recorder_options options = {.target = &target,
                                       .kinds = {&cpu_kind, &event_kind},
                                       .kind_options = &(struct kind_options){.event = "page-faults"}};
    struct recorder *recorder;
    assert_fails_with(recorder_create(&options, &recorder), "one perf event");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_perf_events_are_refused),
        cmocka_unit_test(each_window_has_its_own_share_of_running_and_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
