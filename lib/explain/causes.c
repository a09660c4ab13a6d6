#include "lib/explain/causes.h"

#include <math.h>

#include "lib/base/text.h"
#include "lib/explain/suspects_counters.h"
#include "lib/explain/suspects_waits.h"
#include "lib/explain/wording.h"

/* Load wavers by less than these, and a chosen baseline is no reason to report that. */
#define SMALLEST_RISE_OF_A_PART 1.25
#define SMALLEST_CHANGE 0.03
#define SMALLEST_SHARE 0.04
#define LARGE_RISE 0.25       /* CPUs. Enough to hold other things up. */
#define WEIGHT_OF_LOAD 0.5    /* More of the same work is less telling than new work. */
#define WEIGHT_OF_A_FALL 1e-6 /* It is an effect, or harmless. */
#define WEIGHT_OF_SOFTIRQS 1.25

static double change_of(const struct cause *cause)
{
    return cause->level[AFTER] - cause->level[BEFORE];
}

static struct cause cause_of_finding(struct report *report, const struct finding *finding,
                                     enum cause_kind kind)
{
    struct sink words;
    sink_init_memory(&words);
    wording_finding(report, finding, ": ", &words);
    sink_printf(&words, ", %s", wording_change(finding));
    return (struct cause){.kind = kind,
                          .summary = wording_keep(report, &words),
                          .advice = "",
                          .comm = finding->comm,
                          .unit = finding->unit,
                          .reason = "",
                          .measure = report->timed ? MEASURE_CPUS : MEASURE_SHARE,
                          .level = {finding->level[BEFORE], finding->level[AFTER]},
                          .time.start = finding->began,
                          .path = finding->path,
                          .finding = finding};
}

void causes_from_findings(struct report *report, enum cause_kind kind)
{
    vector_for_each (finding, &report->findings)
        vector_push(&report->causes, cause_of_finding(report, finding, kind));
}

static const struct signal *owner_of(const struct lineup *lineup, const struct finding *finding)
{
    bool is_softirq = text_equals(finding->context, "softirq");
    vector_for_each (signal, &lineup->contrast->set->signals)
        if (signal->kind == SIGNAL_CPU && signal->is_shown &&
            (is_softirq ? *signal->detail
                        : !*signal->detail && text_equals(signal->comm, finding->comm) &&
                              text_equals(signal->unit, finding->unit)))
            return signal;
    return NULL;
}

/* Whether periodic jobs, or the end of a lull, account for it. */
static bool is_usual(const struct lineup *lineup, const struct signal *owner, double change)
{
    const struct contrast *contrast = lineup->contrast;
    double usual = 0;
    vector_for_each (episode, contrast->episodes) {
        if (episode->signal != owner || episode->span.end <= contrast->span[BEFORE].start ||
            episode->span.start >= contrast->span[AFTER].end)
            continue;
        bool goes_along = change * episode_change(episode) > 0;
        if (episode->nature <= EPISODE_START && goes_along && episode->span.end > contrast->span[AFTER].start)
            return false;
        if (episode->nature == EPISODE_ROUTINE || (episode->nature >= EPISODE_SETTLING && goes_along &&
                                                   episode->span.start > contrast->span[BEFORE].start))
            usual = fmax(usual, fabs(episode_change(episode)));
    }
    return fabs(change) < 1.5 * usual;
}

