#include "cli/top/live_sampler.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "lib/base/threads.h"

struct live_sampler {
    struct recorder *recorder;
    int64_t interval, due;
    pthread_t thread;
    bool started;
    int ready_fd, stop_fd;
    struct window *sealed; /* Atomic. The flag below is written before it. */
    bool target_exited;
};

static int64_t step(void *context, bool is_told_to_stop)
{
    struct live_sampler *sampler = context;
    if (is_told_to_stop)
        return RECORDER_STOP;
    if (__atomic_load_n(&sampler->sealed, __ATOMIC_ACQUIRE))
        return clock_monotonic() + sampler->interval;
    bool exited = recorder_target_exited(sampler->recorder);
    if (!exited && clock_monotonic() < sampler->due)
        return sampler->due;
    __atomic_store_n(&sampler->target_exited, exited, __ATOMIC_RELAXED);
    __atomic_store_n(&sampler->sealed, recorder_seal(sampler->recorder), __ATOMIC_RELEASE);
    eventfd_write(sampler->ready_fd, 1);
    sampler->due = clock_monotonic() + sampler->interval;
    return exited ? RECORDER_STOP : sampler->due;
}

static void *run(void *context)
{
    struct live_sampler *sampler = context;
    sampler->due = clock_monotonic() + sampler->interval;
    recorder_run(sampler->recorder, (struct recorder_client){step, sampler, sampler->stop_fd});
    return NULL;
}

static struct error *start(struct live_sampler *sampler, const struct recorder_options *options)
{
    if (sampler->ready_fd < 0 || sampler->stop_fd < 0)
        return error_from_errno(errno, "cannot start sampling");
    TRY(recorder_create(options, &sampler->recorder));
    TRY(thread_start(&sampler->thread, "collector", run, sampler));
    sampler->started = true;
    return NULL;
}

struct error *live_sampler_create(const struct recorder_options *options, int64_t interval,
                                  struct live_sampler **sampler)
{
    struct live_sampler *created = memory_allocate(1, sizeof(*created));
    *created = (struct live_sampler){.interval = interval,
                                     .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                     .stop_fd = eventfd(0, EFD_CLOEXEC)};
    struct error *error = start(created, options);
    if (error)
        live_sampler_destroy(created);
    else
        *sampler = created;
    return error;
}

void live_sampler_destroy(struct live_sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->started) {
        eventfd_write(sampler->stop_fd, 1);
        pthread_join(sampler->thread, NULL);
    }
    window_destroy(sampler->sealed);
    recorder_destroy(sampler->recorder);
    scope_close(&sampler->ready_fd);
    scope_close(&sampler->stop_fd);
    free(sampler);
}

int live_sampler_fd(const struct live_sampler *sampler)
{
    return sampler->ready_fd;
}

struct window *live_sampler_take(struct live_sampler *sampler, bool *target_exited)
{
    eventfd_t count;
    if (eventfd_read(sampler->ready_fd, &count) != 0)
        return NULL;
    struct window *window = __atomic_load_n(&sampler->sealed, __ATOMIC_ACQUIRE);
    *target_exited = __atomic_load_n(&sampler->target_exited, __ATOMIC_RELAXED);
    __atomic_store_n(&sampler->sealed, NULL, __ATOMIC_RELEASE);
    return window;
}
