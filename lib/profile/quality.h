/* How far a profile can be trusted: what its counters and its audit add up to. */
#pragma once

#include "lib/profile/quality_parts.h"

/* The share of the target's CPU time that the samples account for, from 0 to 1, or NAN if it is unknown. */
double cpu_audit_coverage(struct cpu_audit audit);

/* Adds the time and the header of @window to @record, with all its samples counted as lost to @cause. */
void profile_write_off(struct profile *record, const struct profile *window, const char *cause,
                       const char *remedy);

/* How the causes start of the notes that a reader leaves about a file, which is then their subject. */
#define CAUSE_DAMAGED "the file is damaged"
#define CAUSE_CUT_SHORT "the file is cut short"
#define CAUSE_UNREADABLE "the file cannot be read"

bool quality_note_is_damage(const struct profile *profile, const struct quality_note *note);

/* Whether a part of a profile lacks enough of the target's time to mislead, and how. */
enum shortfall {
    SHORTFALL_NONE,
    SHORTFALL_UNSEEN, /* The time is where sampling cannot see it, as in brief threads. The rest is whole. */
    SHORTFALL_LOST,   /* Samples were lost or throttled, so anything may have run for longer than it shows. */
};

enum shortfall quality_shortfall(const struct profile *profile, const struct quality_part *part);

/* The share of the work in @part whose samples were lost or throttled, from 0 to 1. */
double quality_lost_share(const struct profile *profile, const struct quality_part *part);

/* Joins the parts that follow each other and fall short alike, if at all. */
void profile_join_quality_parts(struct profile *profile);

enum caveat_kind {
    CAVEAT_SHORTFALL,
    CAVEAT_TRUNCATION,
    CAVEAT_REMARK,
};

/* Something that changes how a profile should be read. Every heading shows these, and only these. */
struct caveat {
    enum caveat_kind kind;
    char *summary; /* One clause, in lower case and with no full stop. */
    char *remedy;  /* Or "". */
};

struct caveats {
    struct caveat *items; /* The gravest first. A calm profile has none. */
    size_t count, capacity;
};

void caveats_init(struct caveats *caveats, const struct profile *profile);

/* The same, for only @part of @profile. */
void caveats_init_for_part(struct caveats *caveats, const struct profile *profile,
                           const struct quality_part *part);
void caveats_deinit(struct caveats *caveats);
