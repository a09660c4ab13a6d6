/* The kinds of one recording. Each call goes to all of them in turn. It must stay in place. */
#pragma once

#include "lib/collect/kind.h"

struct running_kind {
    const struct kind *kind;
    struct kind_setting setting;
    void *state;
    bool takes_perf_samples;
};

struct kind_set {
    struct running_kind items[MAX_KINDS];
    size_t count;
    bool has_perf_samples;
    struct readers *readers; /* For the perf source's samples. */
    struct error *refusal;   /* Why an optional kind was left out, or NULL. */
    bool is_urgent;
    int usual_nice;
};

/* @kinds ends with NULL, or after MAX_KINDS. Fill in the first part of @setting. Deinitialize after an error
 * too. */
struct error *kind_set_init(struct kind_set *set, const struct kind *const *kinds,
                            const struct kind_setting *setting);
void kind_set_deinit(struct kind_set *set);

/* Turns @sampling from cpu-clock into what the kinds want of perf. They have to agree. */
struct error *kind_set_tune(struct kind_set *set, struct perf_sampling *sampling);

/* Whether only audited kinds take perf's samples, so that any which are skipped get reported. */
bool kind_set_audits_perf_samples(const struct kind_set *set);

/* Gives each kind a stream in @collector. Returns the handler for the perf source. */
struct event_handler kind_set_connect(struct kind_set *set, struct collector *collector);

/* May raise the calling thread's priority, until the last flush. */
struct error *kind_set_start(struct kind_set *set, const struct reach *reach, struct perf_source *source);

void kind_set_tend(struct kind_set *set, int64_t now);
void kind_set_settle(struct kind_set *set);
struct error *kind_set_warn(struct kind_set *set);
void kind_set_flush(struct kind_set *set, bool is_last);
void kind_set_describe(struct kind_set *set);
void kind_set_remark(struct kind_set *set, const char *cause, const char *remedy);
