#include <errno.h>
#include <sys/uio.h>

#include "lib/unwind/target_memory.h"

/* About as long as one drain of the rings. */
#define TRUST_TIME (20 * MILLISECOND)

static size_t read_memory(pid_t pid, pid_t tid, uint64_t address, void *bytes, size_t size)
{
    /* A read is only sure to stop at an unmapped page between two pieces. */
    size_t first = 4096 - address % 4096 < size ? 4096 - address % 4096 : size;
    char *remote = (char *)address; // NOLINT(*-int-to-ptr)
    struct iovec to = {bytes, size}, from[] = {{remote, first}, {remote + first, size - first}};
    size_t pieces = first < size ? 2 : 1;
    ssize_t count = process_vm_readv(tid, &to, 1, from, pieces, 0);
    if (count < 0 && errno == ESRCH && tid != pid)
        count = process_vm_readv(pid, &to, 1, from, pieces, 0);
    return count > 0 ? (size_t)count : 0;
}

struct read_job {
    pid_t pid, tid;
    uint64_t address;
    size_t size;
    int error;
    char bytes[];
};

static void run_read(void *context)
{
    struct read_job *job = context;
    job->size = read_memory(job->pid, job->tid, job->address, job->bytes, job->size);
    job->error = job->size ? 0 : errno;
}

static size_t read_with_deadline(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    pid_t pid = memory->thread->process->pid;
    struct read_job *job = memory_resize(NULL, 1, sizeof(*job) + size);
    *job = (struct read_job){.pid = pid, .tid = memory->thread->tid, .address = address, .size = size};
    if (!deadline_call(deadline_process(pid), DEADLINE_BRIEF, run_read, free, job)) {
        memory->answered_at = 0;
        memory->is_stalled = true;
        return 0;
    }
    memory->answered_at = clock_monotonic();
    memory->has_exited = job->error == ESRCH;
    size_t count = job->size;
    memcpy(bytes, job->bytes, count);
    free(job);
    return count;
}

/* A sample may take dozens of reads, and a deadline call costs several times as much as one of them. */
static size_t read_live(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct process *process = memory->thread->process;
    if (process->space.has_remote_files || clock_monotonic() - memory->answered_at >= TRUST_TIME)
        return read_with_deadline(memory, address, bytes, size);
    size_t count = read_memory(process->pid, memory->thread->tid, address, bytes, size);
    memory->has_exited = !count && errno == ESRCH;
    return count;
}

static size_t read_nothing(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)address, (void)bytes, (void)size;
    memory->has_exited = true;
    return 0;
}

static int64_t read_clock(void *context)
{
    (void)context;
    return clock_monotonic();
}

const struct target_reader live_target_reader = {.read = read_live, .now = read_clock, .is_live = true};
const struct target_reader absent_target_reader = {.read = read_nothing, .now = read_clock};
