/*
 * The source of thread states. At each look it reports every thread of the target that is off its CPU: with
 * its stacks if it has run since they were last copied, and otherwise by its id alone.
 *
 * One thread owns a source.
 */
#pragma once

#include "lib/source/bpf/loader.h"
#include "lib/source/bpf/looker.h"
#include "lib/source/bpf/readers.h"
#include "lib/source/merge.h"

struct state_handler {
    void (*copied)(void *context, struct event *sample, const struct states_detail *detail);
    void (*unchanged)(void *context, const struct thread_state *threads, const struct states_detail *detail);
    void *context;
};

struct state_source_options {
    struct kernel_access kernel;
    struct merge *merge;
    const struct readers *clock_readers; /* What runtimes tell these then holds here too. Or NULL. */
    bool copy_stack, follow_children;
    int64_t period;
    void (*list_processes)(const char *folder, struct id_list *pids);
    struct state_handler handler;
};

struct state_source;

/* Loads the program, which is slow, and starts to look. Takes over @scope. */
struct error *state_source_create(const struct state_source_options *options, struct look_scope *scope,
                                  struct state_source **source);

/* The merge must not emit afterwards. */
void state_source_destroy(struct state_source *source);

struct looker *state_source_looker(const struct state_source *source);

/* Has the next look copy the thread's stacks, though it may not have run. */
void state_source_copy_again(struct state_source *source, pid_t tid);

/* Frees what the kernel keeps for the thread. */
void state_source_forget(struct state_source *source, pid_t tid);

/* Whether the kernel takes the program. It looks at nothing. */
struct error *state_source_check(void);

extern const struct bpf_loader state_loader;
