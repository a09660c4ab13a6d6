#include "lib/base/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/vector.h"

/* What was too slow once is left alone for this long, or it would take up all of its caller's time. */
#define REST SECOND
#define POLL_INTERVAL (10 * MILLISECOND)

enum {
    STACK_BYTES = 512 << 10
};

struct worker {
    sem_t started, finished;
    void (*run)(void *job); /* NULL to make it quit. */
    void (*discard)(void *job);
    void *job;

    /* Under the lock. */
    pid_t tid;
    uint64_t resource;
    int64_t timeout, step_started_at;
    bool is_running;
    struct stall *stall; /* Once it has been abandoned. */
};

struct stall {
    uint64_t resource;
    int64_t started_at;
    int64_t ended_at; /* Or 0 while its thread is stuck. */
    VECTOR(int) to_close;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stall stalls[DEADLINE_MAX_STUCK];
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t own_worker;
static __thread struct worker *this_worker; /* Set on a worker's thread. */
static __thread uint64_t failures;

uint64_t deadline_file_system(dev_t device)
{
    return hash_pair('f', device);
}

uint64_t deadline_process(pid_t pid)
{
    return hash_pair('p', (uint32_t)pid);
}

uint64_t deadline_file_system_of(int fd)
{
    struct statx status = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status);
    return deadline_file_system(makedev(status.stx_dev_major, status.stx_dev_minor));
}

uint64_t deadline_failures(void)
{
    return failures;
}

static bool is_stuck(const struct stall *stall)
{
    return stall->started_at && !stall->ended_at;
}

/* The record of the stall that ended longest ago, or NULL if all are stuck. */
static struct stall *spare_stall(void)
{
    struct stall *spare = NULL;
    for (struct stall *stall = stalls; stall < stalls + DEADLINE_MAX_STUCK; stall++)
        if (!is_stuck(stall) && (!spare || stall->ended_at < spare->ended_at))
            spare = stall;
    return spare;
}

/* What keeps a call from starting, or NULL. */
static struct stall *find_obstacle(uint64_t resource, int64_t timeout, int64_t now)
{
    struct stall *resting = NULL;
    for (struct stall *stall = stalls; stall < stalls + DEADLINE_MAX_STUCK; stall++) {
        if (stall->resource != resource)
            continue;
        if (is_stuck(stall))
            return stall;
        if (timeout <= DEADLINE_BRIEF && now - stall->ended_at < REST)
            resting = stall;
    }
    return resting || spare_stall() ? resting : stalls;
}

/* A call that a hastier thread gave up on may yet return within @timeout. */
static bool admit(uint64_t resource, int64_t timeout)
{
    for (;;) {
        int64_t now = clock_monotonic();
        pthread_mutex_lock(&lock);
        const struct stall *stall = find_obstacle(resource, timeout, now);
        bool is_hopeful = stall && is_stuck(stall) && now - stall->started_at < timeout;
        pthread_mutex_unlock(&lock);
        if (!is_hopeful)
            return !stall;
        usleep(POLL_INTERVAL / MICROSECOND);
    }
}

static void end_stall(struct worker *worker)
{
    worker->discard(worker->job);
    struct stall *stall = worker->stall;
    pthread_mutex_lock(&lock);
    while (stall->to_close.count) {
        int fd = stall->to_close.items[--stall->to_close.count];
        pthread_mutex_unlock(&lock);
        close(fd);
        pthread_mutex_lock(&lock);
    }
    vector_deinit(&stall->to_close);
    stall->ended_at = clock_monotonic();
    pthread_mutex_unlock(&lock);
}

static void *work(void *context)
{
    struct worker *worker = this_worker = context;
    pthread_setname_np(pthread_self(), "loader");
    pthread_mutex_lock(&lock);
    worker->tid = gettid();
    pthread_mutex_unlock(&lock);
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->started)) == 0 && worker->run) {
        worker->run(worker->job);
        pthread_mutex_lock(&lock);
        worker->is_running = false;
        bool is_abandoned = worker->stall;
        pthread_mutex_unlock(&lock);
        if (is_abandoned) {
            end_stall(worker);
            break;
        }
        sem_post(&worker->finished);
    }
    free(worker);
    return NULL;
}

static void dismiss(void *context)
{
    struct worker *worker = context;
    worker->run = NULL;
    sem_post(&worker->started);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child has none of the threads. */
static void reset_after_fork(void)
{
    free(pthread_getspecific(own_worker));
    pthread_setspecific(own_worker, NULL);
    memset(stalls, 0, sizeof(stalls));
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    pthread_key_create(&own_worker, dismiss);
    pthread_atfork(lock_for_fork, unlock_after_fork, reset_after_fork);
}

static struct worker *find_worker(void)
{
    pthread_once(&once, set_up);
    struct worker *worker = pthread_getspecific(own_worker);
    if (worker)
        return worker;
    worker = memory_allocate(1, sizeof(*worker));
    sem_init(&worker->started, 0, 0);
    sem_init(&worker->finished, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &original);
    if (pthread_create(&(pthread_t){0}, &attributes, work, worker) != 0)
        free(TAKE(worker));
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    pthread_attr_destroy(&attributes);
    pthread_setspecific(own_worker, worker);
    return worker;
}

/* On a starved host, or after the whole process was stopped, a worker is late without being blocked. */
static bool wants_cpu(pid_t tid)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
    SCOPED_FREE char *text = tid ? file_read_all(path, 4096, NULL) : NULL;
    const char *name_end = text ? strrchr(text, ')') : NULL;
    return !tid || (name_end && strncmp(name_end, ") R", strlen(") R")) == 0);
}

