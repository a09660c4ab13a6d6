/* Waits by reason and by caller, and whose self time a wait is. */
#include "lib/base/scope.h"
#include "lib/profile/diff.h"
#include "lib/profile/waits.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"

#define ASLEEP ";schedule_[k];__schedule_[k]"
#define LIBC "@/usr/lib/libc.so.6"

static void assert_has(const struct profile *profile, const char *format, const char *options,
                       const char *part)
{
    SCOPED_FREE char *output = fixture_export(profile, format, options);
    assert_contains(output, part);
}

static void server_init(struct profile *profile, double locked)
{
    fixture_profile_init(profile);
    profile_set_attribute(profile, ATTRIBUTE_KIND, "off-cpu");
    fixture_add(profile, "reason=poll,longest=900",
                "_start;main;loop@app;epoll_wait" LIBC ";ep_poll_[k]" ASLEEP, 60);
    fixture_add(profile, "reason=cpu", "_start;main;loop@app;epoll_wait" LIBC ";ep_poll_[k]" ASLEEP, 5);
    fixture_add(profile, "reason=lock,longest=2000", "_start;main;get@app;lock" LIBC ";futex_wait_[k]" ASLEEP,
                locked);
    fixture_add(profile, "reason=lock,longest=7000", "_start;work;get@app;lock" LIBC ";futex_wait_[k]" ASLEEP,
                10);
    fixture_add(profile, "reason=lock", "_start;main;put@app;lock" LIBC ";futex_wait_[k]" ASLEEP, 5);
}

TEST(waits_are_listed_by_reason_and_caller)
{
    SCOPED(profile_deinit) struct profile profile;
    server_init(&profile, 20);
    assert_has(&profile, "text", "",
               "   share  samples  longest  reason\n"
               "  60.00%       60   900 us  poll\n"
               "  35.00%       35     7 ms  lock\n"
               "   5.00%        5           cpu\n\n"
               "   share  samples  longest  reason     caller    module\n"
               "  60.00%       60   900 us  poll       loop      app\n"
               "  30.00%       30     7 ms  lock       get       app\n"
               "   5.00%        5           cpu        loop      app\n"
               "   5.00%        5           lock       put       app\n\n");
    assert_has(&profile, "json", "",
               "{\"reason\":\"lock\",\"function\":\"get\",\"module\":\"app\",\"total\":30,"
               "\"total_percent\":30,\"longest\":7000}");
    assert_has(&profile, "html", "", "\"waits\":{\"count\":5,\"reasons\":[\"poll\",\"cpu\",\"lock\"]}");
    assert_has(&profile, "folded", "", ";ep_poll_[k]" ASLEEP " 65\n");
}

TEST(without_a_reason_the_state_stands_in)
{
    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    profile_set_attribute(&profile, ATTRIBUTE_KIND, "wall");
    fixture_add(&profile, "state=disk", "main;save;fsync" LIBC ASLEEP, 5);
    fixture_add(&profile, "state=running", "main;parse", 3);
    fixture_add(&profile, "", "main;other", 2);
    assert_has(&profile, "text", "",
               "   share  samples  reason     caller    module\n"
               "  50.00%        5  disk       save\n"
               "  30.00%        3  running    parse\n"
               "  20.00%        2  unknown    other\n");
}

TEST(every_output_gives_a_wait_to_the_schedulers_caller)
{
    SCOPED(profile_deinit) struct profile before;
    SCOPED(profile_deinit) struct profile after;
    server_init(&before, 20);
    server_init(&after, 120);
    assert_has(&before, "text", "", "  65.00%   65.00%       65  ep_poll");
    assert_has(&before, "tree", "", "  65.00%   65.00%       65          ep_poll_[k]");
    assert_has(&before, "tree", "", "  65.00%    0.00%       65              __schedule_[k]");

    SCOPED(profile_deinit) struct profile diff;
    diff_init(&diff, &before, &after, (struct diff_options){0});
    assert_has(&diff, "svg", "", "futex_wait (120 samples, 60.00%; +50.00%, self +50.00%)");
    assert_has(&diff, "svg", "", "__schedule (120 samples, 60.00%; +50.00%, self +0.00%)");
    assert_has(&diff, "text", "", "caller    module\n +50.00%      30     130  lock       get");
}

