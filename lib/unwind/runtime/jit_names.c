#include "lib/unwind/runtime/jit_names.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/root_file.h"
#include "lib/unwind/runtime/jit_file.h"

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

/* Any process may write a map. Its file is looked for once it runs generated code. */
static void *attach(const struct thread *thread)
{
    (void)thread;
    struct jit_process *process = memory_allocate(1, sizeof(*process));
    process->fd = -1;
    return process;
}

static void detach(void *state)
{
    struct jit_process *process = state;
    scope_close(&process->fd);
    jit_index_deinit(&process->file.index);
    free(process);
}

static size_t memory(const void *state)
{
    const struct jit_process *process = state;
    return sizeof(*process) + jit_index_memory(&process->file.index);
}

static bool enter(void *state, struct walk *walk)
{
    struct jit_process *process = state;
    struct user_frame *frame = walk_frame(walk);
    if (!frame->is_generated || frame->name)
        return false;
    if (walk->time > process->checked_at)
        catch_up(process, walk->thread);
    if (!process->file.is_behind)
        frame->name = jit_index_find(&process->file.index, frame->address, walk->time);
    return frame->name && text_starts_with(frame->name, "py::");
}

/*
 * CPython's trampolines make one call from a frame of two words, and most versions set no frame
 * pointer. In one that was interrupted, there is no telling how much of that frame is there.
 */
static enum step_result step_over_trampoline(void *state, struct walk *walk)
{
    (void)state;
    const struct registers *registers = &walk->registers;
    walk->failure = STACK_GENERATED_CODE;
    if (registers_has(registers, ARCH_FP) && registers->values[ARCH_FP] == registers->values[ARCH_SP]) {
        walk->rule.kind = RULE_FRAME_POINTER;
        return walk_step_by_frame_pointer(walk);
    }
    struct rule rule = {.cfa_offset = 2 * sizeof(uint64_t), .cfa_register = ARCH_SP};
    rule.saved[SAVED_RA] = -(int16_t)sizeof(uint64_t);
    return walk->interrupted ? STEP_FAILED : walk_step_by_rule(walk, &rule);
}

const struct runtime jit_names_runtime = {
    .attach = attach, .detach = detach, .memory = memory, .enter = enter, .step = step_over_trampoline};
