#include "lib/explain/suspects_waits.h"

#include <math.h>

#include "lib/base/text.h"
#include "lib/explain/naming.h"
#include "lib/explain/noise.h"
#include "lib/explain/wording.h"

#define RATIO_ALONE 2.0
#define SMALLEST_RISE_ALONE 0.35
#define NOISE_LIMIT_ALONE 4.0
#define NOISE_LIMIT_WITH_A_FALL 3.0 /* In the program's CPU time, which is a second witness. */
#define ACTIVE_CPUS 0.005           /* A program that uses less has no work to be held up in. */
#define SMALLEST_WAIT 0.45          /* In threads, for a wait that did not grow but now gets far less done. */
#define CLEAR_LEAD 2.0              /* How many times the CPU time of the other branch makes one the work. */
#define TELLING_SAMPLES 4

/* The other waits of the same program. */
struct siblings {
    double threads[SIDES];
    const struct signal
        *displaced;      /* The one that lost the most threads, if it lost enough to be their source. */
    double resting_gain; /* Threads, at places that are not known to hold any up. */
};

static bool is_blocking(enum wait_role role)
{
    return role != ROLE_UNCLEAR && role != ROLE_REST;
}

static struct siblings find_siblings(const struct lineup *lineup, const struct signal *wait)
{
    const double *cpu = lineup_level(lineup, lineup_owner(lineup, wait));
    struct siblings siblings = {.threads = {cpu[BEFORE], cpu[AFTER]}};
    double largest_loss = 0.2 * fabs(lineup_change(lineup, wait));
    vector_for_each (other, &lineup->contrast->set->signals) {
        if (other->kind != SIGNAL_WAIT || other->owner != wait->owner)
            continue;
        double change = lineup_change(lineup, other);
        for (int side = BEFORE; side < SIDES; side++)
            siblings.threads[side] += lineup_level(lineup, other)[side];
        if (other != wait && !is_blocking(other->wait.role))
            siblings.resting_gain += change;
        if (other != wait && -change > largest_loss) {
            largest_loss = -change;
            siblings.displaced = other;
        }
    }
    return siblings;
}

/* More requests mean more waiting, so only what goes beyond the growth in CPU time counts. */
static bool grew(const struct lineup *lineup, const struct signal *wait, const struct siblings *siblings)
{
    const struct contrast *contrast = lineup->contrast;
    const double *level = lineup_level(lineup, wait), *cpu = lineup_level(lineup, lineup_owner(lineup, wait));
    double quantum = contrast->set->quantum[SOURCE_WAITS], looks[SIDES];
    for (int side = BEFORE; side < SIDES; side++)
        looks[side] = signal_seconds(contrast->set, SOURCE_WAITS, contrast->span[side]) / quantum;
    double load = cpu[AFTER] > fmax(cpu[BEFORE], 4 * ACTIVE_CPUS)
                      ? cpu[AFTER] / fmax(cpu[BEFORE], 0.1 * cpu[AFTER])
                      : 1;
    double expected = level[BEFORE] * load;
    bool is_lock = wait->wait.role == ROLE_LOCK,
         cpu_fell = lineup_moved(lineup, lineup_owner(lineup, wait), -1);
    /* A program that was idle has no usual level of waiting. */
    if (load > 1 && cpu[BEFORE] < 0.1 * cpu[AFTER])
        expected = fmax(expected, (is_lock ? 0.5 : 4) * cpu[AFTER]);
    if (!cpu_fell &&
        level[AFTER] < fmax(RATIO_ALONE * expected, is_lock ? 0 : expected + SMALLEST_RISE_ALONE))
        return false;
    if (level[AFTER] < expected || !signal_change_matters(SIGNAL_WAIT, expected, level[AFTER]))
        return false;
    /* A look finds each thread in one place, so a few threads vary less than a count of events would. */
    double counts[SIDES] = {level[BEFORE] * looks[BEFORE], level[AFTER] * looks[AFTER]};
    double pooled = (counts[BEFORE] + counts[AFTER]) / (looks[BEFORE] + looks[AFTER]);
    double spread = sqrt(fmax(1 - pooled / fmax(siblings->threads[BEFORE], siblings->threads[AFTER]), 0.4));
    /* Contention burns CPU time of its own. */
    return noise_distance(counts[BEFORE], looks[BEFORE], counts[AFTER],
                          looks[AFTER] * (is_lock ? fmin(load, 2) : load)) >=
           spread * (cpu_fell ? NOISE_LIMIT_WITH_A_FALL : NOISE_LIMIT_ALONE);
}

