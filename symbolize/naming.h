/*
 * One run of the symbolizer over one profile. Each frame becomes a chain of named frames, which
 * is longer than one where code was inlined, and then the stacks are rebuilt from those chains.
 */
#pragma once

#include "lib/profile/merge.h"
#include "symbolize/module_cache.h"

/* Why frames have no name. */
struct nameless_reason {
    char *subject, *cause, *remedy;
    uint64_t samples;
};

struct frame_chain {
    uint32_t first, count; /* In @links. */
    uint32_t reason;       /* Its position in @reasons plus one, or 0 if the frame has a name. */
};

struct naming {
    struct profile_copier copier;
    struct frame_chain *chains; /* One for each frame of the unnamed profile. */
    VECTOR(frame_id) links;
    VECTOR(struct nameless_reason) reasons;
};

void naming_init(struct naming *naming, const struct profile *from, struct profile *to);
void naming_deinit(struct naming *naming);

/* Returns a value for frame_chain.reason. */
uint32_t naming_add_reason(struct naming *naming, const char *subject, const char *cause, const char *remedy);

/* Adds @frame, which is the named profile's, to the end of the chain of @unnamed. */
void naming_append(struct naming *naming, frame_id unnamed, const struct frame *frame);

/* Appends the frames of @answer. @outermost has all but the file and line, and a name if it has a better one.
 */
void naming_append_answer(struct naming *naming, frame_id unnamed, struct frame outermost,
                          const struct cached_module *module, const struct answer *answer);

/* Makes @unnamed an [unknown] frame of @module, which is the named profile's. */
void naming_append_unknown(struct naming *naming, frame_id unnamed, module_id module, uint32_t reason);

/* Says why a module lacks detail, if it has files that could not be used. */
void naming_note_problems(struct naming *naming, const struct cached_module *module, const char *path);

/* Returns @caller, a stack of the named profile, plus the chain of @unnamed. A frame with none is copied. */
stack_id naming_push(struct naming *naming, stack_id caller, frame_id unnamed);

/* Counts @samples that end in @unnamed. The second puts those that are nameless in the quality report. */
void naming_count_leaf(struct naming *naming, frame_id unnamed, uint64_t samples);
void naming_note_nameless(struct naming *naming);

/* Does all three for the rows of the unnamed profile, and copies them. */
void naming_finish(struct naming *naming);
