#include "lib/source/bpf/looker.h"

void look_scope_deinit(struct look_scope *scope)
{
    id_list_deinit(&scope->pids);
    id_list_deinit(&scope->tids);
    free(scope->folder);
    *scope = (struct look_scope){0};
}

#if HAVE_BPF

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/hash.h"
#include "lib/base/threads.h"
#include "lib/source/bpf/loader.h"

#define SHORTEST_PAUSE (500 * MICROSECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
#define LONGEST_STOP (500 * MILLISECOND)
#define SHORTEST_SLICE (100 * MICROSECOND)

enum {
    MAX_WEIGHT = 3, /* A late look stands for up to this many periods. Any more count as lost. */
    COPIES_PER_LOOK = 256,
    MAX_SAVED_COPIES = 16384,
    IDS_PER_READ = 1024,
};

struct looker {
    pthread_t thread;
    struct bpf_fds program;
    struct states_control *control;
    int64_t period, started_at;
    void (*list_processes)(const char *folder, struct id_list *pids);

    /* The thread's own. */
    struct look_scope scope;
    uint64_t random, saved_copies;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct look_scope next_scope;
    bool has_next_scope, is_stopping, has_ended, is_abandoned;
    uint64_t periods; /* That looks have stood for. */
};

static void destroy(struct looker *looker)
{
    if (looker->control)
        munmap(looker->control, sizeof(*looker->control));
    bpf_fds_close(&looker->program);
    look_scope_deinit(&looker->scope);
    look_scope_deinit(&looker->next_scope);
    free(looker);
}

/* Returns false if it is to stop. */
static bool sleep_until(struct looker *looker, int64_t time)
{
    SCOPED_LOCK(&looker->lock);
    while (!looker->is_stopping && condition_wait_until(&looker->changed, &looker->lock, time))
        ;
    return !looker->is_stopping;
}

/* With neither id, it visits all threads. Returns a negative errno after a failure. */
static int open_iterator(const struct looker *looker, pid_t pid, pid_t tid)
{
    union bpf_iter_link_info chosen = {.task = {.tid = (uint32_t)tid, .pid = (uint32_t)pid}};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &chosen, .iter_info_len = sizeof(chosen));
    SCOPED_FD int link = bpf_link_create(looker->program.items[0], 0, BPF_TRACE_ITER, &options);
    return link < 0 ? link : bpf_iter_create(link);
}

struct round {
    struct id_list known;
    VECTOR(pid_t) waiting;
};

static void round_deinit(struct round *round)
{
    id_list_deinit(&round->known);
    vector_deinit(&round->waiting);
}

static void add_process(struct round *round, pid_t pid)
{
    if (pid > 0 && id_list_add(&round->known, pid))
        vector_push(&round->waiting, pid);
}

/* The program pauses while the loader has too many of its records to handle. */
static bool visit(struct looker *looker, pid_t pid, pid_t tid, struct round *children)
{
    SCOPED_FD int fd = open_iterator(looker, pid, tid);
    for (int64_t pause = SHORTEST_PAUSE; fd >= 0;) {
        pid_t ids[IDS_PER_READ];
        uint64_t sent = looker->control->sent_bytes;
        ssize_t size = read(fd, ids, sizeof(ids));
        if (size == 0)
            return true;
        for (ssize_t i = 0; children && i < size / (ssize_t)sizeof(*ids); i++)
            add_process(children, ids[i]);
        if (size > 0)
            continue;
        pause = sent != looker->control->sent_bytes ? SHORTEST_PAUSE
                : pause < LONGEST_PAUSE             ? 2 * pause
                                                    : pause;
        if (errno != EAGAIN || !sleep_until(looker, clock_monotonic() + pause))
            break;
    }
    return false;
}

static bool visit_scope(struct looker *looker)
{
    const struct look_scope *scope = &looker->scope;
    if (scope->everything)
        return visit(looker, 0, 0, NULL);
    SCOPED(round_deinit) struct round round = {0};
    if (scope->folder)
        looker->list_processes(scope->folder, &round.known);
    vector_for_each (pid, &round.known)
        if (*pid > 0)
            vector_push(&round.waiting, *pid);
    vector_for_each (pid, &scope->pids)
        add_process(&round, *pid);
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < round.waiting.count; i++)
        is_whole = visit(looker, round.waiting.items[i], 0, &round);
    for (size_t i = 0; is_whole && i < scope->tids.count; i++)
        is_whole = visit(looker, 0, scope->tids.items[i], NULL);
    return is_whole;
}

static void take_next_scope(struct looker *looker)
{
    SCOPED_LOCK(&looker->lock);
    if (!looker->has_next_scope)
        return;
    look_scope_deinit(&looker->scope);
    looker->scope = looker->next_scope;
    looker->next_scope = (struct look_scope){0};
    looker->has_next_scope = false;
}