static bool matters(const struct lineup *lineup, const struct finding *finding, const struct signal *owner)
{
    const double *level = finding->level, *total = lineup->report->total;
    double change = level[AFTER] - level[BEFORE];
    if (lineup->contrast->ignores_usual_changes && owner && is_usual(lineup, owner, change))
        return false;
    /* Code that gave way to other code is no news in itself. */
    if (lineup->contrast->ignores_usual_changes && owner && finding->change == CHANGE_SHRANK &&
        !lineup->contrast->is_by_function && !lineup_moved(lineup, owner, -1))
        return false;
    if (!lineup->contrast->ignores_small_changes || !lineup->report->timed)
        return true;
    if (fabs(change) < (change < 0 ? fmin(SMALLEST_CHANGE, 0.25 * total[BEFORE]) : SMALLEST_CHANGE))
        return false;
    if (finding->whole_process || change < 0)
        return signal_change_matters(SIGNAL_CPU, level[BEFORE], level[AFTER]);
    return level[AFTER] >= SMALLEST_RISE_OF_A_PART * level[BEFORE] &&
           (!owner || change >= SMALLEST_SHARE * fmin(total[AFTER], lineup_level(lineup, owner)[AFTER]));
}

/* All that fell in one program is one fall. Its words wait until it is known whether anything explains it. */
static void add_fall(struct lineup *lineup, const struct signal *owner, const struct finding *finding)
{
    vector_for_each (known, &lineup->suspects)
        if (known->sort == SUSPECT_CPU_FALL && known->signal == owner && !known->cause.finding)
            return;
    struct cause cause = lineup_cause(lineup, owner, CAUSE_CPU, MEASURE_CPUS);
    cause.time = lineup_time(lineup, owner, -1);
    if (finding->change == CHANGE_VANISHED && !finding->whole_process)
        cause.path = finding->path;
    vector_push(&lineup->suspects,
                (struct suspect){SUSPECT_CPU_FALL, -WEIGHT_OF_A_FALL * change_of(&cause), owner, cause});
}

static void add_findings(struct lineup *lineup)
{
    vector_for_each (finding, &lineup->report->findings) {
        const struct signal *owner = owner_of(lineup, finding);
        if (!matters(lineup, finding, owner))
            continue;
        struct suspect suspect = {SUSPECT_CPU_RISE, 0, owner,
                                  cause_of_finding(lineup->report, finding, CAUSE_CPU)};
        double change = change_of(&suspect.cause);
        if (change < 0 && owner && *owner->comm && !lineup->contrast->is_by_function &&
            lineup_moved(lineup, owner, -1)) {
            add_fall(lineup, owner, finding);
            continue;
        }
        struct span time = owner ? lineup_time(lineup, owner, change) : (struct span){0};
        suspect.cause.time = (struct span){finding->began ? finding->began : time.start, time.end};
        suspect.sort = change > 0 ? SUSPECT_CPU_RISE : SUSPECT_CPU_FALL;
        suspect.weight = change * (change < 0          ? -WEIGHT_OF_A_FALL
                                   : *finding->softirq ? WEIGHT_OF_SOFTIRQS
                                   : finding->whole_process && finding->change == CHANGE_GREW ? WEIGHT_OF_LOAD
                                                                                              : 1);
        vector_push(&lineup->suspects, suspect);
    }
}

static bool share_an_owner(const struct suspect *left, const struct suspect *right)
{
    return left->signal && right->signal && left->signal->owner == right->signal->owner;
}

