#include "lib/unwind/runtime/perf_map/perf_map.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/root_file.h"
#include "lib/unwind/runtime/perf_map/jit_advice.h"
#include "lib/unwind/runtime/perf_map/jit_file.h"

/* A runtime that was asked for a map has made it after this much work, or by this age on a busy host. */
#define STARTUP_CPU_TIME (100 * MILLISECOND)
#define STARTUP_TIME (10 * SECOND)
#define RECHECK_INTERVAL SECOND
#define UNNEEDED_RECHECK_INTERVAL (10 * SECOND)
#define PYTHON_PREFIX "py::"

enum {
    MAX_ANCESTORS = 2
};

enum absence {
    ABSENCE_UNEXPLAINED, /* The process is too young to tell, or has gone. */
    ABSENCE_NOT_WRITTEN,
    ABSENCE_OTHER_OWNER,
};

struct jit_process {
    struct held_file source;
    enum module_trouble trouble; /* Of the last attempt to find or read it. */
    enum absence absence;
    struct jit_file file;
    int64_t checked_at;
    const struct jit_advice *advice; /* Or NULL. */
    uint64_t files_mapped;           /* When that was looked for. */
    struct jit_file inherited[MAX_ANCESTORS];
    bool has_inherited;
};

/* A runtime maps its jitdump as code, just so that profilers hear of it. */
static const char *find_dump(const struct process *process)
{
    vector_for_each (mapping, &process->space.mappings)
        if (mapping->module && !module_has_file(mapping->module) &&
            runtime_file_is(mapping->module, "jit-*.dump"))
            return mapping->module->path;
    return NULL;
}

/* Anyone may write to /tmp, and it keeps the maps of earlier processes that had this pid. */
static int open_own_file(pid_t pid, pid_t tid, const char *dump, enum absence *absence)
{
    struct task_identity identity;
    struct task_status task;
    SCOPED_FD int root_fd = root_file_open_root(tid);
    if (root_fd < 0 || !procfs_read_identity(tid, &identity) || !procfs_read_status(pid, &task))
        return -1;
    SCOPED_FREE char *path =
        dump ? string_copy(dump) : string_format("/tmp/perf-%d.map", identity.innermost_pid);
    /* Processes that share a root look in the same folder, so a stall there is waited for once. */
    uint64_t folder = hash_bytes(path, (size_t)(path_basename(path) - path));
    if (!deadline_step(hash_pair(deadline_file_system_of(root_fd), folder))) {
        errno = ETIMEDOUT;
        return -1;
    }
    SCOPED_FD int handle = root_file_find(root_fd, path);
    int64_t now = clock_realtime(), tick = SECOND / sysconf(_SC_CLK_TCK);
    int64_t started_at = now - clock_read(CLOCK_BOOTTIME) + (int64_t)task.start_time * tick;
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
        (double)status.st_mtim.tv_sec * SECOND + (double)status.st_mtim.tv_nsec <
            (double)(started_at - 20 * MILLISECOND)) {
        bool is_starting =
            (int64_t)task.user_time * tick < STARTUP_CPU_TIME && now - started_at < STARTUP_TIME;
        *absence = is_starting ? ABSENCE_UNEXPLAINED : ABSENCE_NOT_WRITTEN;
        return -1;
    }
    if (status.st_uid == identity.user)
        return root_file_reopen(handle);
    *absence = ABSENCE_OTHER_OWNER;
    return -1;
}

struct open_job {
    pid_t pid, tid;
    char *dump;
    enum absence absence;
    int error;
    struct held_file file;
};

static void run_open(void *context)
{
    struct open_job *job = context;
    errno = 0;
    int fd = open_own_file(job->pid, job->tid, job->dump, &job->absence);
    job->error = fd < 0 ? errno : 0;
    job->file = held_file_adopt(fd);
}

static void discard_open(void *context)
{
    struct open_job *job = context;
    held_file_close(&job->file);
    free(job->dump);
    free(job);
}

static enum module_trouble hold_own_file(pid_t pid, pid_t tid, const char *dump, enum absence *absence,
                                         struct held_file *file)
{
    struct open_job *job = memory_allocate(1, sizeof(*job));
    *job = (struct open_job){pid, tid, dump ? string_copy(dump) : NULL, *absence, .file = HELD_FILE_NONE};
    *file = HELD_FILE_NONE;
    if (!deadline_call(deadline_process(pid), DEADLINE_BRIEF, run_open, discard_open, job))
        return MODULE_STALLED;
    enum module_trouble trouble = module_trouble_from(job->error);
    *absence = trouble > MODULE_UNREADABLE ? ABSENCE_UNEXPLAINED : job->absence;
    *file = job->file;
    job->file = HELD_FILE_NONE;
    discard_open(job);
    return trouble;
}

/* The file stays open, for the samples that are still to come when its process has gone. */
static void catch_up(struct jit_process *process, const struct thread *thread)
{
    struct stat status;
    process->checked_at = clock_monotonic();
    if (process->source.fd < 0 ||
        (!held_file_stat(&process->source, DEADLINE_BRIEF, &status) && !status.st_nlink)) {
        const char *dump = find_dump(thread->process);
        pid_t pid = thread->process->pid;
        struct held_file found = HELD_FILE_NONE;
        process->trouble =
            dump ? hold_own_file(pid, thread->tid, dump, &process->absence, &found) : MODULE_FINE;
        bool is_dump = found.fd >= 0;
        if (!is_dump && process->trouble <= MODULE_UNREADABLE)
            process->trouble = hold_own_file(pid, thread->tid, NULL, &process->absence, &found);
        if (found.fd >= 0) {
            held_file_close(&process->source);
            process->source = found;
            process->file.is_dump = is_dump;
        }
    }
    if (process->source.fd >= 0)
        process->trouble = module_trouble_from(jit_file_update(&process->file, &process->source));
}

