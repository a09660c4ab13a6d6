#include "lib/unwind/runtime/runtime.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/uio.h>

#include "lib/base/text.h"

/* About as long as one drain of the rings. */
#define TRUST_TIME (20 * MILLISECOND)

const struct mapping *runtime_find_mapping(const struct process *process, const char *pattern)
{
    vector_for_each (mapping, &process->space.mappings)
        if (mapping->module && fnmatch(pattern, path_basename(mapping->module->path), 0) == 0)
            return mapping;
    return NULL;
}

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

size_t runtime_read_anywhere(const struct thread *thread, uint64_t address, void *bytes, size_t size)
{
    struct process *process = thread->process;
    struct read_job *job = memory_resize(NULL, 1, sizeof(*job) + size);
    *job = (struct read_job){.pid = process->pid, .tid = thread->tid, .address = address, .size = size};
    if (!deadline_call(deadline_process(process->pid), DEADLINE_BRIEF, run_read, free, job)) {
        process->memory_answered_at = 0;
        process->memory_is_stalled = true;
        errno = ETIMEDOUT;
        return 0;
    }
    process->memory_answered_at = clock_monotonic();
    struct read_job done = *job;
    memcpy(bytes, job->bytes, done.size);
    free(job);
    errno = done.error;
    return done.size;
}

/* A sample may take dozens of reads, and a deadline call costs several times as much as one of them. */
size_t runtime_read(const struct thread *thread, uint64_t address, void *bytes, size_t size)
{
    const struct process *process = thread->process;
    return !process->space.has_remote_files && clock_monotonic() - process->memory_answered_at < TRUST_TIME
               ? read_memory(process->pid, thread->tid, address, bytes, size)
               : runtime_read_anywhere(thread, address, bytes, size);
}
