#include "tests/unit/service_model.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/counters.h"
#include "lib/profile/merge.h"
#include "tests/unit/service_catalog.h"

#define START (INT64_C(1798168320) * SECOND)
#define MIB 1048576.0
#define ASLEEP ";do_syscall_64_[k];schedule_[k]"

enum {
    RATE = 99,
    MAX_SERVICES = 3,
    MAX_THREADS = 40,
    MAX_LULLS = 2,
    /* A thread's places beside the phases. */
    PLACE_QUEUED = PHASES,
    PLACES
};

/* In seconds from the start of history. */
struct stretch {
    int start, end;
};

struct service {
    const struct service_sort *sort;
    int threads, started, pid;
    double busy;    /* Threads that have a request, at the usual traffic. */
    bool is_closed; /* Its clients wait for each answer before they ask again. */
    double waver, memory, garbage, warm_up;
    int places[MAX_THREADS];

    /* Sums over the open window. */
    double time[PLACES], seen[PLACES], resident;
};

struct model {
    struct modelled_host *host;
    unsigned short random[3];
    bool has_waits, has_counters;
    int length, window;
    enum fault fault;
    struct stretch faulty, lulls[MAX_LULLS];
    double severity, lull_depth, swing, swing_phase;
    int job_every, job_offset, own_burst;
    struct service services[MAX_SERVICES]; /* The first has the fault. */
    int service_count;
    double hog, job, own, leaked, steal, disk_pressure, faulty_seconds; /* Sums over the open window. */
};

static double between(struct model *model, double low, double high)
{
    return low + (high - low) * erand48(model->random);
}

static bool chance(struct model *model, double probability)
{
    return erand48(model->random) < probability;
}

static double normal(struct model *model)
{
    double radius = sqrt(-2 * log(1 - erand48(model->random)));
    return radius * cos(between(model, 0, 2 * M_PI));
}

static double poisson(struct model *model, double mean)
{
    if (mean > 30)
        return round(mean + sqrt(mean) * normal(model));
    int count = 0;
    while ((mean += log(1 - erand48(model->random))) > 0)
        count++;
    return count;
}

static bool holds(struct stretch stretch, int second)
{
    return second >= stretch.start && second < stretch.end;
}

static int phase_of(enum fault fault)
{
    return fault == FAULT_LOCK       ? PHASE_LOCK
           : fault == FAULT_UPSTREAM ? PHASE_UPSTREAM
           : fault == FAULT_DISK     ? PHASE_DISK
                                     : PHASE_REGRESSION;
}

static void choose_times(struct model *model)
{
    bool is_young = chance(model, 0.3);
    model->window = is_young && chance(model, 0.6) ? 2 : 10;
    int lasts = (int)(is_young ? between(model, 20, 35) : between(model, 20, 200));
    int ago = chance(model, 0.4) ? 0 : (int)(is_young ? between(model, 3, 25) : between(model, 5, 300));
    if (model->fault == FAULT_LESS_TRAFFIC)
        ago = ago > 20 ? 0 : ago;
    int calm = (int)(is_young ? between(model, 25, 45) : between(model, 400, 3300));
    model->length = (calm + lasts + ago + model->window - 1) / model->window * model->window;
    model->faulty = (struct stretch){calm, ago ? calm + lasts : model->length};
    if (is_young)
        return;
    /* With no fault, the past is eventful up to the last few minutes. */
    int settled = model->fault == FAULT_NONE ? model->length - 90 : calm - 40;
    for (int i = 0; i < MAX_LULLS && chance(model, 0.6); i++) {
        int end = (int)between(model, 200, settled);
        model->lulls[i] = (struct stretch){end - (int)between(model, 30, fmin(400, end / 3.0)), end};
    }
    model->lull_depth = between(model, 0, 0.5);
    model->swing = between(model, 0, 0.4);
    model->swing_phase = between(model, 0, 2 * M_PI);
    model->job_every = chance(model, 0.5) ? (chance(model, 0.5) ? 60 : 120) : 0;
    model->job_offset = (int)between(model, 0, 60);
}

