#include "lib/collect/sleepers.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/wait_reason.h"
#include "lib/collect/window_builder.h"
#include "lib/source/bpf/readers.h"

enum {
    REMEMBERED_LOOKS = 30,
    MAX_SITES = 8192,
    MAX_TRIES_FOR_READER = 3,
    MAX_DOUBLINGS = 10,
};

static const uint8_t missing_stacks[] = {[COPY_TORN] = STACK_WAIT_ENDED,
                                         [COPY_BUSY] = STACK_MAPPINGS_LOCKED,
                                         [COPY_AVOIDED] = STACK_MAYBE_IN_SWAP};

static double microseconds_of(const struct sleepers *sleepers, double periods)
{
    return round(periods * (double)sleepers->period / MICROSECOND);
}

static bool is_on_wanted_cpu(const struct sleepers *sleepers, int cpu)
{
    return !sleepers->cpus->count || id_list_has(sleepers->cpus, cpu);
}

static bool may_pass(enum stack_end end)
{
    return end == STACK_MAPPINGS_UNKNOWN || end == STACK_MAPPINGS_LOCKED || end == STACK_FILE_STALLED ||
           end == STACK_NO_DESCRIPTORS;
}

/* A thread may sleep for days, so a poor stack gets further tries, ever more rarely. */
static void plan_next_copy(const struct sleepers *sleepers, struct sleeper *thread, enum stack_end end,
                           bool lacks_reader)
{
    if (!may_pass(end) && !(lacks_reader && thread->tries < MAX_TRIES_FOR_READER))
        return;
    thread->copy_again_at = sleepers->look + (1U << thread->tries) - 1;
    thread->tries += thread->tries < MAX_DOUBLINGS;
}

static void ask_for_copy_if_due(struct sleepers *sleepers, struct sleeper *thread, pid_t tid)
{
    if (!thread->copy_again_at || thread->copy_again_at > sleepers->look)
        return;
    thread->copy_again_at = 0;
    sleepers->requests.copy_again(sleepers->requests.context, tid);
}

/*
 * The shorter a wait, the likelier it ends during the copy. If the thread has lately blocked at the same
 * address with the same stack pointer, that stack stands in, so that short waits are not lost from sight.
 */
static bool add_copied(struct sleepers *sleepers, struct sleeper *thread, const struct event *event,
                       const struct states_detail *detail)
{
    uint64_t key = hash_pair(hash_pair(event->sample.space, (uint32_t)event->tid), detail->site);
    const struct wait_site *site =
        detail->outcome == COPY_WHOLE ? NULL : wait_site_map_get(&sleepers->sites, key);
    const struct readers *readers = event->sample.readers;
    uint64_t posts = readers ? readers->posts : 0;
    size_t row;
    if (!(site ? collector_repeat_stack(sleepers->stream, event, site->stack, &row)
               : collector_add_sample(sleepers->stream, event, &row)))
        return false;
    enum stack_end end;
    thread->stack = collector_row_stack(sleepers->stream, row, &end);
    thread->row = (uint32_t)row + 1;
    bool lacks_reader = readers && readers->posts != posts && !event->sample.interpreter.size;
    plan_next_copy(sleepers, thread, site ? missing_stacks[detail->outcome] : end, lacks_reader);
    if (!site && end == STACK_COMPLETE && detail->switches && detail->thread.state != WAIT_RUNNABLE &&
        sleepers->sites.count < MAX_SITES)
        *wait_site_map_put(&sleepers->sites, key) = (struct wait_site){thread->stack, sleepers->look};
    return true;
}

void sleepers_add_copy(struct sleepers *sleepers, struct event *sample, const struct states_detail *detail)
{
    sleepers->look = detail->look;
    struct sleeper *thread = sleeper_map_put(&sleepers->threads, (uint32_t)sample->tid);
    if (thread->seen_at == detail->look)
        return;
    *thread = (struct sleeper){.cgroup = sample->sample.cgroup,
                               .pid = sample->pid,
                               .cpu = sample->cpu,
                               .seen_at = detail->look,
                               .tries = detail->switches ? 0 : thread->tries,
                               .state = detail->thread.state,
                               .is_throttled = detail->thread.is_throttled};
    double values[] = {microseconds_of(sleepers, (double)detail->weight * detail->copy_one_in),
                       detail->switches};
    struct event event = *sample;
    event.sample.values = values;
    event.sample.count = 1;
    event.sample.missing_stack = missing_stacks[detail->outcome];
    wait_reason_label(&event.sample, thread->state, thread->is_throttled);
    thread->is_ignored =
        !is_on_wanted_cpu(sleepers, event.cpu) || !add_copied(sleepers, thread, &event, detail);
    sleepers->is_thinned |= detail->copy_one_in > 1;
    ask_for_copy_if_due(sleepers, thread, event.tid);
}

