/* Waits for history, estimated from a look at every thread's state about once a second. */
#include "lib/collect/kind.h"
#include "lib/source/bpf/state_source.h"

#if HAVE_BPF

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"
#include "lib/collect/sleepers.h"

#define SCOPE_INTERVAL (250 * MILLISECOND)

struct looking {
    const struct kind_setting *setting;
    struct state_source *source;
    struct sleepers sleepers;
    int64_t scoped_at;
    uint64_t missed_periods;
};

static struct error *create(const struct kind_setting *setting, void **state)
{
    struct looking *looking = *state = memory_allocate(1, sizeof(*looking));
    looking->setting = setting;
    return NULL;
}

static void destroy(void *state)
{
    struct looking *looking = state;
    state_source_destroy(looking->source);
    sleepers_deinit(&looking->sleepers);
    free(looking);
}

static bool chooses_processes(const struct target *target)
{
    return target->pids.count || target->tids.count || target->names.count;
}

static struct look_scope find_scope(const struct kind_setting *setting)
{
    const char *folder = setting->reach->cgroup_folder;
    struct look_scope scope = {.wanted_cgroup = setting->reach->cgroup_inode};
    if (!chooses_processes(setting->target)) {
        scope.everything = !folder;
        scope.folder = folder ? string_copy(folder) : NULL;
        return scope;
    }
    hash_map_for_each (entry, &collector_processes(setting->collector)->processes)
        if (entry->value->selected)
            id_list_add(&scope.pids, entry->value->pid);
    vector_for_each (tid, &setting->target->tids)
        id_list_add(&scope.tids, *tid);
    return scope;
}

static void add_copy(void *context, struct event *sample, const struct states_detail *detail)
{
    struct looking *looking = context;
    /* A runtime has to see a stack before its reader can, so the first look does not count. */
    if (detail->weight)
        sleepers_add_copy(&looking->sleepers, sample, detail);
    else if (detail->outcome == COPY_WHOLE)
        collector_show_sample(looking->setting->collector, sample);
}

static void add_roll(void *context, const struct thread_state *threads, const struct states_detail *detail)
{
    sleepers_add_roll(&((struct looking *)context)->sleepers, threads, detail);
}

static void copy_again(void *context, pid_t tid)
{
    state_source_copy_again(((struct looking *)context)->source, tid);
}

static void forget(void *context, pid_t tid)
{
    state_source_forget(((struct looking *)context)->source, tid);
}

static struct error *start(void *state)
{
    struct looking *looking = state;
    const struct kind_setting *setting = looking->setting;
    looking->sleepers = (struct sleepers){.stream = setting->stream,
                                          .cpus = &setting->target->cpus,
                                          .period = (int64_t)(SECOND / setting->options->look_frequency),
                                          .requests = {copy_again, forget, looking}};
    sleepers_start(&looking->sleepers);
    struct state_source_options options = {
        .kernel = setting->kernel,
        .merge = setting->merge,
        .clock_readers = setting->clock_readers,
        .copy_stack = setting->sampling.method != UNWIND_FRAME_POINTERS,
        .follow_children = setting->target->pids.count && !setting->target->no_children,
        .period = looking->sleepers.period,
        .list_processes = cgroup_list_processes,
        .handler = {add_copy, add_roll, looking},
    };
    SCOPED(look_scope_deinit) struct look_scope scope = find_scope(setting);
    return state_source_create(&options, &scope, &looking->source);
}

static void tend(void *state, int64_t now)
{
    struct looking *looking = state;
    if (now - looking->scoped_at < SCOPE_INTERVAL)
        return;
    looking->scoped_at = now;
    struct look_scope scope = find_scope(looking->setting);
    looker_set_scope(state_source_looker(looking->source), &scope);
}

static void note_missed_looks(struct looking *looking, struct profile *profile)
{
    uint64_t missed = looker_missed_periods(state_source_looker(looking->source));
    if (missed <= looking->missed_periods)
        return;
    uint64_t samples = (missed - looking->missed_periods) * (looking->sleepers.threads.count + 1);
    looking->missed_periods = missed;
    profile->quality[QUALITY_LOST] += samples;
    profile_add_note(profile, QUALITY_LOST, NULL, "smolderd could not look at the threads for a while",
                     "It was starved of CPU time, or a process's memory could not be read.", samples);
}

static void describe(void *state, struct profile *profile)
{
    struct looking *looking = state;
    SCOPED_FREE char *frequency = string_format("%g", looking->setting->options->look_frequency);
    profile_set_attribute(profile, ATTRIBUTE_EVENT, "off-CPU time");
    profile_set_attribute(profile, ATTRIBUTE_FREQUENCY, frequency);
    profile_set_attribute(profile, ATTRIBUTE_ESTIMATE, "samples of each thread's state");
    note_missed_looks(looking, profile);
    if (looking->sleepers.is_thinned)
        kind_remark(looking->setting,
                    "many threads were active, so a random share of them stands for the rest", NULL);
    looking->sleepers.is_thinned = false;
}

const struct kind state_kind = {.name = "off-cpu",
                                .schema = &off_cpu_schema,
                                .is_optional = true,
                                .create = create,
                                .destroy = destroy,
                                .start = start,
                                .tend = tend,
                                .describe = describe};

#else

static struct error *refuse(const struct kind_setting *setting, void **state)
{
    (void)setting, (void)state;
    return state_source_check();
}

const struct kind state_kind = {.name = "off-cpu", .is_optional = true, .create = refuse};

#endif
