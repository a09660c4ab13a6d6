/*
 * The way of a sample through the daemon:
 *
 *     rings ─► sampler ─► queue ─► writer ─► history on disk, or the backlog until it has room
 *                                    ├─► recent
 *                                    └─► observers
 *
 * From the writer on, each stream of history has its own windows. A kind's name decides which it feeds.
 */
#pragma once

#include "daemon/pipeline/sampler.h"
#include "daemon/pipeline/writer.h"

struct pipeline {
    struct sampler *sampler;
    struct slice_queue queue;
    struct writer *writer;
    struct recent recent[HISTORY_STREAMS];
};