static void choose_services(struct model *model)
{
    int sort;
    do
        sort = (int)between(model, 0, SERVICE_SORTS);
    while (!service_sorts[sort].phases[phase_of(model->fault)].stack);
    model->service_count = (int)between(model, 1, MAX_SERVICES + 1);
    bool starts_quiet = chance(model, 0.4);
    int latest_start =
        model->length < 200 ? 4 : model->faulty.start - (model->fault == FAULT_NONE ? 330 : 45);
    for (int i = 0; i < model->service_count; i++, sort = (sort + 2) % SERVICE_SORTS) {
        struct service *service = &model->services[i];
        service->sort = &service_sorts[sort];
        service->pid = 100 + i;
        service->threads = (int)between(model, 1, service->sort->most_threads + 1);
        service->busy = fmin(between(model, 0.2, 0.6) * service->threads, between(model, 0.5, 2.5));
        service->is_closed = chance(model, 0.4);
        service->started = starts_quiet ? (int)between(model, 1, latest_start) : -1000;
        service->memory = between(model, 20, 900) * MIB;
        service->garbage = chance(model, 0.3) ? between(model, 0.05, 0.4) : 0;
        service->warm_up = between(model, 1, 8);
    }
}

static double traffic(struct model *model, struct service *service, int second)
{
    /* It wavers by about 7%, and remembers for some ten seconds. */
    service->waver = 0.9 * service->waver + 0.03 * normal(model);
    double level = exp(service->waver) * (1 + model->swing * sin(model->swing_phase + second / 900.0));
    for (int i = 0; i < MAX_LULLS; i++)
        level *= holds(model->lulls[i], second) ? model->lull_depth : 1;
    if (model->fault == FAULT_LESS_TRAFFIC && holds(model->faulty, second))
        level *= 0.5 * (1 - model->severity) * (model->severity < 0.8);
    return level;
}

/* Gives the mean number of threads in each place during one second. */
static void occupy(struct model *model, struct service *service, int second, double *threads)
{
    enum fault fault = holds(model->faulty, second) ? model->fault : FAULT_NONE;
    bool is_victim = service == model->services;
    double cost[PLACES] = {0}, cpu = 0, total = 0;
    for (int phase = 0; phase < PHASE_REST; phase++)
        cost[phase] = service->sort->phases[phase].share;
    if (is_victim && fault >= FAULT_LOCK && fault <= FAULT_DISK)
        cost[phase_of(fault)] += 3 * pow(fault == FAULT_LOCK ? 100 : 10, model->severity);
    if (is_victim && fault == FAULT_REGRESSION)
        cost[PHASE_REGRESSION] = 0.6 * pow(10, model->severity);
    /* Other threads queue behind the one that syncs. */
    if (is_victim && fault == FAULT_DISK && service->sort->phases[PHASE_LOCK].stack && service->threads > 2)
        cost[PHASE_LOCK] += 2 * cost[PHASE_DISK];
    for (int phase = 0; phase <= PHASE_REGRESSION; phase++)
        cpu += cost[phase];
    cost[PLACE_QUEUED] = cpu * (fault == FAULT_NEIGHBOUR            ? 1 + 3 * model->severity
                                : fault == FAULT_QUOTA && is_victim ? 4 + 30 * model->severity
                                : fault == FAULT_REGRESSION         ? 0.3
                                                                    : 0.03);
    for (int place = 0; place < PLACES; place++)
        total += cost[place];
    double stolen = fault == FAULT_STEAL ? 0.3 + 0.4 * model->severity : 0;
    double demand =
        fmin(service->busy * traffic(model, service, second), 0.95 * service->threads) * (1 - stolen);
    double rate = fmin(demand, service->threads / total);
    if (service->is_closed && demand > 0)
        rate = service->threads / (service->threads / demand - 1 + total);
    threads[PHASE_REST] = 0;
    for (int place = 0; place < PLACES; place++)
        threads[place] = rate * cost[place];
    /* A start is busy. */
    if (second < service->started + service->warm_up)
        threads[PHASE_PARSE] += fmin(0.8, fmax(service->threads - rate * total, 0));
    threads[PHASE_REST] = service->threads;
    for (int place = 0; place < PLACES; place++)
        threads[PHASE_REST] -= place == PHASE_REST ? 0 : threads[place];
    model->steal += is_victim ? 2 * stolen + 0.01 : 0;
    model->disk_pressure += 0.5 * fmin(threads[PHASE_DISK], 1) / model->service_count +
                            (is_victim && fault == FAULT_DISK ? 0.4 : 0);
}

