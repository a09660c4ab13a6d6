#include "lib/collect/attach.h"

#include <errno.h>

#include "lib/base/scope.h"

/* A target that starts threads without pause has passed events on to them long before this. */
enum {
    MAX_PASSES = 4
};

/* Each takes a file descriptor for each CPU. */
enum {
    MAX_WATCHED_THREADS = 128
};

void attach_list_processes(const struct target *target, struct id_list *pids)
{
    vector_for_each (pid, &target->pids)
        id_list_add(pids, *pid);
    if (!target->no_children)
        procfs_add_descendants(pids);
}

size_t attach_count_threads(const struct target *target)
{
    SCOPED(id_list_deinit) struct id_list pids = {0};
    attach_list_processes(target, &pids);
    size_t count = target->tids.count;
    struct task_status status;
    vector_for_each (pid, &pids)
        count += procfs_read_status(*pid, &status) ? (size_t)status.thread_count : 0;
    return count;
}

struct attachment {
    struct perf_source *source;
    struct id_list tried;
    size_t attached, refused;
    bool is_first_pass;
};

static struct error *attach_thread(struct attachment *attachment, pid_t tid, bool required)
{
    if (!id_list_add(&attachment->tried, tid))
        return NULL;
    struct error *error = perf_source_add_thread(attachment->source, tid, !attachment->is_first_pass);
    bool refused = error && (error->code == EACCES || error->code == EPERM);
    if (error && error->code != ESRCH && (required || !refused))
        return error;
    attachment->attached += !error;
    attachment->refused += refused;
    error_destroy(error);
    return NULL;
}

static struct error *attach_pass(const struct target *target, struct attachment *attachment)
{
    /* List them all first: any thread that is born from here on may inherit events. */
    SCOPED(id_list_deinit) struct id_list pids = {0};
    SCOPED(id_list_deinit) struct id_list named = {0};
    SCOPED(id_list_deinit) struct id_list descended = {0};
    attach_list_processes(target, &pids);
    vector_for_each (pid, &pids)
        procfs_list_threads(*pid, id_list_has(&target->pids, *pid) ? &named : &descended);
    vector_for_each (tid, &target->tids)
        id_list_add(&named, *tid);

    vector_for_each (tid, &named) {
        /* An exited main thread belongs to root, and would be refused as if the process did. */
        struct task_status status;
        if (!id_list_has(&target->pids, *tid) || !procfs_read_status(*tid, &status) || !status.exited)
            TRY(attach_thread(attachment, *tid, true));
    }
    vector_for_each (tid, &descended)
        TRY(attach_thread(attachment, *tid, false));
    return NULL;
}

struct error *attach_threads(const struct target *target, struct perf_source *source, size_t *refused)
{
    struct attachment attachment = {.source = source};
    struct error *error = NULL;
    size_t tried = SIZE_MAX;
    for (int pass = 0; pass < MAX_PASSES && !error && tried != attachment.tried.count; pass++) {
        tried = attachment.tried.count;
        attachment.is_first_pass = pass == 0;
        error = attach_pass(target, &attachment);
    }
    id_list_deinit(&attachment.tried);
    *refused = attachment.refused;
    if (!error && !attachment.attached)
        return error_remedy(error_create("cannot sample the target: it has exited"),
                            "Find a running process with ps or pgrep.");
    return error;
}

bool attach_watch_siblings(const struct target *target, struct perf_source *source)
{
    SCOPED(id_list_deinit) struct id_list siblings = {0};
    vector_for_each (tid, &target->tids)
        procfs_list_threads(procfs_process_of(*tid), &siblings);
    if (siblings.count > MAX_WATCHED_THREADS)
        return false;
    bool all = true;
    vector_for_each (tid, &siblings)
        all &= perf_source_watch_thread(source, *tid);
    return all;
}

void attach_load_processes(const struct target *target, const char *cgroup_folder,
                           struct process_table *table)
{
    SCOPED(id_list_deinit) struct id_list chosen = {0};
    SCOPED(id_list_deinit) struct id_list others = {0};
    attach_list_processes(target, &chosen);
    if (cgroup_folder)
        cgroup_list_processes(cgroup_folder, &others);
    else if (target->names.count || (!target->pids.count && !target->tids.count))
        id_list_read_directory(&others, "/proc");

    vector_for_each (pid, &chosen)
        process_table_load(table, *pid, true);
    vector_for_each (pid, &others)
        if (!id_list_has(&chosen, *pid))
            process_table_load(table, *pid, false);
    vector_for_each (tid, &target->tids) {
        struct thread *thread = process_table_thread(table, procfs_process_of(*tid), *tid);
        thread->process->followed = true;
        process_table_prepare(table, thread, 0, 0);
    }
}
