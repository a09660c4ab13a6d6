#include "cli/top/live_sampler.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

struct live_sampler {
    struct recorder *recorder;
    int64_t interval;
    pthread_t thread;
    bool started;
    int ready_fd, stop_fd;
    struct window *sealed; /* Atomic. The flag below is written before it. */
    bool target_exited;
};

static void *run(void *context)
{
    struct live_sampler *sampler = context;
    for (int64_t due = clock_monotonic() + sampler->interval;;) {
        int64_t timeout = recorder_timeout(sampler->recorder), left = due - clock_monotonic();
        struct pollfd waits[] = {{sampler->stop_fd, POLLIN, 0}, {recorder_fd(sampler->recorder), POLLIN, 0}};
        poll(waits, ARRAY_LENGTH(waits),
             (int)((left > 0 && left < timeout ? left : timeout) / MILLISECOND) + 1);
        if (waits[0].revents)
            return NULL;
        recorder_poll(sampler->recorder);
        bool exited = recorder_target_exited(sampler->recorder);
        if ((!exited && clock_monotonic() < due) || __atomic_load_n(&sampler->sealed, __ATOMIC_ACQUIRE))
            continue;
        __atomic_store_n(&sampler->target_exited, exited, __ATOMIC_RELAXED);
        __atomic_store_n(&sampler->sealed, recorder_seal(sampler->recorder), __ATOMIC_RELEASE);
        eventfd_write(sampler->ready_fd, 1);
        if (exited)
            return NULL;
        due = clock_monotonic() + sampler->interval;
    }
}

static struct error *start(struct live_sampler *sampler, const struct recorder_options *options)
{
    if (sampler->ready_fd < 0 || sampler->stop_fd < 0)
        return error_from_errno(errno, "cannot start sampling");
    TRY(recorder_create(options, &sampler->recorder));
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &original);
    int code = pthread_create(&sampler->thread, NULL, run, sampler);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    sampler->started = !code;
    return code ? error_from_errno(code, "cannot start sampling") : NULL;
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
