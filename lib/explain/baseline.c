#include "lib/explain/baseline.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

#define MINUTE (60 * SECOND)
#define LONGEST_STRETCH (5 * MINUTE)
#define SHORTEST_BASELINE (10 * SECOND)
#define FRESH (5 * MINUTE)       /* A change in load is news for this long. */
#define FRESH_START (3 * MINUTE) /* The same, for a start on a host that was idle. */
#define LONGEST_SPIKE (3 * MINUTE)
#define REMEMBERED (15 * MINUTE) /* After its end, an episode is news for this long. */
#define SMALLEST_SIZE 2.0        /* In seconds of CPU time or of waiting. */
#define SMALLEST_PAST_SIZE 8.0   /* The same, for CPU time in an episode that ended before the last minute. */
#define NOTABLE_SHARE 0.1        /* Of all CPU time. A smaller step does not end a baseline. */

enum {
    MOST_EPISODES = 24
};

struct chooser {
    const struct signal_set *set;
    const struct episode_list *episodes;
    struct span period, history;
    enum latitude latitude;
    int64_t shortest; /* Of a baseline that can be trusted. */
    int64_t longest;  /* Of a baseline, or of a period that is chosen. */
    int64_t blur;     /* Signals may disagree by this much about when one thing happened. */
    VECTOR(const struct episode *) steps; /* In load. */
};