TEST(a_file_without_reasons_is_compared_by_state)
{
    SCOPED(profile_deinit) struct profile before;
    SCOPED(profile_deinit) struct profile after;
    fixture_profile_init(&before);
    fixture_profile_init(&after);
    profile_set_attribute(&before, ATTRIBUTE_KIND, "off-cpu");
    profile_set_attribute(&after, ATTRIBUTE_KIND, "off-cpu");
    fixture_add(&before, "state=sleeping", "main;get" ASLEEP, 10);
    fixture_add(&after, "state=sleeping,reason=lock", "main;get" ASLEEP, 20);
    SCOPED(profile_deinit) struct profile diff;
    diff_init(&diff, &before, &after, (struct diff_options){0});
    assert_has(&diff, "text", "", " +50.00%      10      20  sleeping   get\n\n");
}

/* Frames are as in fixture_add(), but one that starts with "*" is managed. */
static void assert_caller(const char *stack, const char *expected)
{
    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    fixture_add(&profile, "", stack, 1);
    vector_for_each (frame, &profile.frames) {
        const char *name = profile_string(&profile, frame->name);
        frame->flags |= strstr(name, "+0x") ? FRAME_NAMELESS : 0;
        frame->kind = *name == '*' ? FRAME_JIT : frame->kind;
        frame->name = profile_intern(&profile, name + (*name == '*'));
    }
    SCOPED_FREE stack_id *callers = profile_own_callers(&profile);
    const struct frame *caller = profile_leaf(&profile, callers[profile.rows.items[0].stack]);
    assert_string_equal(profile_string(&profile, caller->name), expected);
}

TEST(the_caller_is_outside_libraries_and_runtimes)
{
    assert_caller("main;ask@/opt/app;PQexec@/usr/lib/libpq.so.5;poll" LIBC ASLEEP, "ask");
    assert_caller("main;handle@/opt/libapp.so;read" LIBC, "handle");
    assert_caller("main;take;std::mutex::lock_[i];pthread_mutex_lock;__lll_lock_wait", "take");
    assert_caller("main;events;app+0x1234;epoll_wait" LIBC, "events");
    assert_caller("LockAcquire;ProcSleep;WaitLatch;WaitEventSetWait;epoll_wait" LIBC, "ProcSleep");
    assert_caller("_start;app+0x10;app+0x20;read" LIBC, "app+0x20");
    assert_caller("runtime.main;main.save;os.(*File).Sync;syscall.Fsync;runtime/internal/syscall.Syscall6",
                  "main.save");
    assert_caller("main;app::fetch;<std::net::TcpStream as std::io::Read>::read;recv" LIBC, "app::fetch");
    assert_caller("main;*view (/srv/web.py:3);*readinto (/usr/lib/python3.11/socket.py:9);sock_recv",
                  "view (/srv/web.py:3)");
    assert_caller("*wait (/usr/lib/python3.11/threading.py:2);acquire_timed",
                  "wait (/usr/lib/python3.11/threading.py:2)");
    assert_caller("*demo.Queue.take;*java.lang.Object.wait;JVM_MonitorWait@/opt/libjvm.so",
                  "demo.Queue.take");
    assert_caller("kthread_[k];worker_thread_[k]" ASLEEP, "worker_thread");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_are_listed_by_reason_and_caller),
        cmocka_unit_test(without_a_reason_the_state_stands_in),
        cmocka_unit_test(every_output_gives_a_wait_to_the_schedulers_caller),
        cmocka_unit_test(a_file_without_reasons_is_compared_by_state),
        cmocka_unit_test(the_caller_is_outside_libraries_and_runtimes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
