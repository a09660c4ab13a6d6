#include "daemon/pipeline/watchdog.h"

#define LONGEST_INTERVAL (2 * SECOND)
#define LONGEST_PATIENCE (30 * SECOND)
/* The collector sleeps for up to a second when all is well. */
#define SHORTEST_PATIENCE (3 * SECOND)

enum {
    WRITER_PATIENCE_FACTOR = 4, /* It waits long for the symbol helper, and has a queue to absorb that. */
};

void watchdog_init(struct watchdog *watchdog, int64_t limit)
{
    *watchdog = (struct watchdog){.interval = LONGEST_INTERVAL, .patience = LONGEST_PATIENCE};
    if (limit && limit / 4 < watchdog->interval)
        watchdog->interval = limit / 4;
    if (limit && limit < watchdog->patience)
        watchdog->patience = limit > SHORTEST_PATIENCE ? limit : SHORTEST_PATIENCE;
}

void thread_watch_update(struct thread_watch *watch, struct thread_look look, int64_t interval)
{
    int64_t used = look.cpu_time - watch->last.cpu_time;
    if (look.progress != watch->last.progress) {
        watch->blocked = watch->spun = 0;
    } else {
        /* One that is short of memory sleeps on each page, but runs in between. */
        watch->blocked = used || look.is_runnable ? 0 : watch->blocked + interval;
        /* A virtual machine's pause is charged to whichever thread was running. */
        watch->spun += used < interval ? used : interval;
    }
    watch->last = look;
}

static void watch_thread(struct thread_watch *watch, struct thread_handle thread, int64_t progress,
                         int64_t interval)
{
    struct thread_look look = {.progress = progress};
    struct timespec used;
    if (thread.tid && clock_gettime(thread.cpu_clock, &used) == 0) {
        look.cpu_time = used.tv_sec * SECOND + used.tv_nsec;
        look.is_runnable = progress == watch->last.progress && thread_state(thread) == 'R';
    }
    thread_watch_update(watch, look, interval);
}

const char *watchdog_check(struct watchdog *watchdog, struct pipeline *pipeline)
{
    struct sampler_report sampler = sampler_report(pipeline->sampler);
    struct writer_report writer = writer_report(pipeline->writer);
    int64_t interval = watchdog->interval, patience = watchdog->patience;
    watch_thread(&watchdog->collector, sampler.thread, sampler.polled_at, interval);
    watch_thread(&watchdog->writer, writer.thread,
                 writer.step == WRITER_IDLE ? clock_monotonic() : writer.step_began, interval);
    /* If this run never had a sample, the next would fare no better. */
    bool went_blind = writer.audit.sampled && health_is_blind(&writer, &sampler);
    if (!watchdog->blind)
        watchdog->blind_windows = writer.blind_windows;
    watchdog->blind = went_blind ? watchdog->blind + interval : 0;

    /* A restart would lose the windows that wait. */
    if (*writer.spool_problem)
        return NULL;
    if (watchdog->collector.blocked >= patience)
        return "the collector is hung";
    if (watchdog->collector.spun >= patience)
        return "the collector is stuck in a loop";
    if (writer.step == WRITER_NAMING && watchdog->writer.blocked >= WRITER_PATIENCE_FACTOR * patience)
        return "naming is hung";
    if (watchdog->writer.spun >= WRITER_PATIENCE_FACTOR * patience)
        return "the writer is stuck in a loop";
    /* Records of an old loss look the same, until the next window comes. */
    bool stays_blind = watchdog->blind >= patience && writer.blind_windows > watchdog->blind_windows;
    return stays_blind && writer.step == WRITER_IDLE ? "samples have stopped arriving" : NULL;
}
