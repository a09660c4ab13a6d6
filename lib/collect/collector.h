/*
 * The collector turns events into windows. It keeps the process table current, walks each
 * sample's stack and counts it in a trie. It looks up no names, so it never waits for DWARF.
 *
 * One thread owns a collector.
 */
#pragma once

#include "lib/collect/window.h"
#include "lib/unwind/unwinder.h"

/* What the samples of one kind of profile carry. */
struct sample_schema {
    struct {
        const char *name, *unit;
    } values[4];             /* The default first. */
    const char *label;       /* The key of each sample's own label, or NULL. */
    const char *loss_remedy; /* What to do about a full ring, or NULL for the usual advice. */
};

struct collector_options {
    struct process_filter filter;
    const struct id_list *tids; /* Threads to keep although their process fails the filter, or NULL. */
    enum unwind_method method;
    uint64_t period; /* Of one sample. One with a longer period counts as several. */
    bool live;       /* False in a replay. */
    bool is_audited; /* An audit works out how many of the samples that went missing were the target's. */
    const struct sample_schema *schema; /* NULL for time on the CPU. */
};

struct collector;

/* What @options points to must outlive the collector. */
struct collector *collector_create(const struct collector_options *options);
void collector_destroy(struct collector *collector);

/* For a source to feed. */
struct event_handler collector_handler(struct collector *collector);

/* As the handler does, but gives the sample's row in the open window. Returns false if it is not wanted. */
bool collector_add_sample(struct collector *collector, const struct event *event, size_t *position);

struct process_table *collector_processes(struct collector *collector);

/* The open window's profile, for its counters and to add notes. */
struct profile *collector_profile(struct collector *collector);

/* Keeps every table within its budget. Call it about once a second. */
void collector_sweep(struct collector *collector, int64_t now);

/* Returns the open window as that of @span, and opens another. */
struct window *collector_seal(struct collector *collector, struct span span);
