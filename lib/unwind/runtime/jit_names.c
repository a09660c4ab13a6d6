#include "lib/unwind/runtime/jit_names.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/root_file.h"
#include "lib/unwind/runtime/jit_file.h"

#define IDLE_LIFETIME (60 * SECOND)

struct jit_process {
    int fd; /* Or -1 while it has no such file. */
    struct jit_file file;
    int64_t checked_at;
};

/* A runtime maps its jitdump as code, just so that profilers hear of it. */
static const char *find_dump(const struct process *process)
{
    vector_for_each (mapping, &process->space.mappings)
        if (mapping->module && mapping->module->fd < 0 &&
            fnmatch("jit-*.dump", path_basename(mapping->module->path), 0) == 0)
            return mapping->module->path;
    return NULL;
}

/* Anyone may write to /tmp, and it keeps the maps of earlier processes that had this pid. */
static int open_own_file(const struct thread *thread, const char *dump)
{
    struct task_identity identity;
    struct task_status task;
    if (!procfs_read_identity(thread->tid, &identity) || !procfs_read_status(thread->process->pid, &task))
        return -1;
    SCOPED_FREE char *path =
        dump ? string_copy(dump) : string_format("/tmp/perf-%d.map", identity.innermost_pid);
    SCOPED_FD int root_fd = root_file_open_root(thread->tid);
    SCOPED_FD int handle = root_fd < 0 ? -1 : root_file_find(root_fd, path);
    int64_t booted_at = (clock_realtime() - clock_read(CLOCK_BOOTTIME)) / MILLISECOND;
    int64_t started_at = booted_at + (int64_t)task.start_time * 1000 / sysconf(_SC_CLK_TCK);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != identity.user ||
        (double)status.st_mtim.tv_sec * 1e3 + (double)status.st_mtim.tv_nsec / 1e6 < (double)started_at - 20)
        return -1;
    return root_file_reopen(handle);
}

/* The file stays open, for the samples that are still to come when its process has gone. */
static void catch_up(struct jit_process *process, const struct thread *thread)
{
    struct stat status;
    process->checked_at = clock_monotonic();
    if (process->fd < 0 || (fstat(process->fd, &status) == 0 && !status.st_nlink)) {
        const char *dump = find_dump(thread->process);
        int fd = dump ? open_own_file(thread, dump) : -1;
        bool is_dump = fd >= 0;
        fd = is_dump ? fd : open_own_file(thread, NULL);
        if (fd >= 0) {
            scope_close(&process->fd);
            process->fd = fd;
            process->file.is_dump = is_dump;
        }
    }
    if (process->fd >= 0)
        jit_file_update(&process->file, process->fd);
}

const char *jit_names_find(struct jit_names *names, const struct thread *thread, uint64_t address,
                           int64_t time)
{
    struct jit_process **slot = jit_process_map_put(&names->processes, thread->process->serial);
    if (!*slot) {
        *slot = memory_allocate(1, sizeof(**slot));
        (*slot)->fd = -1;
    }
    struct jit_process *process = *slot;
    if (time > process->checked_at)
        catch_up(process, thread);
    return process->file.is_behind ? NULL : jit_index_find(&process->file.index, address, time);
}

static void destroy_process(struct jit_process *process)
{
    scope_close(&process->fd);
    jit_index_deinit(&process->file.index);
    free(process);
}

void jit_names_sweep(struct jit_names *names, int64_t now)
{
    SCOPED_VECTOR(uint64_t) idle = {0};
    hash_map_for_each (entry, &names->processes)
        if (now - entry->value->checked_at > IDLE_LIFETIME)
            vector_push(&idle, entry->key);
    vector_for_each (serial, &idle) {
        destroy_process(*jit_process_map_get(&names->processes, *serial));
        jit_process_map_remove(&names->processes, *serial);
    }
}

void jit_names_deinit(struct jit_names *names)
{
    hash_map_for_each (entry, &names->processes)
        destroy_process(entry->value);
    jit_process_map_deinit(&names->processes);
}