/* Copies have a budget. Past it, a random share of the threads that need one stands for them all. */
static void plan_copies(struct looker *looker, uint64_t wanted)
{
    uint64_t made = wanted / looker->control->copy_one_in;
    uint64_t left = looker->saved_copies > made ? looker->saved_copies - made : 0;
    looker->saved_copies =
        left + COPIES_PER_LOOK < MAX_SAVED_COPIES ? left + COPIES_PER_LOOK : MAX_SAVED_COPIES;
    looker->control->copy_one_in = 1 + wanted / (looker->saved_copies + 1);
}

static void look(struct looker *looker, uint64_t weight)
{
    struct states_control *control = looker->control;
    take_next_scope(looker);
    control->look++;
    control->weight = weight;
    control->wanted_cgroup = looker->scope.wanted_cgroup;
    control->copies_wanted = 0;
    bool is_whole = visit_scope(looker);
    if (weight)
        plan_copies(looker, control->copies_wanted);
    SCOPED_LOCK(&looker->lock);
    looker->periods += is_whole ? weight : 0;
}

/*
 * A look that had to wait for another thread to block would find more waiting than there is. From Linux 6.12,
 * asking for short turns lets a thread in at once.
 */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {sizeof(attributes), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime = SHORTEST_SLICE};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* The monotonic time, near @time, at which the wall clock is at a multiple of the period. */
static int64_t nearest_boundary(const struct looker *looker, int64_t time)
{
    int64_t shifted = time + clock_realtime() - clock_monotonic() + looker->period / 2;
    return time + looker->period / 2 - shifted % looker->period;
}

static int64_t random_moment(struct looker *looker, int64_t period_start)
{
    return period_start + (int64_t)(hash_pair(looker->random++, 0) % (uint64_t)looker->period);
}

static void *keep_looking(void *context)
{
    struct looker *looker = context;
    ask_for_short_turns();
    look(looker, 0);
    int64_t start = nearest_boundary(looker, clock_monotonic() - looker->period / 2);
    int64_t moment = random_moment(looker, start);
    if (moment < clock_monotonic())
        moment = random_moment(looker, start += looker->period);
    while (sleep_until(looker, moment)) {
        int64_t periods = (clock_monotonic() - start) / looker->period + 1;
        look(looker, periods < MAX_WEIGHT ? (uint64_t)periods : MAX_WEIGHT);
        start = nearest_boundary(looker, start + periods * looker->period);
        moment = random_moment(looker, start);
    }
    pthread_mutex_lock(&looker->lock);
    bool is_abandoned = looker->is_abandoned;
    looker->has_ended = true;
    pthread_cond_broadcast(&looker->changed);
    pthread_mutex_unlock(&looker->lock);
    if (is_abandoned)
        destroy(looker);
    return NULL;
}

/* It has its own hold on all that it uses, in case it outlives its owner. */
static struct error *start(struct looker *looker, const struct looker_options *options)
{
    TRY(bpf_fds_keep(&looker->program, &options->program_fd, 1));
    TRY(bpf_share_map(options->control_fd, sizeof(*looker->control), (void **)&looker->control));
    looker->control->copy_one_in = 1;
    SCOPED_FD int trial = open_iterator(looker, getpid(), 0);
    if (trial < 0)
        return error_remedy(error_from_errno(-trial, "cannot iterate over threads"),
                            "Use Linux 6.1 or later, and let the daemon make the system call bpf.");
    return thread_start(&looker->thread, "looker", keep_looking, looker);
}

struct error *looker_start(const struct looker_options *options, struct look_scope *scope,
                           struct looker **looker)
{
    struct looker *created = memory_allocate(1, sizeof(*created));
    *created = (struct looker){.period = options->period,
                               .started_at = clock_monotonic(),
                               .list_processes = options->list_processes,
                               .random = hash_random_seed(),
                               .saved_copies = MAX_SAVED_COPIES};
    looker_set_scope(created, scope);
    struct error *error = start(created, options);
    if (error)
        destroy(created);
    else
        *looker = created;
    return error;
}

void looker_set_scope(struct looker *looker, struct look_scope *scope)
{
    SCOPED_LOCK(&looker->lock);
    look_scope_deinit(&looker->next_scope);
    looker->next_scope = *scope;
    looker->has_next_scope = true;
    *scope = (struct look_scope){0};
}

static bool await_end(struct looker *looker)
{
    SCOPED_LOCK(&looker->lock);
    looker->is_stopping = true;
    pthread_cond_broadcast(&looker->changed);
    int64_t deadline = clock_monotonic() + LONGEST_STOP;
    while (!looker->has_ended && condition_wait_until(&looker->changed, &looker->lock, deadline))
        ;
    looker->is_abandoned = !looker->has_ended;
    return looker->has_ended;
}

void looker_stop(struct looker *looker)
{
    if (!looker)
        return;
    pthread_t thread = looker->thread;
    if (!await_end(looker)) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, NULL);
    destroy(looker);
}

uint64_t looker_missed_periods(struct looker *looker)
{
    /* The first may have had no look, and the latest may yet be made up for. */
    int64_t due = (clock_monotonic() - looker->started_at) / looker->period - MAX_WEIGHT - 1;
    SCOPED_LOCK(&looker->lock);
    return due > (int64_t)looker->periods ? (uint64_t)due - looker->periods : 0;
}

#endif