static void add_unchanged(struct sleepers *sleepers, struct sleeper *thread, struct thread_state now,
                          const double *values)
{
    if (thread->row && thread->state == now.state && thread->is_throttled == now.is_throttled) {
        collector_repeat_row(sleepers->stream, thread->row - 1, values);
        return;
    }
    struct event event = {.type = EVENT_SAMPLE,
                          .cpu = thread->cpu,
                          .pid = thread->pid,
                          .tid = now.tid,
                          .sample = {.cgroup = thread->cgroup, .values = values, .count = 1}};
    wait_reason_label(&event.sample, now.state, now.is_throttled);
    size_t row = 0;
    thread->is_ignored = !collector_repeat_stack(sleepers->stream, &event, thread->stack, &row);
    thread->row = (uint32_t)row + 1;
    thread->state = now.state;
    thread->is_throttled = now.is_throttled;
}

void sleepers_add_roll(struct sleepers *sleepers, const struct thread_state *threads,
                       const struct states_detail *detail)
{
    sleepers->look = detail->look;
    const double values[] = {microseconds_of(sleepers, detail->weight), 0};
    for (size_t i = 0; i < detail->roll_length; i++)
        sleeper_map_prefetch(&sleepers->threads, (uint32_t)threads[i].tid);
    for (size_t i = 0; i < detail->roll_length; i++) {
        struct sleeper *thread = sleeper_map_get(&sleepers->threads, (uint32_t)threads[i].tid);
        if (!thread) {
            collector_header(sleepers->stream)->quality[QUALITY_LOST]++;
            sleepers->requests.forget(sleepers->requests.context, threads[i].tid);
        } else if (thread->seen_at != detail->look) {
            thread->seen_at = detail->look;
            if (!thread->is_ignored)
                add_unchanged(sleepers, thread, threads[i], values);
            ask_for_copy_if_due(sleepers, thread, threads[i].tid);
        }
    }
}

static void carry_threads(struct sleepers *sleepers, struct stack_carrier *carrier)
{
    VECTOR(pid_t) gone = {0};
    hash_map_for_each (entry, &sleepers->threads) {
        entry->value.row = 0;
        if (sleepers->look - entry->value.seen_at > REMEMBERED_LOOKS)
            vector_push(&gone, (pid_t)entry->key);
        else
            entry->value.stack = stack_carrier_copy(carrier, entry->value.stack);
    }
    vector_for_each (tid, &gone) {
        sleeper_map_remove(&sleepers->threads, (uint32_t)*tid);
        sleepers->requests.forget(sleepers->requests.context, *tid);
    }
    vector_deinit(&gone);
}

static void carry_stacks(void *context, struct stack_carrier *carrier)
{
    struct sleepers *sleepers = context;
    carry_threads(sleepers, carrier);
    SCOPED(wait_site_map_deinit) struct wait_site_map old = sleepers->sites;
    sleepers->sites = (struct wait_site_map){0};
    hash_map_for_each (entry, &old)
        if (sleepers->look - entry->value.seen_at <= REMEMBERED_LOOKS)
            *wait_site_map_put(&sleepers->sites, entry->key) =
                (struct wait_site){stack_carrier_copy(carrier, entry->value.stack), entry->value.seen_at};
}

void sleepers_start(struct sleepers *sleepers)
{
    collector_listen_to_seals(sleepers->stream, (struct seal_listener){carry_stacks, sleepers});
}

void sleepers_deinit(struct sleepers *sleepers)
{
    sleeper_map_deinit(&sleepers->threads);
    wait_site_map_deinit(&sleepers->sites);
}
