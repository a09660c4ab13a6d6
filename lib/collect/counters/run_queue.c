#include "lib/collect/counters/run_queue.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/process/procfs.h"

/* Less CPU time than this is left for a later reading to explain. */
#define TOLERANCE (200 * MICROSECOND)

enum {
    FEW_THREADS = 16,      /* So many are all read, whenever one of them ran. */
    ACTIVE_READINGS = 3,   /* A thread goes first until it has been idle for so many. */
    LISTINGS_PER_READ = 8, /* So many threads are listed in the time that one is read. */
};

struct reading {
    struct run_queue *queue;
    pid_t pid;
    int64_t allowance;
    uint64_t delay;
};

void run_queue_deinit(struct run_queue *queue)
{
    vector_deinit(&queue->threads);
}

bool run_queue_is_counted(void)
{
    return access("/proc/self/schedstat", R_OK) == 0;
}

static void read_thread(struct reading *reading, struct thread_count *thread)
{
    char text[96];
    snprintf(text, sizeof(text), "/proc/%d/task/%d/schedstat", reading->pid, thread->tid);
    SCOPED_FD int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    reading->allowance--;
    thread->read_in = reading->queue->readings;
    thread->is_gone = length < 0 && (errno == ENOENT || errno == ESRCH);
    if (length <= 0)
        return;
    text[length] = '\0';
    char *next;
    uint64_t running = strtoull(text, &next, 10), delay = strtoull(next, NULL, 10);
    /* Its id has passed to another thread. */
    if (running < thread->running || delay < thread->delay)
        thread->running = thread->delay = 0;
    if (running > thread->running) {
        thread->idle_readings = 0;
        reading->queue->runner = thread->tid;
    } else if (thread->idle_readings < ACTIVE_READINGS) {
        thread->idle_readings++;
    }
    reading->queue->unexplained -= (int64_t)(running - thread->running);
    reading->delay += delay - thread->delay;
    thread->running = running;
    thread->delay = delay;
}

/* Brings the threads up to date. New ones count as active. */
static void list_threads(struct reading *reading)
{
    struct run_queue *queue = reading->queue;
    SCOPED(id_list_deinit) struct id_list tids = {0};
    procfs_list_threads(reading->pid, &tids);
    reading->allowance -= (int64_t)tids.count / LISTINGS_PER_READ;
    if (!tids.count)
        return;
    SCOPED_FREE struct thread_count *old = TAKE(queue->threads.items);
    size_t old_count = queue->threads.count, at = 0;
    queue->threads.count = queue->threads.capacity = 0;
    vector_reserve(&queue->threads, tids.count);
    vector_for_each (tid, &tids) {
        while (at < old_count && old[at].tid < *tid)
            at++;
        bool is_known = at < old_count && old[at].tid == *tid && !old[at].is_gone;
        vector_push(&queue->threads, is_known ? old[at] : (struct thread_count){.tid = *tid});
    }
}

static bool is_unread(const struct run_queue *queue, const struct thread_count *thread)
{
    return thread->read_in != queue->readings && !thread->is_gone;
}

/* Threads take turns, so that a short allowance leaves none out for good. */
static void read_active_threads(struct reading *reading)
{
    struct run_queue *queue = reading->queue;
    size_t count = queue->threads.count;
    for (size_t i = 0; i < count; i++) {
        size_t at = (queue->next + i) % count;
        struct thread_count *thread = &queue->threads.items[at];
        if (count > FEW_THREADS && reading->allowance <= 0) {
            queue->next = at;
            return;
        }
        if (is_unread(queue, thread) && (count <= FEW_THREADS || thread->idle_readings < ACTIVE_READINGS))
            read_thread(reading, thread);
    }
}

static void read_idle_threads(struct reading *reading)
{
    struct run_queue *queue = reading->queue;
    size_t count = queue->threads.count;
    for (; queue->unexplained > TOLERANCE && queue->passed < count; queue->passed++, queue->next++) {
        struct thread_count *thread = &queue->threads.items[queue->next %= count];
        if (!is_unread(queue, thread))
            continue;
        if (reading->allowance <= 0)
            return;
        read_thread(reading, thread);
    }
    /* After a whole round, the rest was spent by threads that have exited. */
    if (queue->unexplained > TOLERANCE)
        queue->unexplained = 0;
    queue->passed = 0;
}

void run_queue_skip_past(struct run_queue *queue, pid_t pid)
{
    struct reading reading = {.queue = queue, .pid = pid};
    list_threads(&reading);
    vector_for_each (thread, &queue->threads) {
        read_thread(&reading, thread);
        thread->idle_readings = ACTIVE_READINGS;
    }
    queue->unexplained = 0;
}

uint64_t run_queue_read(struct run_queue *queue, pid_t pid, uint64_t running, int64_t *allowance)
{
    struct reading reading = {.queue = queue, .pid = pid, .allowance = *allowance};
    queue->readings++;
    queue->unexplained += (int64_t)running;
    read_active_threads(&reading);
    if (queue->unexplained > TOLERANCE || !queue->threads.count) {
        list_threads(&reading);
        read_active_threads(&reading);
        read_idle_threads(&reading);
    }
    /* Threads run on while they are read, but a large lead would hide the next one that wakes. */
    if (queue->unexplained < -SECOND)
        queue->unexplained = 0;
    *allowance = reading.allowance;
    return reading.delay;
}