/* Any process may write a map. Its file is looked for once it runs generated code. */
static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)learned, (void)mapping;
    if (!memory->reader->is_live)
        return NULL;
    struct jit_process *process = memory_allocate(1, sizeof(*process));
    process->source = HELD_FILE_NONE;
    return process;
}

static void detach(void *state)
{
    struct jit_process *process = state;
    held_file_close(&process->source);
    jit_index_deinit(&process->file.index);
    for (size_t i = 0; i < MAX_ANCESTORS; i++)
        jit_index_deinit(&process->inherited[i].index);
    free(process);
}

static size_t state_bytes(const void *state)
{
    const struct jit_process *process = state;
    size_t bytes = sizeof(*process) + jit_index_memory(&process->file.index);
    for (size_t i = 0; i < MAX_ANCESTORS; i++)
        bytes += jit_index_memory(&process->inherited[i].index);
    return bytes;
}

static void begin(void *state, struct walk *walk)
{
    struct jit_process *process = state;
    if (process->files_mapped != walk->space->files_mapped)
        process->advice = jit_advice_for(walk->thread->process);
    process->files_mapped = walk->space->files_mapped;
}

static void read_ancestors(struct jit_process *process, pid_t pid)
{
    struct task_status task;
    process->has_inherited = true;
    for (size_t i = 0; i < MAX_ANCESTORS && procfs_read_status(pid, &task); i++) {
        pid = task.parent;
        SCOPED(held_file_close) struct held_file file = HELD_FILE_NONE;
        hold_own_file(pid, pid, NULL, &(enum absence){0}, &file);
        if (file.fd < 0)
            return;
        jit_file_update(&process->inherited[i], &file);
    }
}

/*
 * A forked Python starts a new map, which lacks the trampolines that are already on its stack.
 * Their addresses are never reused, so an ancestor's map still holds for them.
 */
static const char *find_inherited(struct jit_process *process, const struct walk *walk, uint64_t address)
{
    if (!process->has_inherited)
        read_ancestors(process, walk->thread->process->pid);
    for (size_t i = 0; i < MAX_ANCESTORS; i++) {
        const char *name = jit_index_find(&process->inherited[i].index, address, INT64_MAX);
        if (name && text_starts_with(name, PYTHON_PREFIX))
            return name;
    }
    return NULL;
}

static bool enter(void *state, struct walk *walk)
{
    struct jit_process *process = state;
    struct user_frame *frame = walk_frame(walk);
    if (!frame->is_generated || frame->name)
        return false;
    /* Looking costs more than all else in a sample, and a process that a reader knows can do without. */
    bool is_unneeded =
        walk->sample->interpreter.size && process->source.fd < 0 && process->absence == ABSENCE_NOT_WRITTEN;
    if (walk->time > process->checked_at + (is_unneeded ? UNNEEDED_RECHECK_INTERVAL : 0))
        catch_up(process, walk->thread);
    if (process->trouble == MODULE_STALLED)
        walk_note(walk, "the file system of its perf map or jitdump was not answering",
                  MODULE_STALLED_REMEDY);
    else if (process->trouble == MODULE_NO_DESCRIPTORS)
        walk_note(walk, "Smolder had too many files open to read its perf map or jitdump",
                  MODULE_NO_DESCRIPTORS_REMEDY);
    if (process->file.is_behind)
        return false;
    frame->name = jit_index_find(&process->file.index, frame->address, walk->time);
    if (!frame->name && process->file.is_dump)
        walk_note(walk, "its jitdump lacks some code, whose records the runtime may still be buffering",
                  "Have it write a perf map instead, as node --perf-basic-prof does.");
    if (!frame->name && process->advice && process->advice->is_python &&
        process->absence != ABSENCE_OTHER_OWNER)
        frame->name = find_inherited(process, walk, frame->address);
    return frame->name && text_starts_with(frame->name, PYTHON_PREFIX);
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

static void explain_missing_map(void *state, struct walk *walk,
                                enum stack_end *end) // NOLINT(*-non-const-parameter)
{
    (void)end;
    struct jit_process *process = state;
    if (process->source.fd >= 0 || (!process->advice && process->absence != ABSENCE_OTHER_OWNER))
        return;
    bool has_nameless = false;
    for (size_t i = 0; i < walk->count; i++)
        has_nameless |= walk->frames[i].is_generated && !walk->frames[i].name;
    if (!has_nameless)
        return;
    if (walk->time > process->checked_at + (process->absence ? RECHECK_INTERVAL : 0))
        catch_up(process, walk->thread);
    if (process->source.fd >= 0)
        return;
    if (process->absence == ABSENCE_OTHER_OWNER)
        walk_note(walk, "its perf map belongs to another user, so it is not believed",
                  "If the process changed its user after making the map, give the file to that user.");
    else if (process->absence == ABSENCE_NOT_WRITTEN && process->advice && process->advice->cause)
        walk_note(walk, process->advice->cause, process->advice->remedy);
}

const struct runtime perf_map_runtime = {
    .is_anywhere = true,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .enter = enter,
    .step = step_over_trampoline,
    .finish = explain_missing_map,
};
