/*
 * An episode is a stretch in which one signal left the level that it had just before. Episodes say when
 * things changed, and so which period and baseline are worth comparing. Private to lib/explain.
 */
#pragma once

#include "lib/explain/signals.h"

enum episode_nature {
    EPISODE_UNUSUAL,
    EPISODE_START,    /* Its program had not run before. */
    EPISODE_SETTLING, /* The level before it is too brief to trust, as at a start. */
    EPISODE_RETURN,   /* It goes back to what was usual, as at the end of a lull or of a fault. */
    EPISODE_ROUTINE,  /* It has happened several times, as a periodic job does. */
};

struct episode {
    const struct signal *signal;
    enum episode_nature nature;
    struct span span;
    int64_t settled; /* From here on the new level holds. */
    bool is_over;
    double level[SIDES];
};

struct episode_list {
    struct episode *items;
    size_t count, capacity;
};

void episodes_find(const struct signal_set *set, struct episode_list *episodes);

static inline double episode_change(const struct episode *episode)
{
    return episode->level[AFTER] - episode->level[BEFORE];
}

/* How far @signal strayed in all: seconds of CPU time, say. */
static inline double episode_size(const struct episode *episode)
{
    return __builtin_fabs(episode_change(episode)) * span_seconds(episode->span);
}

/* Returns the largest episode of @signal that overlaps @period and goes in @direction, or NULL. */
const struct episode *episode_in(const struct episode_list *episodes, const struct signal *signal,
                                 struct span period, double direction);
