/*
 * A replay keeps copies of events and emits them again, so that the rest of the pipeline
 * can be tested and measured without privileges or timing. A zeroed replay is empty.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/source/event.h"

struct replay {
    VECTOR(struct event) events;
    struct arena arena;
    size_t register_count; /* In each sample. Set it before adding one that has registers. */
};

/* Copies @event, and all that it points to. */
void replay_add(struct replay *replay, const struct event *event);

/* A handler that adds what it is given. */
struct event_handler replay_handler(struct replay *replay);

void replay_emit(const struct replay *replay, struct event_handler handler);
void replay_deinit(struct replay *replay);
