/* Records real programs, and walks the same samples with the cached rules and with libunwind alone. */
#include <errno.h>
#include <poll.h>

#include "cli/commands/launch.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/collector.h"
#include "lib/source/perf/source.h"
#include "lib/source/replay.h"
#include "lib/unwind/arch/arch.h"
#include "tests/unit/symbol_fixture.h"

enum {
    RATE = 999
};

static char *workloads;

static void record(const char *command, struct replay *replay)
{
    SCOPED(launch_deinit) struct launch launch = {0};
    sigset_t none;
    sigemptyset(&none);
    assert_succeeds(launch_prepare(&launch, (const char *[]){"sh", "-ec", command, NULL}, &none));
    replay->register_count = ARCH_REGISTER_COUNT;
    struct merge *merge;
    assert_succeeds(merge_create(&merge));
    struct perf_source_options options = {
        .sampling = {.type = PERF_TYPE_SOFTWARE,
                     .config = PERF_COUNT_SW_CPU_CLOCK,
                     .period = SECOND / RATE,
                     .rate = RATE,
                     .register_mask = unwinder_register_mask(),
                     .copy_stack = true,
                     .follow_threads = true,
                     .follow_children = true,
                     .start_at_exec = true},
        .cpus = &(struct id_list){0},
        .cgroup_fd = -1,
        .merge = merge,
        .handler = replay_handler(replay),
    };
    struct perf_source *source;
    struct error *error = perf_source_create(&options, &source);
    if (error && error->code == EACCES && !getenv("CI")) {
        print_message("skipped: %s\n", error->message);
        skip();
    }
    assert_succeeds(error);
    assert_succeeds(perf_source_add_thread(source, launch.pid, false));
    assert_succeeds(launch_release(&launch));
    while (!launch_has_exited(&launch)) {
        poll(NULL, 0, 5);
        merge_emit(merge);
    }
    perf_source_destroy(source);
    merge_destroy(merge);
    assert_int_equal(launch.exit_status, 0);
}

static bool are_equal(const struct user_stack *left, const struct user_stack *right)
{
    bool equal =
        left->count == right->count && (left->end == STACK_COMPLETE) == (right->end == STACK_COMPLETE);
    for (size_t i = 0; equal && i < left->count; i++)
        equal = left->frames[i].module == right->frames[i].module &&
                left->frames[i].address == right->frames[i].address;
    return equal;
}

static void describe(const char *walker, const struct user_stack *stack)
{
    const struct user_frame *last = &stack->frames[stack->count - 1];
    print_message("%s: %zu frames, end %d, at %s+%#lx\n", walker, stack->count, stack->end,
                  last->module ? last->module->path : "?", last->address);
}

static void assert_walkers_agree(const char *command)
{
    SCOPED(replay_deinit) struct replay replay = {0};
    record(command, &replay);
    struct collector *collector = collector_create(&(struct collector_options){.filter.everything = true});
    struct event_handler handler = collector_handler(collector);
    assert_succeeds(unwinder_check(UNWIND_LIBUNWIND));
    struct unwinder *cached = unwinder_create(UNWIND_CACHED, &absent_target_reader);
    struct unwinder *reference = unwinder_create(UNWIND_LIBUNWIND, &absent_target_reader);
    size_t samples = 0, complete = 0, different = 0;
    vector_for_each (event, &replay.events) {
        if (event->type != EVENT_SAMPLE) {
            handler.handle(handler.context, event);
        } else if (event->sample.registers) {
            struct thread *thread =
                process_table_thread(collector_processes(collector), event->pid, event->tid);
            const struct user_stack *ours = unwinder_walk(cached, thread, &event->sample, event->time);
            const struct user_stack *theirs = unwinder_walk(reference, thread, &event->sample, event->time);
            samples++;
            complete += ours->end == STACK_COMPLETE;
            if (!are_equal(ours, theirs) && different++ < 5) {
                describe("cached", ours);
                describe("libunwind", theirs);
            }
        }
    }
    unwinder_destroy(cached);
    unwinder_destroy(reference);
    collector_destroy(collector);
    print_message("%zu samples, %zu complete, %zu different\n", samples, complete, different);
    assert_int_equal(different, 0);
    assert_true(samples >= 100);
    assert_true(complete >= samples * 8 / 10);
}

TEST(an_interpreter)
{
    assert_walkers_agree(
        "/usr/bin/python3 -c 'import json, re, time, zlib\n"
        "while time.process_time() < 0.6:\n"
        "    zlib.compress(re.sub(\"1\", \"x\", json.dumps(sorted(map(str, range(999))))).encode())'");
}

TEST(a_compiler)
{
    fixture_write("big.cc", "#include <map>\n#include <string>\nstd::map<std::string, int> m{{\"a\", 1}};\n");
    assert_walkers_agree("g++ -O2 -c big.cc");
}

TEST(signals_stubs_and_realigned_stacks)
{
    fixture_run("cc -O2 -fomit-frame-pointer -D_GNU_SOURCE -pthread '%s/stacks.c' -o stacks", workloads);
    assert_walkers_agree(
        "for shape in realigned interrupted faulting ends_in_call in_vdso through_plt in_kernel\n"
        "do ./stacks $shape 100; done");
}

int main(void)
{
    workloads = realpath("tests/workloads", NULL);
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(an_interpreter),
        SYMBOL_TEST(a_compiler),
        SYMBOL_TEST(signals_stubs_and_realigned_stacks),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(workloads);
    return failures;
}
