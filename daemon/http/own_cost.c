#include "daemon/http/own_cost.h"

#include <sys/resource.h>

#include "lib/base/clock.h"
#include "lib/base/id_list.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"

/* Only this process has rings to leave out. For the others, the kernel's sum costs far less than its list. */
static uint64_t read_memory(pid_t pid)
{
    SCOPED_FREE char *path = string_format("/proc/%d/%s", pid, pid == getpid() ? "smaps" : "smaps_rollup");
    char buffer[BUFSIZ];
    SCOPED_FILE FILE *file = fopen(path, "re");
    /* stdio would read a file in /proc 1 KiB at a time. */
    if (file)
        setvbuf(file, buffer, _IOFBF, sizeof(buffer));
    SCOPED_FREE char *line = NULL;
    uint64_t kibibytes = 0;
    bool in_ring = false;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        if (text_starts_with(line, "Pss:")) {
            kibibytes += in_ring ? 0 : strtoull(line + strlen("Pss:"), NULL, 10);
            in_ring = false;
        }
        in_ring |= text_ends_with(line, "[perf_event]\n") || text_ends_with(line, "anon_inode:bpf-map\n");
    }
    return kibibytes * 1024;
}

/* A child is listed under the thread that started it. */
static void list_children(struct id_list *children)
{
    SCOPED(id_list_deinit) struct id_list threads = {0};
    id_list_read_directory(&threads, "/proc/self/task");
    vector_for_each (thread, &threads) {
        SCOPED_FREE char *path = string_format("/proc/self/task/%d/children", *thread);
        SCOPED_FILE FILE *file = fopen(path, "re");
        for (int child; file && fscanf(file, "%d", &child) == 1;)
            id_list_add(children, child);
    }
}

static int64_t nanoseconds_of(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

struct own_cost own_cost_measure(void)
{
    struct rusage ended = {0};
    getrusage(RUSAGE_CHILDREN, &ended);
    struct own_cost cost = {.cpu_time = nanoseconds_of(ended.ru_utime) + nanoseconds_of(ended.ru_stime)};
    SCOPED(id_list_deinit) struct id_list processes = {0};
    id_list_add(&processes, getpid());
    list_children(&processes);
    vector_for_each (pid, &processes) {
        clockid_t clock;
        struct timespec used;
        if (clock_getcpuclockid(*pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
            cost.cpu_time += used.tv_sec * SECOND + used.tv_nsec;
        cost.memory += read_memory(*pid);
    }
    SCOPED(id_list_deinit) struct id_list files = {0};
    id_list_read_directory(&files, "/proc/self/fd");
    cost.open_files = files.count;
    return cost;
}
