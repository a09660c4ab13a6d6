/* Turns the kernel's perf records into events. The layout must match the attributes that were asked for. */
#pragma once

#include <linux/perf_event.h>

#include "lib/source/event.h"

/* Every event asks for these, so that all records have their time and sender in a known place. */
#define PERF_RECORD_IDENTITY (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)

struct perf_record_layout {
    uint64_t sample_type;
    size_t register_count;
    size_t max_chain; /* perf_event_max_stack */
};

/* Where a whole record's time is, from its start, or 0 if it is too short to have one. */
size_t perf_record_time_offset(const void *record);

/*
 * Copies a whole record, but for the room that its stack did not use, and returns its new size.
 * @to has room for all of it, and may be @record itself.
 */
size_t perf_record_compact(const struct perf_record_layout *layout, const void *record, void *to);

/*
 * Returns false for a record that is malformed or of no interest. @record is aligned to 8.
 * @sender is the id of the perf event that wrote it.
 */
bool perf_record_parse(const struct perf_record_layout *layout, const void *record, size_t size,
                       struct event *event, uint64_t *sender);
