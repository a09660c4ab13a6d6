/*
 * Ids mean nothing outside their own profile. A copier carries things from one profile into
 * another on demand, and remembers each answer, so only what is used is copied, and only once.
 */
#pragma once

#include "lib/profile/profile.h"

struct profile_copier {
    struct profile *to;
    const struct profile *from; /* Must not grow while the copier lives. */
    uint32_t *strings, *frames, *stacks, *labels;
    VECTOR(stack_id) path;
};

void profile_copier_init(struct profile_copier *copier, struct profile *to, const struct profile *from);
void profile_copier_deinit(struct profile_copier *copier);

string_id profile_copy_string(struct profile_copier *copier, string_id string);
module_id profile_copy_module(struct profile_copier *copier, module_id module);
frame_id profile_copy_frame(struct profile_copier *copier, frame_id frame);
stack_id profile_copy_stack(struct profile_copier *copier, stack_id stack);
labels_id profile_copy_labels(struct profile_copier *copier, labels_id labels);

/* Gives the position in @to of each value type of @from, or -1. Returns false if any did not fit. */
bool profile_merge_value_types(struct profile *to, const struct profile *from, int *positions);

/*
 * Adds an attribute of samples that join @to, after their value types. The first value stays, but two
 * targets become "several targets". Two frequencies become FREQUENCY_MIXED, and CPU time the default value.
 */
void profile_merge_attribute(struct profile *to, const char *key, const char *value);

void profile_merge_notes(struct profile *to, const struct profile *from);

/* Adds the remarks on the whole of @from that @others does not make: those that one stream has of its own. */
void profile_merge_own_remarks(struct profile *to, const struct profile *from, const struct profile *others);

/* What a window says of itself besides its values, wherever it is kept. */
struct profile_description {
    const struct profile *strings; /* Whose ids the attributes and notes use. */
    struct quality_part whole;
    const struct quality_part *parts;
    const struct span *spans;
    const struct label *attributes;
    const struct quality_note *notes;
    size_t part_count, span_count, attribute_count, note_count;
};

/* @from is a profile, or anything else with its lists. */
#define PROFILE_DESCRIPTION(from, strings, whole)                                                     \
    ((struct profile_description){strings, whole, (from)->parts.items, (from)->spans.items,           \
                                  (from)->attributes.items, (from)->notes.items, (from)->parts.count, \
                                  (from)->spans.count, (from)->attributes.count, (from)->notes.count})

/* Call it after adding the value types. */
void profile_merge_description(struct profile *to, struct profile_description from);

/*
 * Adds all but the rows: value types, spans, quality and attributes.
 * In a new profile, each value type keeps its position.
 */
void profile_merge_header(struct profile *to, const struct profile *from);

/*
 * Adds all of @from. Values are matched by type. Without @keep_times, rows merge across windows.
 * The times of samples come along if @to keeps such.
 */
void profile_merge(struct profile *to, const struct profile *from, bool keep_times);

/* The same for just the samples within @range. See timing.h. */
void profile_merge_within(struct profile *to, const struct profile *from, bool keep_times, struct span range);