/* Whether @effect would follow from @cause. No chain of these leads back to where it began. */
static bool explains(const struct lineup *lineup, const struct suspect *cause, const struct suspect *effect)
{
    bool is_same = share_an_owner(cause, effect);
    bool is_downstream = effect->sort == SUSPECT_SERVER_WAIT || effect->sort == SUSPECT_OTHER_WAIT;
    bool is_real_program = cause->cause.kind != CAUSE_WAIT || cause->cause.path.user_depth;
    switch (cause->sort) {
    case SUSPECT_CPU_RISE:
        if (is_same && (effect->sort == SUSPECT_QUOTA || effect->sort == SUSPECT_CROWDING))
            return lineup_moved(lineup, cause->signal, 1) &&
                   !(effect->sort == SUSPECT_QUOTA && cause->cause.finding->whole_process);
        return is_downstream && change_of(&cause->cause) >= LARGE_RISE &&
               !cause->cause.finding->whole_process;
    case SUSPECT_NEIGHBOUR:
        return is_downstream || (is_same && effect->sort == SUSPECT_CPU_RISE);
    case SUSPECT_QUOTA:
        return is_downstream || effect->sort == SUSPECT_CROWDING || (is_same && effect->sort == SUSPECT_LOCK);
    case SUSPECT_DISK:
        return is_real_program && (is_downstream || effect->sort == SUSPECT_IO_PRESSURE ||
                                   (is_same && effect->sort == SUSPECT_LOCK));
    case SUSPECT_PAGING:
        return is_downstream || effect->sort == SUSPECT_MEMORY_PRESSURE ||
               (is_same && effect->sort == SUSPECT_LOCK);
    case SUSPECT_LOCK:
        return is_downstream || effect->sort == SUSPECT_CROWDING;
    case SUSPECT_GROWTH:
        return effect->sort == SUSPECT_PAGING || effect->sort == SUSPECT_MEMORY_PRESSURE ||
               (is_same && effect->sort == SUSPECT_CPU_RISE &&
                (change_of(&effect->cause) < LARGE_RISE ||
                 text_equals(effect->cause.finding->subsystem, "page faults")));
    case SUSPECT_SERVER_WAIT:
        return effect->sort == SUSPECT_OTHER_WAIT;
    case SUSPECT_CROWDING:
        return effect->sort == SUSPECT_OTHER_WAIT && !is_same;
    case SUSPECT_STEAL:
        return is_downstream || effect->sort == SUSPECT_CROWDING;
    default:
        return false;
    }
}

static void lift_causes_over_effects(struct lineup *lineup)
{
    for (int round = 0; round < 3; round++)
        vector_for_each (cause, &lineup->suspects)
            vector_for_each (effect, &lineup->suspects)
                if (cause != effect && cause->weight <= effect->weight && explains(lineup, cause, effect))
                    cause->weight = effect->weight * 1.01 + 0.001 * cause->weight;
}

static void word_fall(struct lineup *lineup, struct cause *cause)
{
    bool is_explained = false;
    vector_for_each (other, &lineup->suspects)
        is_explained |=
            other->sort != SUSPECT_CPU_FALL && other->sort != SUSPECT_GROWTH &&
            (other->sort != SUSPECT_CPU_RISE || change_of(&other->cause) >= -0.5 * change_of(cause));
    struct sink words;
    sink_init_memory(&words);
    sink_string(&words, "the CPU time of ");
    wording_owner(lineup->report, &words, cause->comm, cause->unit);
    sink_printf(&words, " fell by %.0f%%", -100 * change_of(cause) / cause->level[BEFORE]);
    wording_clause(lineup->report, &words, " (", cause->path.named, " no longer runs)");
    sink_string(&words, is_explained ? "" : ", and nothing here explains it");
    cause->summary = wording_keep(lineup->report, &words);
    cause->advice =
        is_explained ? ""
                     : "It may have been asked to do less. Check its traffic, and 'smolder query --off-cpu'.";
}

static int compare_suspects(const void *left, const void *right)
{
    return COMPARE(((const struct suspect *)right)->weight, ((const struct suspect *)left)->weight);
}

void causes_rank(struct report *report, const struct contrast *contrast)
{
    struct lineup lineup;
    lineup_init(&lineup, contrast, report);
    report->has_waits = lineup_has(&lineup, SOURCE_WAITS);
    report->has_counters = lineup_has(&lineup, SOURCE_COUNTERS);
    add_findings(&lineup);
    if (report->has_waits)
        suspects_add_waits(&lineup);
    if (report->has_counters)
        suspects_add_counters(&lineup);
    lift_causes_over_effects(&lineup);
    vector_sort(&lineup.suspects, compare_suspects);
    vector_for_each (suspect, &lineup.suspects) {
        if (!suspect->cause.summary)
            word_fall(&lineup, &suspect->cause);
        vector_push(&report->causes, suspect->cause);
    }
    lineup_deinit(&lineup);
}
