#include "lib/explain/episodes.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/explain/growth.h"
#include "lib/explain/stages.h"

#define LASTING_SHARE 0.25 /* Of its peak. Below that an episode is over. */
#define QUIET_SHARE 0.05
#define TRUSTED_SECONDS 15
#define BRIEF_LIFE_SECONDS 300

enum {
    ROUTINE_REPEATS = 2
};

struct history_of_signal {
    const struct signal_set *set;
    const struct signal *signal;
    struct stage_list stages;
    size_t born; /* The first stage after a quiet start. */
};

static bool matters(const struct history_of_signal *history, double first, double second)
{
    return signal_change_matters(history->signal->kind, first, second);
}

static struct episode episode_at(const struct history_of_signal *history, size_t first)
{
    const struct stage *stages = history->stages.items;
    double before = stages[first - 1].last_level, direction = stages[first].level > before ? 1 : -1;
    double peak = 0, amount = 0, seconds = 0;
    size_t end = first;
    do {
        peak = fmax(peak, direction * (stages[end].level - before));
        amount += stages[end].level * stages[end].seconds;
        seconds += stages[end++].seconds;
    } while (end < history->stages.count && matters(history, before, stages[end].level) &&
             direction * (stages[end].level - before) > LASTING_SHARE * peak);
    bool is_over = end < history->stages.count;
    return (struct episode){
        .signal = history->signal,
        .span = {stages[first - 1].span.end, is_over ? stages[end].span.start : stages[end - 1].span.end},
        .settled = stages[first].span.start,
        .is_over = is_over,
        .level = {before, amount / seconds},
    };
}

static bool is_return(const struct history_of_signal *history, size_t first, const struct episode *episode)
{
    const struct stage *stages = history->stages.items;
    double at_new_level = 0, at_old_level = 0;
    for (size_t i = history->born; i < first; i++) {
        double beyond = (stages[i].last_level - stages[first].level) * episode_change(episode);
        if (i + 1 == first || !matters(history, stages[i].level, episode->level[BEFORE]))
            at_old_level += stages[i].seconds;
        else if (beyond > 0 || !matters(history, stages[i].last_level, stages[first].level))
            at_new_level += stages[i].seconds;
    }
    /* A program that came and went. */
    if (history->born && first > history->born &&
        stages[first].level <= stages[0].level + QUIET_SHARE * episode->level[BEFORE] &&
        at_old_level < BRIEF_LIFE_SECONDS)
        return true;
    return at_new_level > 0.4 * fmin(at_old_level, 60) &&
           at_new_level + span_seconds(episode->span) >
               (episode_change(episode) > 0 ? 0.4 : 1) * at_old_level;
}

static bool is_start(const struct history_of_signal *history, const struct episode *episode)
{
    const struct signal *owner = &history->set->signals.items[history->signal->owner];
    if (history->signal->kind > SIGNAL_THROTTLED || !*owner->comm)
        return false;
    double after = signal_level(history->set, owner, episode->span);
    return after > 0 &&
           signal_level(history->set, owner, (struct span){0, episode->span.start}) <= QUIET_SHARE * after;
}

static enum episode_nature nature_of(const struct history_of_signal *history, size_t first,
                                     const struct episode *episode)
{
    double seconds = span_seconds(episode->span), trusted = fmin(TRUSTED_SECONDS, seconds / 3);
    if (first == history->born + 1 && episode_change(episode) < 0)
        trusted = fmin(4 * TRUSTED_SECONDS, seconds / 2);
    if (is_return(history, first, episode))
        return EPISODE_RETURN;
    if (first <= history->born + 1 && history->stages.items[first - 1].seconds < trusted)
        return EPISODE_SETTLING;
    return episode_change(episode) > 0 && is_start(history, episode) ? EPISODE_START : EPISODE_UNUSUAL;
}

/* A lock that stalls a service every few minutes is still worth a report. */
static bool can_be_routine(const struct signal *signal)
{
    return signal->kind != SIGNAL_THROTTLED && signal->kind != SIGNAL_OOM_KILLS &&
           !(signal->kind == SIGNAL_WAIT && signal->wait.role == ROLE_LOCK);
}

