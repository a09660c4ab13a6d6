/*
 * The collector thread. It owns the recorder, seals a slice at each multiple of the window on the wall
 * clock and whenever it is asked to, and waits for nothing else: it does not even log.
 *
 * One thread starts and stops a sampler. Any thread may call the other functions, running or not.
 */
#pragma once

#include "daemon/pipeline/slice_queue.h"
#include "daemon/threads.h"
#include "lib/collect/recorder.h"

struct sampler_report {
    char target[256];
    int64_t frequency, window;
    const char *capture; /* As --capture names it. */
    char capture_reason[256];
    double look_frequency;  /* 0 if no waits are sampled, */
    char waits_reason[256]; /* and then why not, */
    char waits_remedy[256]; /* and what to do about it. */
    size_t ring_bytes;
    int64_t polled_at; /* Monotonic. It moves at least once a second while all is well. */
    struct thread_handle thread;
    bool target_exited;
};

struct sampler;

struct error *sampler_create(struct slice_queue *queue, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

/* Before the first start: what the previous run left behind, and when its last window ended. */
void sampler_resume(struct sampler *sampler, struct bookmark crashed_at, int64_t saved_until);

/* The target in @options must stay valid until sampler_stop(). */
struct error *sampler_start(struct sampler *sampler, const struct recorder_options *options);

/* Seals the open window. Does nothing if the sampler is not running. */
void sampler_stop(struct sampler *sampler);

/* Holds from the next window on. Set it before the first start. */
void sampler_set_window(struct sampler *sampler, int64_t window);

/* Asks for a slice to be sealed soon. Returns a monotonic time that its sealed_at will follow. */
int64_t sampler_request_cut(struct sampler *sampler);

struct sampler_report sampler_report(struct sampler *sampler);
