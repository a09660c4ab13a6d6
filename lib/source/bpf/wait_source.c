#include "lib/source/bpf/wait_source.h"

#include "lib/source/bpf/access.h"

#if HAVE_BPF

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/source/bpf/kernel_version.h"
#include "lib/source/bpf/ring.h"
#include "wait.skel.h"

struct scheduler {
    uint64_t start, end;    /* Of the kernel's functions that switch threads. Zero if they are hidden. */
    char finish_switch[64]; /* Compilers give this function a suffix. */
};

struct wait_source {
    struct wait_source_options options;
    struct wait_bpf *programs;
    struct bpf_ring ring;
    struct scheduler scheduler;
};

static void find_scheduler(struct scheduler *scheduler)
{
    SCOPED_FILE FILE *symbols = fopen("/proc/kallsyms", "re");
    for (char line[1024]; symbols && fgets(line, sizeof(line), symbols);) {
        line[strcspn(line, "\t\n")] = '\0';
        const char *name = strrchr(line, ' ');
        if (!name++)
            continue;
        if (text_starts_with(name, "finish_task_switch") && !strstr(name, ".cold"))
            snprintf(scheduler->finish_switch, sizeof(scheduler->finish_switch), "%s", name);
        else if (text_equals(name, "__sched_text_start"))
            scheduler->start = strtoull(line, NULL, 16);
        else if (text_equals(name, "__sched_text_end"))
            scheduler->end = strtoull(line, NULL, 16);
        if (scheduler->end && *scheduler->finish_switch)
            return;
    }
}

static bool has_resume_tracepoint(void)
{
    return libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
}

static struct error *load(struct wait_source *source)
{
    const struct wait_source_options *options = &source->options;
    struct wait_bpf *programs = source->programs = wait_bpf__open();
    if (!programs)
        return bpf_access_explain(options->feature, errno);
    programs->rodata->target = bpf_target_prepare(options->target, programs->maps.chosen_ids);
    programs->rodata->copies_stacks = options->copy_stack;
    programs->rodata->shortest_wait = (uint64_t)options->shortest_wait;
    bpf_program__set_autoload(
        has_resume_tracepoint() ? programs->progs.on_finish_switch : programs->progs.on_resume, false);
    int code = wait_bpf__load(programs);
    if (code)
        return bpf_access_explain(options->feature, -code);
    find_scheduler(&source->scheduler);
    return NULL;
}

static struct error *attach(struct wait_source *source)
{
    struct wait_bpf *programs = source->programs;
    int code = wait_bpf__attach(programs);
    if (code)
        return bpf_access_explain(source->options.feature, -code);
    if (bpf_program__autoload(programs->progs.on_resume))
        return NULL;
    programs->links.on_finish_switch =
        bpf_program__attach_kprobe(programs->progs.on_finish_switch, false, source->scheduler.finish_switch);
    if (programs->links.on_finish_switch)
        return NULL;
    return error_remedy(
        error_from_errno(errno, "%s cannot probe the kernel's finish_task_switch", source->options.feature),
        "Run with sudo, on a kernel that has CONFIG_KPROBE_EVENTS or the tracepoint sched_exit_tp.");
}

struct error *wait_source_create(const struct wait_source_options *options, struct wait_source **source)
{
    TRY(bpf_access_check(options->feature));
    /* Stacks are read while the run queue is locked. */
    TRY(kernel_version_check_atomic_reads(kernel_version_running(), options->feature));
    struct wait_source *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    struct error *error = load(created);
    if (!error)
        error = attach(created);
    if (error)
        wait_source_destroy(created);
    else
        *source = created;
    return error;
}

void wait_source_destroy(struct wait_source *source)
{
    if (!source)
        return;
    bpf_ring_unmap(&source->ring);
    wait_bpf__destroy(source->programs);
    free(source);
}

void wait_source_set_cgroup(struct wait_source *source, uint64_t id)
{
    if (source->programs->bss->wanted_cgroup != id)
        source->programs->bss->wanted_cgroup = id;
}

struct error *wait_source_start(struct wait_source *source, int epoll_fd)
{
    struct wait_bpf *programs = source->programs;
    TRY(bpf_ring_map(&source->ring, bpf_map__fd(programs->maps.ring),
                     bpf_map__max_entries(programs->maps.ring), epoll_fd));
    programs->bss->started_at = (uint64_t)clock_monotonic();
    return bpf_target_list(source->options.target, programs->maps.chosen_ids, programs->links.list_threads);
}

/* A stack that was taken as its thread resumed ends in the probe itself, which is no part of the wait. */
static void drop_probe_frames(const struct scheduler *scheduler, struct event *event)
{
    struct call_chain *chain = &event->sample.kernel;
    if (!scheduler->end)
        return;
    while (chain->count > 1 &&
           (*chain->addresses < scheduler->start || *chain->addresses >= scheduler->end)) {
        chain->addresses++;
        chain->count--;
    }
    /* Only a new thread has never called the scheduler, and it has no user stack yet. */
    if (chain->count == 1 && event->tid != event->pid)
        event->sample.registers = NULL;
}

static void read_record(void *context, const void *bytes)
{
    struct wait_source *source = context;
    const struct stack_record *record = bytes;
    struct wait_detail detail;
    _Static_assert(sizeof(detail) <= sizeof(record->detail), "a record has room for the wait");
    memcpy(&detail, record->detail, sizeof(detail));

    struct event event = stack_record_to_event(record);
    event.cpu = (int)detail.cpu;
    if (detail.resumed)
        drop_probe_frames(&source->scheduler, &event);
    uint64_t queued =
        detail.state == WAIT_RUNNABLE || detail.queued > detail.length ? detail.length : detail.queued;
    struct wait wait = {
        .state = detail.state,
        .blocked = (int64_t)(detail.length - queued),
        .queued = (int64_t)queued,
        .weight = detail.length < detail.threshold ? (double)detail.threshold / (double)detail.length : 1,
    };
    source->options.handle(source->options.context, &event, &wait);
}

void wait_source_drain(struct wait_source *source, int64_t horizon)
{
    bpf_ring_drain(&source->ring, horizon, read_record, source);
}

struct error *wait_source_stop(struct wait_source *source, void (*drain)(void *context))
{
    source->programs->bss->ended_at = (uint64_t)clock_monotonic();
    drain(source->options.context);
    return bpf_visit_threads(source->programs->links.flush_threads, drain, source->options.context);
}

struct wait_losses wait_source_losses(const struct wait_source *source)
{
    const struct wait_bpf__bss *counters = source->programs->bss;
    return (struct wait_losses){counters->lost_waits, counters->lost_time, counters->lost_threads};
}

#endif