static void run_service(struct model *model, struct service *service, int second)
{
    double threads[PLACES];
    occupy(model, service, second, threads);
    for (int place = 0; place < PLACES; place++)
        service->time[place] += threads[place];
    /* Some waits outlast a second, so looks are not independent. */
    for (int i = 0; i < service->threads; i++) {
        if (second <= service->started || !chance(model, 0.15)) {
            double pick = between(model, 0, service->threads);
            int place = 0;
            while (place < PLACES - 1 && (pick -= threads[place]) > 0)
                place++;
            service->places[i] = place;
        }
        service->seen[service->places[i]]++;
    }
    if (service == model->services && model->fault == FAULT_LEAK && holds(model->faulty, second))
        model->leaked += 3 * pow(15, model->severity) * MIB;
    service->resident += service->memory * (1 - exp((service->started - second - 1) / service->warm_up)) *
                             (1 + service->garbage * (second % 17) / 17) +
                         (service == model->services ? model->leaked : 0);
}

static void run_second(struct model *model, int second)
{
    for (int i = 0; i < model->service_count; i++)
        if (second >= model->services[i].started)
            run_service(model, &model->services[i], second);
    model->faulty_seconds += holds(model->faulty, second);
    model->hog += model->fault == FAULT_NEIGHBOUR && holds(model->faulty, second) ? 0.6 + model->severity : 0;
    model->job += model->job_every && (second + model->job_offset) % model->job_every < 6 ? 0.6 : 0;
    model->own += second >= model->own_burst && second < model->own_burst + 8 ? 0.9 : 0.004;
}

static stack_id add_stack(struct profile *profile, const char *text)
{
    SCOPED_FREE char *names = string_copy(text);
    stack_id stack = STACK_EMPTY;
    for (char *rest = names, *name; (name = strsep(&rest, ";"));) {
        struct frame frame = {.kind = strchr(name, ' ') ? FRAME_JIT : FRAME_USER,
                              .flags = strchr(name, '+') ? FRAME_NAMELESS : 0};
        if (text_ends_with(name, "_[k]")) {
            name[strlen(name) - 4] = 0;
            frame.kind = FRAME_KERNEL;
        }
        frame.name = profile_intern(profile, name);
        stack = stack_trie_push(&profile->stacks, stack, profile_add_frame(profile, &frame));
    }
    return stack;
}

struct task {
    const char *comm;
    int pid;
};

static labels_id add_labels(struct profile *profile, struct task task, const char *key, const char *value)
{
    SCOPED_FREE char *pid = string_format("%d", task.pid);
    SCOPED_FREE char *cgroup = string_format("/system.slice/%s.service", task.comm);
    const char *pairs[][2] = {
        {"comm", task.comm}, {"pid", pid}, {"cgroup", cgroup}, {"unit", path_basename(cgroup)}, {key, value}};
    struct label labels[ARRAY_LENGTH(pairs)];
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        labels[i] =
            (struct label){profile_intern(profile, pairs[i][0]), profile_intern(profile, pairs[i][1])};
    return profile_add_labels(profile, labels, ARRAY_LENGTH(labels));
}

static void add_cpu(struct model *model, int64_t time, struct task task, const char *stack, double seconds)
{
    struct profile *profile = &model->host->streams[HISTORY_CPU];
    double samples = seconds > 0 ? poisson(model, seconds * RATE) : 0;
    if (samples > 0)
        profile_add_row(
            profile,
            (struct row){add_stack(profile, stack), add_labels(profile, task, "context", "user"), time},
            (double[]){samples, samples * SECOND / RATE});
}

static void add_wait(struct model *model, int64_t time, struct task task, struct phase where, double looks)
{
    struct profile *profile = &model->host->streams[HISTORY_WAITS];
    if (looks > 0 && model->has_waits)
        profile_add_row(profile,
                        (struct row){add_stack(profile, where.stack),
                                     add_labels(profile, task, "reason", where.reason), time},
                        (double[]){looks * 1e6});
}

static void add_counters(struct model *model, int64_t time, struct task task, bool has_quota,
                         const double *values)
{
    struct profile *profile = &model->host->streams[HISTORY_COUNTERS];
    SCOPED_FREE char *quota = string_format("/system.slice/%s.service", task.pid ? task.comm : "");
    labels_id labels = task.pid ? add_labels(profile, task, LABEL_QUOTA, has_quota ? quota : "") : 0;
    if (model->has_counters)
        profile_add_row(profile, (struct row){STACK_EMPTY, labels, time}, values);
}