static void mark_routine(struct episode *episodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t repeats = 0;
        for (size_t other = 0; other < count; other++)
            repeats +=
                other != i && episodes[other].is_over &&
                episode_change(&episodes[other]) * episode_change(&episodes[i]) > 0 &&
                (episodes[other].level[AFTER] - episodes[i].level[BEFORE]) / episode_change(&episodes[i]) >
                    0.15 &&
                3 * episode_size(&episodes[other]) >= episode_size(&episodes[i]) &&
                (episodes[other].span.end <= episodes[i].span.start ||
                 episodes[other].span.start >= episodes[i].span.end) &&
                episodes[other].nature != EPISODE_RETURN;
        if (repeats >= ROUTINE_REPEATS && episodes[i].nature != EPISODE_RETURN)
            episodes[i].nature = EPISODE_ROUTINE;
    }
}

static void add_steps(const struct signal_set *set, const struct signal *signal,
                      struct episode_list *episodes)
{
    struct history_of_signal history = {.set = set, .signal = signal};
    stages_find(set, signal, &history.stages);
    const struct stage *stages = history.stages.items;
    history.born = signal->kind == SIGNAL_CPU && history.stages.count > 1 &&
                   stages[0].level <= QUIET_SHARE * stages[1].level;
    size_t known = episodes->count;
    for (size_t first = 1; first < history.stages.count; first++) {
        struct episode episode = episode_at(&history, first);
        episode.nature = nature_of(&history, first, &episode);
        vector_push(episodes, episode);
    }
    if (episodes->count > known && can_be_routine(signal))
        mark_routine(episodes->items + known, episodes->count - known);
    vector_deinit(&history.stages);
}

static void add_growth(const struct signal_set *set, const struct signal *signal,
                       struct episode_list *episodes)
{
    struct growth growth;
    if (growth_find(set, signal, &growth))
        vector_push(episodes,
                    (struct episode){.signal = signal,
                                     .nature = growth.is_from_start ? EPISODE_START : EPISODE_UNUSUAL,
                                     .span = growth.span,
                                     .settled = growth.span.start,
                                     .is_over = growth.is_over,
                                     .level = {growth.bytes[BEFORE], growth.bytes[AFTER]}});
}

/* One kill is an event, however long its window. */
static void add_kills(const struct signal_set *set, const struct signal *signal,
                      struct episode_list *episodes)
{
    vector_for_each (point, &signal->points) {
        struct span window = set->windows.items[point->window].span;
        if (point->amount >= 0.5)
            vector_push(
                episodes,
                (struct episode){signal, EPISODE_UNUSUAL, window, window.start, true, {0, point->amount}});
    }
}

/* When a program starts or recovers, its functions and its waits follow. */
static void inherit_natures(const struct signal_set *set, struct episode_list *episodes)
{
    vector_for_each (leader, episodes) {
        bool starts = leader->nature == EPISODE_START;
        if (leader->signal->kind != SIGNAL_CPU || leader->nature == EPISODE_UNUSUAL ||
            leader->nature == EPISODE_ROUTINE)
            continue;
        vector_for_each (follower, episodes) {
            enum signal_kind kind = follower->signal->kind;
            if ((kind == SIGNAL_CODE ||
                 (kind == SIGNAL_WAIT && (starts || leader->nature == EPISODE_RETURN))) &&
                &set->signals.items[follower->signal->owner] == leader->signal &&
                (kind == SIGNAL_CODE || starts || follower->signal->wait.role != ROLE_LOCK) &&
                llabs(follower->span.start - leader->span.start) <=
                    signal_blur(set) * (kind == SIGNAL_WAIT ? 2 : 1))
                follower->nature = leader->nature;
        }
    }
}

void episodes_find(const struct signal_set *set, struct episode_list *episodes)
{
    vector_for_each (signal, &set->signals) {
        if (!signal->is_shown || !signal->points.count ||
            (signal->kind == SIGNAL_WAIT && signal->wait.role == ROLE_REST))
            continue;
        (signal->kind == SIGNAL_MEMORY      ? add_growth
         : signal->kind == SIGNAL_OOM_KILLS ? add_kills
                                            : add_steps)(set, signal, episodes);
    }
    inherit_natures(set, episodes);
}

const struct episode *episode_in(const struct episode_list *episodes, const struct signal *signal,
                                 struct span period, double direction)
{
    const struct episode *largest = NULL;
    vector_for_each (episode, episodes)
        if (episode->signal == signal && episode->span.start < period.end &&
            episode->span.end > period.start && direction * episode_change(episode) > 0 &&
            (!largest || episode_size(episode) > episode_size(largest)))
            largest = episode;
    return largest;
}