/* A thread that already spent most of its time on the disk cannot spend much more. It gets less done. */
static bool took_up_the_slack(const struct lineup *lineup, const struct signal *wait,
                              const struct siblings *siblings)
{
    const struct signal *owner = lineup_owner(lineup, wait);
    const double *level = lineup_level(lineup, wait), *cpu = lineup_level(lineup, owner);
    double fall = cpu[BEFORE] - cpu[AFTER];
    enum wait_role role = wait->wait.role; /* In other places a thread may just be parked for good. */
    bool cpu_fell =
        lineup_moved(lineup, owner, -1) || (fall >= 2 * ACTIVE_CPUS && cpu[AFTER] < 0.3 * cpu[BEFORE]);
    return cpu_fell && cpu[AFTER] < 0.5 * cpu[BEFORE] && level[AFTER] >= SMALLEST_WAIT &&
           level[AFTER] >= level[BEFORE] * (role == ROLE_DISK   ? 0.9
                                            : role == ROLE_CALL ? 1
                                                                : 1.15) &&
           siblings->resting_gain < 0.25 * (fall + level[AFTER]);
}

/*
 * A server's loop has one branch that waits for work, and one that does it. Returns 1 if @wait is in the
 * branch with the CPU time and @other is not, -1 for the reverse, and 0 if the samples do not say.
 */
static int compare_branches(const struct signal_set *set, stack_id wait, stack_id other)
{
    const struct profile *tables = &set->tables;
    stack_id branch[2] = {wait, other}, below[2] = {0};
    while (branch[0] != branch[1]) {
        int deeper = branch[1] > branch[0];
        below[deeper] = branch[deeper];
        branch[deeper] = profile_caller(tables, branch[deeper]);
    }
    double own = below[0] ? set->cpu_time.items[below[0]] : 0,
           others = below[1] ? set->cpu_time.items[below[1]] : 0;
    if (fmax(own, others) <
        fmax(TELLING_SAMPLES * set->quantum[SOURCE_STACKS], 0.3 * set->cpu_time.items[branch[0]]))
        return 0;
    return own > CLEAR_LEAD * others ? 1 : others > CLEAR_LEAD * own ? -1 : 0;
}

/* A function that both sends and waits is a call to another program, unless it is the server's own loop. */
static bool sends_first(const struct signal_set *set, const struct signal *wait)
{
    stack_id caller = wait->wait.caller, root = caller;
    while (profile_caller(&set->tables, root))
        root = profile_caller(&set->tables, root);
    return text_equals(wait->detail, "socket") && set->sending.items[caller] > 0 &&
           (set->cpu_time.items[caller] < 0.6 * set->cpu_time.items[root] ||
            !function_may_serve(profile_string(&set->tables, profile_leaf(&set->tables, caller)->name)));
}

/*
 * A handler that reads its next request itself leaves the work to what it calls. So threads that went from
 * that read to a new wait further in are held up. A sleep there may be no more than an idle loop's.
 */
static bool left_the_read_of_requests(const struct lineup *lineup, const struct signal *wait,
                                      const struct signal *displaced)
{
    const struct profile *tables = &lineup->contrast->set->tables;
    const double *level = lineup_level(lineup, wait);
    if (!displaced || !text_equals(displaced->detail, "socket") || displaced->wait.role == ROLE_CALL ||
        text_equals(wait->detail, "timer") || level[BEFORE] >= 0.1 * level[AFTER])
        return false;
    stack_id handler = displaced->wait.caller, caller = profile_caller(tables, wait->wait.caller);
    while (caller > handler)
        caller = profile_caller(tables, caller);
    return caller == handler && stack_serves(tables, handler);
}