static void seal_service(struct model *model, struct service *service, int64_t time)
{
    struct task task = {service->sort->comm, service->pid};
    bool is_victim = service == model->services && model->faulty_seconds > 0;
    bool has_quota = is_victim && model->fault == FAULT_QUOTA;
    double running = 0;
    for (int place = 0; place < PHASES; place++) {
        struct phase phase = service->sort->phases[place];
        if (phase.reason) {
            add_wait(model, time, task, phase, service->seen[place]);
        } else if (phase.stack) {
            add_cpu(model, time, task, phase.stack, service->time[place]);
            running += service->time[place];
        }
    }
    add_wait(model, time, task,
             (struct phase){service->sort->phases[PHASE_WORK].stack, has_quota ? "throttled" : "cpu", 0},
             service->seen[PLACE_QUEUED]);
    if (is_victim && model->fault == FAULT_LEAK)
        add_cpu(model, time, task, "main;remember;asm_exc_page_fault_[k];handle_mm_fault_[k]",
                model->faulty_seconds * 0.002 * pow(15, model->severity));
    if (service->resident > 0)
        add_counters(model, time, task, has_quota,
                     (double[COUNTER_COUNT]){[COUNTER_RUNQUEUE] = service->time[PLACE_QUEUED] * SECOND,
                                             [COUNTER_RUNNING] = running * SECOND,
                                             [COUNTER_RESIDENT] = service->resident,
                                             [COUNTER_ANONYMOUS] = service->resident,
                                             [COUNTER_OBSERVED] = (double)model->window * SECOND});
    if (has_quota)
        add_counters(model, time, task, false,
                     (double[COUNTER_COUNT]){[COUNTER_THROTTLED] = model->faulty_seconds * 0.7 * SECOND,
                                             [COUNTER_PERIODS] = model->faulty_seconds * 10,
                                             [COUNTER_THROTTLED_PERIODS] = model->faulty_seconds * 9,
                                             [COUNTER_QUOTA] = running * SECOND});
    if (is_victim && model->fault == FAULT_OOM && time <= START + model->faulty.start * SECOND)
        add_counters(model, time, task, false, (double[COUNTER_COUNT]){[COUNTER_OOM_KILLS] = 1});
    memset(service->time, 0, sizeof(service->time));
    memset(service->seen, 0, sizeof(service->seen));
    service->resident = 0;
}

static void seal_window(struct model *model, int second)
{
    int64_t time = START + second * SECOND;
    for (int i = 0; i < model->service_count; i++)
        seal_service(model, &model->services[i], time);
    add_cpu(model, time, (struct task){"ffmpeg", 200}, "main;encode", model->hog);
    add_cpu(model, time, (struct task){"logrotate", 1000 + second}, "main;compress", model->job);
    add_cpu(model, time, (struct task){"smolderd", 201}, "main;read_symbols", model->own);

    /* An agent that sleeps now here and now there, and a pool whose size drifts. */
    struct task agent = {"agent", 202};
    add_cpu(model, time, agent, "main;collect", 0.003 * model->window);
    add_wait(model, time, agent,
             second / 45 % 2 ? (struct phase){"main;backoff;nanosleep" ASLEEP, "timer", 0}
                             : (struct phase){"main;listen;read" ASLEEP, "pipe", 0},
             model->window);
    add_wait(model, time, agent, (struct phase){"start_thread;helper;pthread_cond_wait" ASLEEP, "lock", 0},
             model->window * (4 + (second + model->job_offset) / 70 % 3 * 6));
    add_wait(model, time, (struct task){"jbd2/vda1-8", 203},
             (struct phase){"kthread_[k];kjournald2_[k];io_schedule_[k]", "io", 0},
             poisson(model, 0.5 * model->disk_pressure));
    add_counters(model, time, (struct task){0}, false,
                 (double[COUNTER_COUNT]){[COUNTER_PRESSURE_IO] = model->disk_pressure * SECOND,
                                         [COUNTER_PRESSURE_CPU] = 0.4 * model->hog * SECOND,
                                         [COUNTER_STEAL] = model->steal * SECOND});
    model->hog = model->job = model->own = model->steal = model->disk_pressure = model->faulty_seconds = 0;

    bool has[] = {true, model->has_waits, model->has_counters};
    for (size_t stream = 0; stream < ARRAY_LENGTH(has); stream++)
        if (has[stream])
            profile_add_span(&model->host->streams[stream],
                             (struct span){time, time + model->window * SECOND});
}