/* Returns false if it had to abandon the worker. */
static bool await(struct worker *worker, int64_t until)
{
    for (bool was_blocked = false;;) {
        struct timespec limit = {until / SECOND, until % SECOND};
        if (TEMP_FAILURE_RETRY(sem_clockwait(&worker->finished, CLOCK_MONOTONIC, &limit)) == 0) {
            /* This orders the job's memory for ThreadSanitizer, which does not know sem_clockwait. */
            pthread_mutex_lock(&lock);
            pthread_mutex_unlock(&lock);
            return true;
        }
        pthread_mutex_lock(&lock);
        pid_t tid = worker->tid;
        pthread_mutex_unlock(&lock);
        bool is_blocked = !wants_cpu(tid);

        int64_t now = clock_monotonic();
        pthread_mutex_lock(&lock);
        until = worker->step_started_at + worker->timeout;
        is_blocked = is_blocked && worker->is_running && now >= until;
        struct stall *stall = worker->stall = is_blocked && was_blocked ? spare_stall() : NULL;
        if (stall)
            *stall = (struct stall){.resource = worker->resource, .started_at = worker->step_started_at};
        pthread_mutex_unlock(&lock);
        if (stall)
            return false;
        was_blocked = is_blocked;
        until = until > now ? until : now + POLL_INTERVAL;
    }
}

static bool hand_over(struct worker *worker, uint64_t resource, int64_t timeout)
{
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&lock);
    worker->resource = resource;
    worker->timeout = timeout;
    worker->step_started_at = now;
    worker->is_running = true;
    pthread_mutex_unlock(&lock);
    sem_post(&worker->started);
    if (await(worker, now + timeout))
        return true;
    pthread_setspecific(own_worker, NULL);
    return false;
}

bool deadline_call(uint64_t resource, int64_t timeout, void (*run)(void *job), void (*discard)(void *job),
                   void *job)
{
    if (this_worker ? !deadline_step(resource) : !admit(resource, timeout)) {
        discard(job);
        failures++;
        return false;
    }
    /* Where no thread can be made, the risk of a hang is better than the certainty of no names. */
    struct worker *worker = this_worker ? NULL : find_worker();
    if (!worker) {
        run(job);
        return true;
    }
    worker->run = run;
    worker->discard = discard;
    worker->job = job;
    bool is_done = hand_over(worker, resource, timeout);
    failures += !is_done;
    return is_done;
}

bool deadline_step(uint64_t resource)
{
    struct worker *worker = this_worker;
    if (!worker)
        return true;
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&lock);
    bool may_go_on = !worker->stall && !find_obstacle(resource, worker->timeout, now);
    if (may_go_on) {
        worker->resource = resource;
        worker->step_started_at = now;
    }
    pthread_mutex_unlock(&lock);
    return may_go_on;
}

void deadline_extend(void)
{
    if (!this_worker)
        return;
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&lock);
    this_worker->step_started_at = now;
    pthread_mutex_unlock(&lock);
}

struct file_job {
    int fd, error;
    struct stat status;
    uint64_t offset;
    size_t size;
    char bytes[];
};

static struct file_job *file_job_create(int fd, size_t size, uint64_t offset)
{
    struct file_job *job = memory_resize(NULL, 1, sizeof(*job) + size);
    *job = (struct file_job){.fd = fd, .offset = offset, .size = size};
    return job;
}

static void run_stat(void *context)
{
    struct file_job *job = context;
    job->error = fstat(job->fd, &job->status) == 0 ? 0 : errno;
}

static void run_read(void *context)
{
    struct file_job *job = context;
    job->error = file_read_at(job->fd, job->bytes, job->size, job->offset) ? 0 : EIO;
}

/* Returns @job if it succeeded. */
static struct file_job *call_file_job(uint64_t resource, int64_t timeout, void (*run)(void *job),
                                      struct file_job *job)
{
    if (!deadline_call(resource, timeout, run, free, job)) {
        errno = ETIMEDOUT;
        return NULL;
    }
    int error = job->error;
    if (error)
        free(TAKE(job));
    errno = error;
    return job;
}

bool deadline_stat(uint64_t resource, int64_t timeout, int fd, struct stat *status)
{
    SCOPED_FREE struct file_job *job = call_file_job(resource, timeout, run_stat, file_job_create(fd, 0, 0));
    if (job)
        *status = job->status;
    return job;
}

bool deadline_read_at(uint64_t resource, int64_t timeout, int fd, void *bytes, size_t size, uint64_t offset)
{
    SCOPED_FREE struct file_job *job =
        call_file_job(resource, timeout, run_read, file_job_create(fd, size, offset));
    if (job)
        memcpy(bytes, job->bytes, size);
    return job;
}

static void run_close(void *context)
{
    close(((struct file_job *)context)->fd);
}

void deadline_close(uint64_t resource, int fd)
{
    if (fd < 0)
        return;
    pthread_mutex_lock(&lock);
    struct stall *stall = find_obstacle(resource, DEADLINE_PATIENT, clock_monotonic());
    if (stall)
        vector_push(&stall->to_close, fd);
    pthread_mutex_unlock(&lock);
    if (stall)
        return;
    struct worker *worker = this_worker ? NULL : find_worker();
    if (!worker) {
        close(fd);
        return;
    }
    struct file_job *job = file_job_create(fd, 0, 0);
    worker->run = run_close;
    worker->discard = free;
    worker->job = job;
    if (hand_over(worker, resource, DEADLINE_BRIEF))
        free(job);
}
