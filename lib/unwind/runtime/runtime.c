#include "lib/unwind/runtime/runtime.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/uio.h>

#include "lib/base/text.h"

const struct mapping *runtime_find_mapping(const struct process *process, const char *pattern)
{
    vector_for_each (mapping, &process->space.mappings)
        if (mapping->module && fnmatch(pattern, path_basename(mapping->module->path), 0) == 0)
            return mapping;
    return NULL;
}

size_t runtime_read(const struct thread *thread, uint64_t address, void *bytes, size_t size)
{
    /* A read is only sure to stop at an unmapped page between two pieces. */
    size_t first = 4096 - address % 4096 < size ? 4096 - address % 4096 : size;
    char *remote = (char *)address; // NOLINT(*-int-to-ptr)
    struct iovec to = {bytes, size}, from[] = {{remote, first}, {remote + first, size - first}};
    size_t pieces = first < size ? 2 : 1;
    ssize_t count = process_vm_readv(thread->tid, &to, 1, from, pieces, 0);
    if (count < 0 && errno == ESRCH && thread->tid != thread->process->pid)
        count = process_vm_readv(thread->process->pid, &to, 1, from, pieces, 0);
    return count > 0 ? (size_t)count : 0;
}