static bool holds_up_work(const struct lineup *lineup, const struct signal *wait,
                          const struct siblings *siblings)
{
    const struct signal_set *set = lineup->contrast->set;
    const struct signal *displaced = siblings->displaced;
    const double *cpu = lineup_level(lineup, lineup_owner(lineup, wait));
    enum wait_role role = wait->wait.role;
    int place = displaced ? compare_branches(set, wait->stack, displaced->stack) : 0;
    if (role != ROLE_UNCLEAR && role != ROLE_CALL)
        return true;
    if (fmax(cpu[BEFORE], cpu[AFTER]) < (role == ROLE_CALL                    ? 0.2
                                         : text_equals(wait->detail, "timer") ? 2
                                                                              : 1) *
                                            ACTIVE_CPUS)
        return false;
    /* The head of a pipeline that has just started waits for room, too. */
    if (wait->wait.is_for_room)
        return displaced || cpu[AFTER] < cpu[BEFORE];
    if (role == ROLE_CALL)
        return place >= 0 || displaced->wait.role == ROLE_REST;
    if (place)
        return place > 0;
    return (displaced && displaced->wait.role == ROLE_REST && !text_equals(wait->detail, "timer") &&
            !text_equals(wait->detail, "lock")) ||
           sends_first(set, wait) || left_the_read_of_requests(lineup, wait, displaced);
}

static double weigh(const struct lineup *lineup, const struct signal *wait, const struct siblings *siblings,
                    bool is_kernel_thread)
{
    double threads = fmax(lineup_change(lineup, wait), SMALLEST_WAIT);
    if (is_kernel_thread || wait->wait.role == ROLE_INTERPRETER)
        return 0.1 * fmin(threads, 1);
    if (wait->wait.role != ROLE_UNCLEAR && wait->wait.role != ROLE_CALL)
        return (siblings->threads[BEFORE] > 0 ? 1.5 : 0.5) * threads;
    /* Any number of threads may queue for one slow answer. */
    return (fmin(threads, 1) + 0.1 * log1p(threads)) * (text_equals(wait->detail, "timer") ? 0.5 : 1);
}

/* A server's clients wait for it just as it waits for its upstream. Unlike it, they have no work to wait for.
 */
static enum suspect_sort sort_of(const struct lineup *lineup, const struct signal *wait,
                                 const struct siblings *siblings)
{
    switch (wait->wait.role) {
    case ROLE_LOCK:
    case ROLE_STOPPED:
        return SUSPECT_LOCK;
    case ROLE_DISK:
        return SUSPECT_DISK;
    case ROLE_MEMORY:
        return SUSPECT_PAGING;
    case ROLE_INTERPRETER:
        return SUSPECT_OTHER_WAIT;
    default:
        return (siblings->displaced && !text_equals(siblings->displaced->detail, "timer")) ||
                       stack_serves(&lineup->contrast->set->tables, wait->wait.caller)
                   ? SUSPECT_SERVER_WAIT
                   : SUSPECT_OTHER_WAIT;
    }
}

static const char *advise(enum wait_role role, const char *reason)
{
    switch (role) {
    case ROLE_LOCK:
        return "Find what holds the lock, and why for so long.";
    case ROLE_INTERPRETER:
        return "Only one of its threads can run at a time. Look at what that one does.";
    case ROLE_DISK:
        return "Check the device's latency, any limit on I/O, and what else uses it.";
    case ROLE_MEMORY:
        return "Check its cgroup's memory limit, and the host's free memory.";
    case ROLE_STOPPED:
        return "Find what stopped it.";
    default:
        return text_equals(reason, "timer")
                   ? "It sleeps in the middle of its work. Look for a retry or a backoff."
               : text_equals(reason, "child") ? "Look at the program that it starts."
               : text_equals(reason, "lock")
                   ? "It waits in the middle of its work. Look for an exhausted pool."
                   : "Look at whatever that call talks to.";
    }
}