static void set_expectation(struct modelled_host *host, const struct model *model)
{
    static const char *const kinds[FAULTS] = {[FAULT_LOCK] = "wait",
                                              [FAULT_UPSTREAM] = "wait",
                                              [FAULT_DISK] = "wait",
                                              [FAULT_QUOTA] = "throttled",
                                              [FAULT_NEIGHBOUR] = "contention cpu",
                                              [FAULT_LEAK] = "memory",
                                              [FAULT_REGRESSION] = "cpu",
                                              [FAULT_STEAL] = "stall",
                                              [FAULT_OOM] = "memory"};
    const struct service *victim = model->services;
    bool is_host_wide = model->fault == FAULT_STEAL || (model->fault == FAULT_DISK && !model->has_waits);
    bool is_in_phase =
        (model->fault >= FAULT_LOCK && model->fault <= FAULT_DISK) || model->fault == FAULT_REGRESSION;
    host->kinds = is_host_wide ? "stall" : kinds[model->fault];
    host->comm = is_host_wide ? NULL : model->fault == FAULT_NEIGHBOUR ? "ffmpeg" : victim->sort->comm;
    host->frame = is_in_phase && !is_host_wide ? victim->sort->named_in_phase[phase_of(model->fault)] : NULL;
    host->now = START + model->length * SECOND;
    host->fault = (struct span){START + model->faulty.start * SECOND, START + model->faulty.end * SECOND};
    snprintf(host->description, sizeof(host->description),
             "%s with %d threads, %.2f busy%s, started at %d; fault from %d to %d of %d s, severity %.2f; "
             "lulls %d-%d and %d-%d; waits %d, counters %d",
             victim->sort->comm, victim->threads, victim->busy, victim->is_closed ? ", closed" : "",
             victim->started, model->faulty.start, model->faulty.end, model->length, model->severity,
             model->lulls[0].start, model->lulls[0].end, model->lulls[1].start, model->lulls[1].end,
             model->has_waits, model->has_counters);
}

void modelled_host_init(struct modelled_host *host, enum fault fault, unsigned seed)
{
    uint64_t mixed = hash_integer((uint64_t)seed * FAULTS + fault + 1);
    struct model model = {.host = host, .fault = fault};
    memcpy(model.random, &mixed, sizeof(model.random));
    /* History lacks a stream only where the others can show the fault. */
    bool needs_waits = fault == FAULT_LOCK || fault == FAULT_UPSTREAM;
    bool needs_only_cpu =
        fault <= FAULT_LESS_TRAFFIC || fault == FAULT_NEIGHBOUR || fault == FAULT_REGRESSION;
    model.has_waits = needs_waits || chance(&model, 0.75);
    model.has_counters = model.has_waits || !needs_only_cpu || chance(&model, 0.5);
    model.severity = between(&model, 0, 1);
    choose_times(&model);
    choose_services(&model);
    model.own_burst = chance(&model, 0.3) ? model.length - (int)between(&model, 5, 70) : 0;

    for (size_t stream = 0; stream < ARRAY_LENGTH(host->streams); stream++)
        profile_init(&host->streams[stream]);
    profile_add_value_type(&host->streams[HISTORY_CPU], "samples", "count");
    profile_add_value_type(&host->streams[HISTORY_CPU], "cpu", "nanoseconds");
    profile_add_value_type(&host->streams[HISTORY_WAITS], "microseconds", "microseconds");
    counters_add_value_types(&host->streams[HISTORY_COUNTERS]);
    for (int second = 0; second < model.length; second++) {
        run_second(&model, second);
        if ((second + 1) % model.window == 0)
            seal_window(&model, second + 1 - model.window);
    }
    set_expectation(host, &model);
}

void modelled_host_deinit(struct modelled_host *host)
{
    for (size_t stream = 0; stream < ARRAY_LENGTH(host->streams); stream++)
        profile_deinit(&host->streams[stream]);
}

static struct error *read_history(void *host, const struct smol_selection *selection, struct profile *profile)
{
    SCOPED(view_result_deinit) struct view_result part = {0};
    TRY(view_filter(&(struct view){.range = selection->range, .idle = true},
                    &((struct modelled_host *)host)->streams[selection->stream], &part));
    profile_merge(profile, &part.profile, true);
    return NULL;
}

struct stream_reader modelled_host_reader(struct modelled_host *host)
{
    return (struct stream_reader){read_history, host};
}