static int64_t earlier(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t later(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static bool is_complete(const struct signal_window *window)
{
    return window->seconds[SOURCE_TOTALS] > 0;
}

static size_t count_complete(const struct signal_set *set, struct span span)
{
    size_t count = 0;
    vector_for_each (window, &set->windows)
        count += is_complete(window) && span_holds_middle(span, window->span);
    return count;
}

/* The longest run of whole, complete windows among the last few minutes of them in @limits, or zeroes. */
static struct span complete_stretch(const struct chooser *chooser, struct span limits)
{
    const struct signal_set *set = chooser->set;
    struct span best = {0}, run = {0};
    int64_t seen = 0;
    for (size_t i = set->windows.count; i-- > 0 && seen < chooser->longest;) {
        const struct signal_window *window = &set->windows.items[i];
        if (window->span.end > limits.end || !span_holds_middle(limits, window->span))
            continue;
        if (!is_complete(window)) {
            run = (struct span){0};
            continue;
        }
        seen += window->span.end - window->span.start;
        run = (struct span){window->span.start, run.end ? run.end : window->span.end};
        best = run.end - run.start > best.end - best.start ? run : best;
    }
    return best;
}

static bool is_routine_or_its_end(const struct chooser *chooser, const struct episode *episode)
{
    vector_for_each (other, chooser->episodes)
        if (other->signal == episode->signal && other->nature == EPISODE_ROUTINE &&
            other->span.start <= episode->span.start && other->span.end >= episode->span.start)
            return true;
    return false;
}

static void find_steps(struct chooser *chooser)
{
    double total = signal_total_level(chooser->set, (struct span){chooser->history.end - FRESH, INT64_MAX});
    vector_for_each (episode, chooser->episodes)
        if (episode->signal->kind == SIGNAL_CPU && fabs(episode_change(episode)) >= NOTABLE_SHARE * total &&
            episode_size(episode) >= SMALLEST_SIZE && !is_routine_or_its_end(chooser, episode))
            vector_push(&chooser->steps, episode);
}

/* Since when the load, and @signal, had been as they were at @time. It goes back two windows and @least. */
static int64_t steady_since(const struct chooser *chooser, const struct signal *signal, int64_t time,
                            int64_t least)
{
    int64_t since = chooser->history.start;
    vector_for_each (step, &chooser->steps)
        if ((*step)->settled > since && (*step)->settled < time - later(chooser->blur, least) &&
            count_complete(chooser->set, (struct span){(*step)->settled, time}) > 1)
            since = (*step)->settled;
    vector_for_each (episode, chooser->episodes)
        if (episode->signal == signal && episode->settled < time - chooser->blur &&
            signal->kind != SIGNAL_OOM_KILLS && !is_routine_or_its_end(chooser, episode))
            since = later(since, episode->settled);
    return since;
}

/* Of the episodes of one program that began together, the first. */
static int64_t onset_of(const struct chooser *chooser, const struct episode *episode)
{
    int64_t onset = episode->span.start;
    vector_for_each (other, chooser->episodes)
        if (other->span.start >= episode->span.start - chooser->blur && other->nature == EPISODE_UNUSUAL &&
            other->signal->owner == episode->signal->owner)
            onset = earlier(onset, other->span.start);
    return onset;
}

static double weight_of(const struct episode *episode)
{
    const struct signal *signal = episode->signal;
    double change = episode_change(episode);
    switch (signal->kind) {
    case SIGNAL_CPU:
        return change > 0 ? change * change / episode->level[AFTER] : -0.2 * change;
    case SIGNAL_CODE:
        return 0.5 * change;
    case SIGNAL_WAIT:
        return signal->wait.role == ROLE_INTERPRETER ? 0.1 * change : 1.5 * change;
    case SIGNAL_RUNQUEUE:
        return *signal->detail ? 0 : 0.2 * fmin(change, 1);
    case SIGNAL_MEMORY:
        return 0.1 * log2(1 + change / span_seconds(episode->span) / 65536);
    case SIGNAL_THROTTLED:
        return 3 * change;
    case SIGNAL_OOM_KILLS:
        return 10;
    default:
        return change;
    }
}

/* Threads that never wait use a whole number of CPUs, in one window as in the next. */
static bool spins(const struct signal_set *set, const struct episode *episode)
{
    SCOPED_FREE double *series = signal_series(set, episode->signal);
    double whole = round(episode->level[AFTER]), seconds = 0, flat = 0;
    for (size_t i = 0; i < set->windows.count; i++) {
        double length = span_holds_middle(episode->span, set->windows.items[i].span)
                            ? set->windows.items[i].seconds[SOURCE_TOTALS]
                            : 0;
        seconds += length;
        flat += fabs(series[i] - whole * length) <= 0.03 * length ? length : 0;
    }
    return whole >= 1 && flat >= 0.7 * seconds;
}

static bool comes_back(const struct chooser *chooser, const struct episode *episode)
{
    return signal_level(chooser->set, episode->signal, (struct span){episode->span.end, INT64_MAX}) >
           0.1 * episode->level[AFTER];
}

static bool is_large(const struct chooser *chooser, const struct episode *episode)
{
    enum signal_kind kind = episode->signal->kind;
    /* A young history has no room for a large episode, but the host's own blips are no larger there. */
    bool is_of_host = kind >= SIGNAL_IO_PRESSURE || kind == SIGNAL_RUNQUEUE;
    return kind == SIGNAL_OOM_KILLS ||
           episode_size(episode) >=
               (is_of_host ? SMALLEST_SIZE : fmin(SMALLEST_SIZE, 0.03 * span_seconds(chooser->history)));
}

/* Returns PROOF_NONE if the episode is not worth a look. */
static enum proof proof_for(const struct chooser *chooser, const struct episode *episode,
                            struct span baseline)
{
    enum signal_kind kind = episode->signal->kind;
    bool is_asked_for =
        chooser->latitude != LATITUDE_ANY && episode->span.start >= chooser->period.start - chooser->blur;
    int64_t age = is_asked_for ? 0 : chooser->period.end - episode->span.start;
    bool is_past = episode->span.end <= chooser->period.start;
    if (episode->nature == EPISODE_START) {
        bool was_idle = signal_total_level(chooser->set, baseline) <
                        0.05 * signal_total_level(chooser->set, episode->span);
        bool is_runaway = kind == SIGNAL_CPU && spins(chooser->set, episode);
        if (kind == SIGNAL_CPU && episode->is_over && episode->span.end - episode->span.start < FRESH &&
            !comes_back(chooser, episode))
            age = is_asked_for ? 0 : (chooser->period.end - episode->span.end) / 2;
        if (age > (was_idle ? FRESH_START : FRESH) && !is_runaway)
            return PROOF_NONE;
        age = 0;
    }
    if (kind == SIGNAL_RUNQUEUE && (is_past || age > FRESH))
        return PROOF_NONE;
    if (kind > SIGNAL_CODE)
        return PROOF_DELAY;
    if (episode_change(episode) < 0) {
        bool stands_out = is_large(chooser, episode) ||
                          -episode_change(episode) >= 0.25 * signal_total_level(chooser->set, baseline);
        return stands_out && !is_past && age <= FRESH ? PROOF_ANY_CAUSE : PROOF_DELAY;
    }
    if (is_past && episode_size(episode) < SMALLEST_PAST_SIZE)
        return PROOF_NONE;
    /* Load that rose for minutes and fell again is traffic, but a spike is worth a word. */
    bool is_spike = episode->span.end - episode->span.start <= LONGEST_SPIKE &&
                    episode->level[AFTER] >= 1.5 * episode->level[BEFORE];
    bool is_load_news = episode->nature == EPISODE_START || (is_past ? is_spike : age <= FRESH);
    return kind == SIGNAL_CPU && is_load_news ? PROOF_RISE_OR_DELAY : PROOF_NEW_WORK;
}

static bool is_news(const struct chooser *chooser, const struct episode *episode)
{
    int64_t horizon =
        chooser->latitude == LATITUDE_ANY ? chooser->period.end - REMEMBERED : chooser->period.start;
    bool is_fall = episode->signal->kind == SIGNAL_CPU && episode_change(episode) < 0;
    return episode->span.end > horizon && episode->nature <= EPISODE_START && weight_of(episode) > 0 &&
           (is_fall || is_large(chooser, episode));
}

/* The window in which a brief program ends is only partly full, which looks like a lower level. */
static bool may_be_its_end(const struct chooser *chooser, const struct episode *start,
                           const struct episode *other)
{
    return episode_change(other) < 0 && other->signal->owner == start->signal->owner &&
           other->span.start >= chooser->history.end - chooser->blur &&
           other->span.start - start->span.start < FRESH;
}

/* A start is only the backdrop to any news after it. */
static bool is_backdrop(const struct chooser *chooser, const struct episode *episode)
{
    vector_for_each (other, chooser->episodes)
        if (episode->nature == EPISODE_START && is_news(chooser, other) &&
            other->span.start > episode->span.start + 2 * chooser->blur &&
            (other->signal == episode->signal || other->span.start < episode->span.end - chooser->blur) &&
            !may_be_its_end(chooser, episode, other))
            return true;
    return false;
}

static void propose(struct proposal_list *proposals, struct proposal proposal)
{
    vector_for_each (known, proposals)
        if (known->proof == proposal.proof &&
            memcmp(known->span, proposal.span, sizeof(proposal.span)) == 0) {
            known->interest = fmax(known->interest, proposal.interest);
            return;
        }
    if (proposal.span[BEFORE].end && proposal.span[AFTER].start < proposal.span[AFTER].end)
        vector_push(proposals, proposal);
}

static bool leaves_room(const struct chooser *chooser, struct span before)
{
    return signal_seconds(chooser->set, SOURCE_TOTALS, before) >=
           fmin(signal_seconds(chooser->set, SOURCE_TOTALS, chooser->period), 60) / 4;
}

static void propose_episode(const struct chooser *chooser, const struct episode *episode,
                            struct proposal_list *proposals)
{
    struct span period = chooser->period;
    int64_t onset = onset_of(chooser, episode),
            since = steady_since(chooser, episode->signal, onset, chooser->shortest);
    struct proposal proposal = {.span[BEFORE] = complete_stretch(chooser, (struct span){since, onset})};
    proposal.proof = proof_for(chooser, episode, proposal.span[BEFORE]);

    if (!proposal.proof || onset - since < chooser->shortest)
        return;
    double seconds = span_seconds(episode->span),
           ago = span_seconds((struct span){episode->span.end, period.end});
    proposal.interest = weight_of(episode) * sqrt(fmin(seconds, 60)) *
                        exp(-fmax(ago, 0) / 300 - seconds / 1800) *
                        (is_backdrop(chooser, episode)      ? 0.02
                         : episode->nature == EPISODE_START ? 0.7
                                                            : 1);

    struct span before_period = {since, earlier(onset, period.start)};
    if (chooser->latitude != LATITUDE_ANY && (onset <= period.start || leaves_room(chooser, before_period))) {
        struct proposal as_asked = proposal;
        as_asked.span[BEFORE] = complete_stretch(chooser, before_period);
        as_asked.span[AFTER] = period;
        as_asked.interest *= 1.001;
        propose(proposals, as_asked);
    }
    int64_t end = episode->is_over ? earlier(episode->span.end, period.end) : period.end;
    int64_t start =
        chooser->latitude == LATITUDE_ANY && episode->is_over ? end - chooser->longest : period.start;
    proposal.span[AFTER] = (struct span){later(episode->span.start, start), end};
    if (chooser->latitude == LATITUDE_NONE ||
        (chooser->latitude == LATITUDE_MINUTE && !leaves_room(chooser, before_period)))
        return;
    propose(proposals, proposal);
}

/* Work that grows slowly has no step, so it shows only against the start of the steady time. */
static void propose_drift(const struct chooser *chooser, int64_t since, struct proposal_list *proposals)
{
    struct span first = complete_stretch(chooser, (struct span){since, since + chooser->longest});
    if (!first.end || first.end > chooser->period.start - LONGEST_STRETCH)
        return;
    vector_for_each (signal, &chooser->set->signals) {
        double now = signal->kind == SIGNAL_CPU && signal->is_shown
                         ? signal_level(chooser->set, signal, chooser->period)
                         : 0;
        double then = now ? signal_level(chooser->set, signal, first) : 0;
        if (then > 0 && now > then && signal_change_matters(SIGNAL_CPU, then, now)) {
            propose(proposals, (struct proposal){{first, chooser->period}, PROOF_NEW_WORK, 0});
            return;
        }
    }
}

/* With no episode to go by, the period meets what lies just before it, or else its own first half. */
static void propose_plain(const struct chooser *chooser, struct proposal_list *proposals)
{
    const struct signal_set *set = chooser->set;
    struct span period = chooser->period;
    int64_t since = chooser->latitude == LATITUDE_ANY
                        ? steady_since(chooser, NULL, period.end, 2 * chooser->shortest)
                        : steady_since(chooser, NULL, period.start, chooser->shortest);
    propose_drift(chooser, since, proposals);
    struct span steady = {since, period.end};
    if (chooser->latitude >= LATITUDE_WITHIN && count_complete(set, steady) > 1 &&
        !leaves_room(chooser, (struct span){since, period.start})) {
        size_t wanted = count_complete(set, steady) / 2;
        for (const struct signal_window *window = set->windows.items; wanted; window++) {
            wanted -= is_complete(window) && span_holds_middle(steady, window->span);
            period.start = window->span.end;
        }
    }
    struct span baseline = complete_stretch(chooser, (struct span){since, period.start});
    /* An exact period can also meet the start of its own window. */
    const struct signal_window *first = set->windows.items;
    if (!baseline.end && chooser->latitude == LATITUDE_NONE && is_complete(first) &&
        period.start >= first->span.start + SECOND && period.start < first->span.end)
        baseline = (struct span){first->span.start, period.start};
    propose(proposals, (struct proposal){{baseline, period}, PROOF_NONE, 0});
}

static int compare_proposals(const void *left, const void *right)
{
    return COMPARE(((const struct proposal *)right)->interest, ((const struct proposal *)left)->interest);
}

void baseline_propose(const struct signal_set *set, const struct episode_list *episodes, struct span period,
                      enum latitude latitude, struct proposal_list *proposals)
{
    struct chooser chooser = {set, episodes, period, .latitude = latitude, .blur = signal_blur(set)};
    chooser.history =
        (struct span){set->windows.items->span.start, set->windows.items[set->windows.count - 1].span.end};
    chooser.shortest = earlier(SHORTEST_BASELINE, (chooser.history.end - chooser.history.start) / 6);
    chooser.longest = earlier(LONGEST_STRETCH, signal_affordable_time(set, period.end));
    find_steps(&chooser);
    vector_for_each (episode, episodes)
        if (is_news(&chooser, episode))
            propose_episode(&chooser, episode, proposals);
    vector_sort(proposals, compare_proposals);
    proposals->count = proposals->count > MOST_EPISODES ? MOST_EPISODES : proposals->count;
    propose_plain(&chooser, proposals);
    vector_deinit(&chooser.steps);
}
