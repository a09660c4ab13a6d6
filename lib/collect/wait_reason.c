#include "lib/collect/wait_reason.h"

#include "lib/base/text.h"

/*
 * How kernel functions' names begin, after any underscores and a system call's prefix. The kernel leaves
 * the scheduler's helpers out of another thread's stack, so their callers are listed too.
 */
static const char *const *const beginnings[] = {
    [REASON_LOCK] =
        (const char *const[]){"futex", "do_futex", "semtimedop", "do_semtimedop", "semop", "flock",
                              "locks_lock_inode_wait", "fcntl_setlk", "do_lock_file_wait", "mutex_lock",
                              "rwsem_down", "rt_mutex", "percpu_rwsem_wait", NULL},
    [REASON_SOCKET] =
        (const char *const[]){
            "sock_",   "sk_wait_data", "sk_stream_wait", "skb_wait_for", "skb_recv", "lock_sock", "inet_",
            "inet6_",  "tcp_",         "udp_",           "unix_",        "netlink_", "accept",    "do_accept",
            "connect", "recvfrom",     "recvmsg",        "recvmmsg",     "sendto",   "sendmsg",   "sendmmsg",
            NULL},
    [REASON_PIPE] =
        (const char *const[]){"pipe_read", "pipe_write", "pipe_wait", "anon_pipe_", "fifo_", "ipipe_prep",
                              "opipe_prep", "do_msgrcv", "do_msgsnd", "mq_timed", "do_mq_timed", NULL},
    [REASON_POLL] =
        (const char *const[]){"epoll_", "do_epoll_", "ep_poll", "poll", "ppoll", "do_poll", "do_restart_poll",
                              "select", "pselect", "do_select", "core_sys_select", "io_cqring_wait",
                              "io_uring_enter", "eventfd_read", "inotify_read", NULL},
    [REASON_TIMER] =
        (const char *const[]){"nanosleep", "clock_nanosleep", "hrtimer_nanosleep", "do_nanosleep",
                              "common_nsleep", "restart_syscall", "timerfd_read", "msleep", NULL},
    [REASON_CHILD] = (const char *const[]){"do_wait", "kernel_wait", "wait4", "waitid", "wait_for_vfork_done",
                                           "kernel_clone", "vfork", NULL},
    [REASON_IO] = (const char *const[]){"io_schedule",
                                        "folio_wait_",
                                        "folio_lock",
                                        "wait_on_page",
                                        "wait_on_buffer",
                                        "bit_wait_io",
                                        "lock_buffer",
                                        "filemap_",
                                        "balance_dirty_pages",
                                        "jbd2_",
                                        "submit_bio",
                                        "blk_",
                                        "rq_qos_wait",
                                        "iomap_dio",
                                        "blkdev_",
                                        "read_events",
                                        "request_wait_answer",
                                        "fuse_simple_request",
                                        "fuse_request_send",
                                        "rpc_wait",
                                        "rpc_execute",
                                        "p9_client_rpc",
                                        "vfs_fsync",
                                        "do_fsync",
                                        "fsync",
                                        "fdatasync",
                                        "ksys_sync",
                                        "wb_wait",
                                        "xlog_",
                                        NULL},
    [REASON_MEMORY] =
        (const char *const[]){"try_to_free_pages", "try_to_free_mem_cgroup_pages",
                              "mem_cgroup_handle_over_high", "mem_cgroup_oom", "alloc_pages_slowpath",
                              "alloc_pages_direct", "try_to_compact_pages", "reclaim_throttle",
                              "do_swap_page", "shmem_swapin", "migration_entry_wait", "handle_userfault",
                              NULL},
    [REASON_IN_FILE_CALL] =
        (const char *const[]){"vfs_", "ksys_read", "ksys_write", "do_filp_open", "path_", "filename_",
                              "iterate_dir", "do_unlinkat", "do_renameat", "do_truncate", "ext4_", "xfs_",
                              "btrfs_", "nfs", "fuse_", NULL},
};

static const char *plain_name(const char *name)
{
    static const char *const prefixes[] = {"x64_sys_", "arm64_sys_", "ia32_sys_",
                                           "do_sys_",  "se_sys_",    "sys_"};
    name += strspn(name, "_");
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return name + strlen(prefixes[i]);
    return name;
}

static enum wait_reason reason_of(const char *name)
{
    for (size_t reason = 0; reason < ARRAY_LENGTH(beginnings); reason++)
        for (const char *const *each = beginnings[reason]; each && *each; each++)
            if (**each == *name && text_starts_with(name, *each))
                return (enum wait_reason)reason;
    return REASON_NONE;
}

uint8_t *wait_reason_of_frames(const struct profile *profile)
{
    uint8_t *reasons = memory_allocate(profile->frames.count, 1);
    for (size_t id = 1; id < profile->frames.count; id++)
        if (profile->frames.items[id].kind == FRAME_KERNEL)
            reasons[id] = reason_of(plain_name(profile_string(profile, profile->frames.items[id].name)));
    return reasons;
}

/*
 * The innermost frame that tells decides, with two exceptions. Whatever reclaim or swapping waits for, the
 * cause is memory. And a kernel lock belongs to what takes it, which is all that history can see.
 */
enum wait_reason wait_reason_enter(enum wait_reason callers, enum wait_reason frame)
{
    /* A call that is taken up again after a signal passes for a timer, until it shows what it is. */
    bool is_weak = frame == REASON_IN_FILE_CALL || (frame == REASON_LOCK && callers != REASON_TIMER);
    return !frame || callers == REASON_MEMORY || (is_weak && callers) ? callers : frame;
}

enum wait_reason wait_reason_settle(enum wait_reason of_sample, enum wait_reason of_stack)
{
    if (of_sample < REASON_ASLEEP)
        return of_sample;
    if (of_stack == REASON_IN_FILE_CALL)
        return of_sample == REASON_UNINTERRUPTIBLE ? REASON_IO : REASON_OTHER;
    return of_stack ? of_stack : REASON_OTHER;
}

const char *wait_reason_name(enum wait_reason reason)
{
    static const char *const names[] = {"",      "lock", "socket", "pipe", "poll",      "timer",
                                        "child", "io",   "memory", "cpu",  "throttled", "other"};
    return names[reason];
}

void wait_reason_label(struct sample *sample, enum wait_state state, bool is_throttled)
{
    static const struct {
        const char *name;
        enum wait_reason reason;
    } states[] = {[WAIT_SLEEPING] = {"sleeping", REASON_ASLEEP},
                  [WAIT_DISK] = {"disk", REASON_UNINTERRUPTIBLE},
                  [WAIT_STOPPED] = {"stopped", REASON_OTHER},
                  [WAIT_RUNNABLE] = {"runnable", REASON_CPU}};
    sample->label = states[state].name;
    sample->reason = is_throttled ? REASON_THROTTLED : states[state].reason;
}
