#include "daemon/pipeline/health.h"

#include "lib/base/file.h"
#include "lib/base/units.h"

#define LONGEST_SILENCE (10 * SECOND)
/* A large debug file or a compaction takes a while, and the queue loses nothing meanwhile. */
#define LONGEST_STEP (30 * SECOND)
#define LEAST_BLIND_TIME (2 * SECOND)

enum {
    LEAST_BLIND_WINDOWS = 2, /* One alone may be the record of a loss that is over. */
    LEAST_BLIND_SAMPLES = 100,
    MAX_STAT_BYTES = 4096,
};

const char *stage_name(enum stage stage)
{
    static const char *const names[STAGES] = {"events", "collector", "naming", "disk"};
    return names[stage];
}

char thread_state(struct thread_handle thread)
{
    SCOPED_FREE char *path = string_format("/proc/self/task/%d/stat", thread.tid);
    SCOPED_FREE char *line = file_read_all(path, MAX_STAT_BYTES, NULL);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    if (!name_end || !name_end[1])
        return 0;
    return name_end[2];
}

static const char *describe_thread(struct thread_handle thread)
{
    switch (thread_state(thread)) {
    case 'R':
        return "is busy or short of CPU time";
    case 'D':
        return "is waiting for a file system or for memory";
    case 'T':
    case 't':
        return "has been stopped";
    case 0:
        return "is not running";
    default:
        return "is blocked";
    }
}

bool health_is_blind(const struct writer_report *writer, const struct sampler_report *sampler)
{
    return writer->blind_windows >= LEAST_BLIND_WINDOWS && writer->blind_time >= LEAST_BLIND_TIME &&
           writer->blind_time / SECOND * sampler->frequency >= LEAST_BLIND_SAMPLES;
}

static void check_writer(struct health *health, const struct writer_report *writer, size_t queued,
                         int64_t window)
{
    int64_t spent = clock_monotonic() - writer->step_began;
    /* An idle writer is due to wake once in each window. A starved one does not. */
    int64_t overdue = writer->step != WRITER_IDLE ? spent : queued ? spent - window : 0;
    bool is_full = queued >= SLICE_QUEUE_LENGTH;
    bool stalled = overdue >= LONGEST_STEP || (is_full && overdue >= SECOND);
    health->disk_is_hung = stalled && writer->step == WRITER_SAVING;
    if ((stalled || is_full) && !health->disk_is_hung)
        health->problems[STAGE_NAMING] =
            error_remedy(stalled ? error_create("naming has stalled for %s: the writer %s",
                                                format_duration(spent).text, describe_thread(writer->thread))
                                 : error_create("the writer cannot keep up, so windows are being dropped"),
                         "Check the host's load, and the file systems that hold programs and debug files.");
    if (health->disk_is_hung)
        health->problems[STAGE_DISK] =
            error_remedy(error_create("saving has stalled for %s: the writer %s", format_duration(spent).text,
                                      describe_thread(writer->thread)),
                         "Check the disk under --state-dir. A restart would lose the windows that wait.");
    else if (*writer->problem)
        health->problems[STAGE_DISK] = error_remedy(error_create("%s", writer->problem),
                                                    "The newest windows wait until they can be saved.");
}

void health_init(struct health *health, struct pipeline *pipeline)
{
    *health = (struct health){0};
    struct sampler_report sampler = sampler_report(pipeline->sampler);
    struct writer_report writer = writer_report(pipeline->writer);
    if (health_is_blind(&writer, &sampler))
        health->problems[STAGE_EVENTS] =
            error_remedy(error_create("no samples arrive, though the target has used %s of CPU time",
                                      format_duration(writer.blind_time).text),
                         "See the notes in `smolder status`, and run `smolder doctor`.");
    int64_t silence = clock_monotonic() - sampler.polled_at;
    if (silence >= LONGEST_SILENCE)
        health->problems[STAGE_COLLECTOR] =
            error_remedy(error_create("the collector has stalled for %s: it %s",
                                      format_duration(silence).text, describe_thread(sampler.thread)),
                         "Check the host's load, and the file systems that hold programs.");
    check_writer(health, &writer, slice_queue_count(&pipeline->queue), sampler.window);
}

void health_deinit(struct health *health)
{
    for (size_t stage = 0; stage < STAGES; stage++)
        error_destroy(health->problems[stage]);
}

enum stage health_failing_stage(const struct health *health)
{
    enum stage stage = STAGE_EVENTS;
    while (stage < STAGES && !health->problems[stage])
        stage++;
    return stage;
}
