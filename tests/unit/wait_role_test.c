/* What the names on a waiting thread's stack say about it. */
#include "lib/explain/wait_role.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/waits.h"
#include "tests/unit/check.h"

#define THREADING " (/usr/lib/python3.11/threading.py:1)"
#define GUNICORN " (/usr/lib/python3/dist-packages/gunicorn/workers/sync.py:1)"
#define HTTP " (/usr/lib/python3.11/http/client.py:1)"

static const struct {
    const char *stack, *reason, *state;
    enum wait_role role;
    const char *caller;
} waits[] = {
    {"main;update;pthread_mutex_lock;__lll_lock_wait", "lock", "sleeping", ROLE_LOCK, "update"},
    {"worker;pthread_cond_wait;__futex_abstimed_wait_common", "lock", "sleeping", ROLE_UNCLEAR, "worker"},
    {"worker;std::condition_variable::wait(std::unique_lock<std::mutex>&);pthread_cond_wait", "lock",
     "sleeping", ROLE_UNCLEAR, "worker"},
    {"worker;wait_for_job;pthread_cond_wait", "lock", "sleeping", ROLE_REST, "wait_for_job"},
    {"main;pthread_join;__futex_abstimed_wait_common", "lock", "sleeping", ROLE_REST, "main"},
    {"_shutdown" THREADING ";PyThread_acquire_lock_timed;sem_wait", "lock", "sleeping", ROLE_REST,
     "_shutdown"},
    {"pay (/srv/a.py:1);Condition.wait" THREADING ";PyThread_acquire_lock_timed", "lock", "sleeping",
     ROLE_UNCLEAR, "pay"},
    {"pay (/srv/a.py:1);PyThread_acquire_lock_timed", "lock", "sleeping", ROLE_LOCK, "pay"},
    {"pay (/srv/a.py:1);take_gil;pthread_cond_timedwait", "lock", "sleeping", ROLE_INTERPRETER, "pay"},
    {"heap_update;XactLockTableWait;LockAcquire;ProcSleep;WaitLatch;WaitEventSetWait;epoll_wait", "poll",
     "sleeping", ROLE_LOCK, "XactLockTableWait"},
    {"pq_getbyte;secure_read;WaitEventSetWait;epoll_wait", "poll", "sleeping", ROLE_REST, "secure_read"},
    {"serve;accept4", "socket", "sleeping", ROLE_REST, "serve"},
    {"accept_loop;with_lock;origin;recv", "socket", "sleeping", ROLE_UNCLEAR, "origin"},
    {"serve;read_query;recv", "socket", "sleeping", ROLE_REST, "read_query"},
    {"main;answer_requests;recv", "socket", "sleeping", ROLE_UNCLEAR, "answer_requests"},
    {"serve;run_query;recv", "socket", "sleeping", ROLE_CALL, "run_query"},
    {"<module> (/usr/bin/gunicorn:1);SyncWorker.accept" GUNICORN ";a" GUNICORN ";b" GUNICORN ";c" GUNICORN
     ";d" GUNICORN ";HTTPConnection.getresponse" HTTP ";begin" HTTP ";recv",
     "socket", "sleeping", ROLE_CALL, "begin"},
    {"log;write;vfs_write [k];anon_pipe_write [k]", "pipe", "sleeping", ROLE_CALL, "log"},
    {"log;read;vfs_read [k];anon_pipe_read [k]", "pipe", "sleeping", ROLE_UNCLEAR, "log"},
    {"pay (/srv/a.py:1);Queue.get" THREADING ";Condition.wait" THREADING, "lock", "sleeping", ROLE_REST,
     "pay"},
    {"pay (/srv/a.py:1);QueuePool._do_get" THREADING ";Queue.get" THREADING ";Condition.wait" THREADING,
     "lock", "sleeping", ROLE_CALL, "pay"},
    {"serve;accept4;get_signal [k];do_freezer_trap [k]", "other", "sleeping", ROLE_STOPPED, "serve"},
    {"main;save;fsync", "io", "disk", ROLE_DISK, "save"},
    {"main;compute", "other", "stopped", ROLE_STOPPED, "compute"},
    {"main;;\xff(*;recv", "socket", "sleeping", ROLE_UNCLEAR, "\xff"},
};

static stack_id add_stack(struct profile *profile, const char *text)
{
    SCOPED_FREE char *names = string_copy(text);
    stack_id stack = STACK_EMPTY;
    for (char *rest = names, *name; (name = strsep(&rest, ";"));)
        stack = stack_trie_push(&profile->stacks, stack,
                                profile_add_named_frame(profile,
                                                        strchr(name, '/')     ? FRAME_JIT
                                                        : strstr(name, "[k]") ? FRAME_KERNEL
                                                                              : FRAME_USER,
                                                        name));
    return stack;
}

TEST(names_tell_rest_from_being_held_up)
{
    for (size_t i = 0; i < ARRAY_LENGTH(waits); i++) {
        SCOPED(profile_deinit) struct profile profile;
        profile_init(&profile);
        stack_id stack = add_stack(&profile, waits[i].stack);
        SCOPED_FREE stack_id *callers = profile_own_callers(&profile);
        struct wait_meaning meaning =
            wait_interpret(&profile, stack, callers[stack], waits[i].reason, waits[i].state);
        const char *caller = profile_string(&profile, profile_leaf(&profile, meaning.caller)->name);
        if (meaning.role != waits[i].role || !text_starts_with(caller, waits[i].caller))
            fail_msg("%s has the role %d, in %s", waits[i].stack, meaning.role, caller);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_tell_rest_from_being_held_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
