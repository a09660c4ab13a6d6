#include "lib/collect/bpf_scope.h"

#include "lib/collect/attach.h"

void bpf_scope_init(struct bpf_scope *scope, const struct kind_setting *setting)
{
    const struct target *target = setting->target;
    *scope = (struct bpf_scope){.target.follow_children = !target->no_children,
                                .cpus = &target->cpus,
                                .before_exec = setting->is_command};
    /* Names change with each exec, so the kernel passes on every thread and the collector matches them. */
    if (target->names.count)
        return;
    attach_list_processes(target, &scope->target.pids);
    vector_for_each (tid, &target->tids)
        id_list_add(&scope->target.tids, *tid);
}

void bpf_scope_observe(struct bpf_scope *scope, const struct event *event)
{
    if (event->type == EVENT_EXEC && id_list_has(&scope->target.pids, event->pid))
        scope->before_exec = false;
}

bool bpf_scope_holds(const struct bpf_scope *scope, const struct event *sample)
{
    return !scope->before_exec && (!scope->cpus->count || id_list_has(scope->cpus, sample->cpu));
}

void bpf_scope_note_full_table(uint64_t lost_threads, struct profile *profile)
{
    if (lost_threads)
        profile_add_note(profile, QUALITY_SAMPLES, NULL, "some threads are left out: the table holds 65,536",
                         "Choose processes with -p.", 0);
}