static void add_suspect(struct lineup *lineup, const struct signal *wait, const struct siblings *siblings,
                        bool has_grown)
{
    struct report *report = lineup->report;
    struct cause cause = lineup_cause(lineup, wait, CAUSE_WAIT, MEASURE_THREADS);
    cause.path = call_path_of(&lineup->contrast->set->tables, wait->stack, wait->wait.caller, report);
    cause.reason = wait->wait.role == ROLE_LOCK ? "lock" : report_keep(report, wait->detail);
    cause.advice = wait->wait.is_for_room ? "Whatever reads the other end has stopped, or is too slow."
                                          : advise(wait->wait.role, wait->detail);
    struct span fall = lineup_time(lineup, lineup_owner(lineup, wait), -1);
    /* CPU time is sampled far more often, so it tells the time better. */
    if (!cause.time.start || (fall.start && llabs(fall.start - cause.time.start) < 5000000000))
        cause.time = fall;

    struct sink words;
    sink_init_memory(&words);
    wording_owner(report, &words, cause.comm, cause.unit);
    sink_printf(&words, " %s for %s",
                cause.level[BEFORE] < 0.1 * cause.level[AFTER] ? "began to wait" : "waits longer",
                wait->wait.object);
    wording_clause(report, &words, " in ", cause.path.named, "");
    const double *cpu = lineup_level(lineup, lineup_owner(lineup, wait));
    if (!has_grown)
        sink_printf(&words, ": %.0f%% less work gets done", 100 * (1 - cpu[AFTER] / cpu[BEFORE]));
    cause.summary = wording_keep(report, &words);

    enum suspect_sort sort = sort_of(lineup, wait, siblings);
    double weight = weigh(lineup, wait, siblings, !cause.path.user_depth);
    vector_for_each (known, &lineup->suspects)
        if (known->cause.kind == CAUSE_WAIT && known->signal->owner == wait->owner && known->sort == sort &&
            (text_equals(known->cause.path.named, cause.path.named) ||
             (wait->wait.is_specific && text_equals(known->signal->wait.object, wait->wait.object)))) {
            known->weight += weight;
            known->cause.level[BEFORE] += cause.level[BEFORE];
            known->cause.level[AFTER] += cause.level[AFTER];
            return;
        }
    vector_push(&lineup->suspects, (struct suspect){sort, weight, wait, cause});
}

static bool is_routine(const struct lineup *lineup, const struct signal *wait)
{
    const struct episode *episode =
        episode_in(lineup->contrast->episodes, wait, lineup->contrast->span[AFTER], 1);
    return lineup->contrast->ignores_usual_changes && episode && episode->nature == EPISODE_ROUTINE;
}

void suspects_add_waits(struct lineup *lineup)
{
    vector_for_each (wait, &lineup->contrast->set->signals) {
        if (wait->kind != SIGNAL_WAIT || !wait->is_shown || wait->wait.role == ROLE_REST ||
            !signal_change_matters(SIGNAL_WAIT, 0, lineup_level(lineup, wait)[AFTER]))
            continue;
        const double *cpu = lineup_level(lineup, lineup_owner(lineup, wait));
        if (!signal_change_matters(SIGNAL_WAIT, 0, fmax(lineup_change(lineup, wait), 0)) &&
            cpu[AFTER] >= 0.5 * cpu[BEFORE])
            continue;
        struct siblings siblings = find_siblings(lineup, wait);
        bool has_grown = grew(lineup, wait, &siblings);
        if ((has_grown || took_up_the_slack(lineup, wait, &siblings)) &&
            holds_up_work(lineup, wait, &siblings) && !is_routine(lineup, wait))
            add_suspect(lineup, wait, &siblings, has_grown);
    }
}
