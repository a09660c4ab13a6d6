#include "lib/source/bpf/wait_source.h"

#include "lib/source/bpf/access.h"

#if HAVE_BPF

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/source/bpf/readers.h"
#include "lib/source/bpf/ring.h"
#include "wait.skel.h"

enum {
    FD_RING,
    FD_GLOBALS,
    FD_CHOSEN_IDS,
    FD_LIST_THREADS,
    FD_FLUSH_THREADS,
    FD_ON_FORK,
    FD_ON_LEAVE,
    FD_ON_RESUME,
    FD_WATCHES,
};

enum {
    MAX_CHOSEN_IDS = 1 << 22
};

struct settings {
    struct target_rules target;
    uint64_t shortest_wait;
    uint32_t chosen_ids;
    uint8_t copies_stacks, is_for_wall, reads_runtimes;
};

struct scheduler {
    uint64_t start, end;    /* Of the kernel's functions that switch threads. Zero if they are hidden. */
    char finish_switch[64]; /* Compilers give this function a suffix. */
};

struct wait_source {
    struct wait_source_options options;
    struct bpf_fds fds;
    struct wait_bpf__bss *globals;
    struct bpf_ring ring;
    struct readers readers;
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

static struct error *attach(struct wait_bpf *programs, const char *feature)
{
    int code = wait_bpf__attach(programs);
    if (code)
        return bpf_access_explain(feature, -code);
    if (bpf_program__autoload(programs->progs.on_resume))
        return NULL;
    struct scheduler scheduler = {0};
    find_scheduler(&scheduler);
    programs->links.on_resume =
        bpf_program__attach_kprobe(programs->progs.on_finish_switch, false, scheduler.finish_switch);
    if (programs->links.on_resume)
        return NULL;
    return error_remedy(
        error_from_errno(errno, "%s cannot probe the kernel's finish_task_switch", feature),
        "Run with sudo, on a kernel that has CONFIG_KPROBE_EVENTS or the tracepoint sched_exit_tp.");
}

static struct error *load_programs(struct wait_bpf *programs, const struct settings *settings,
                                   const char *feature, struct bpf_fds *made)
{
    programs->rodata->target = settings->target;
    programs->rodata->copies_stacks = settings->copies_stacks;
    programs->rodata->reads_runtimes = settings->reads_runtimes;
    programs->rodata->shortest_wait = settings->shortest_wait;
    bpf_map__set_max_entries(programs->maps.chosen_ids, settings->chosen_ids);
    bpf_program__set_autoload(
        has_resume_tracepoint() ? programs->progs.on_finish_switch : programs->progs.on_resume, false);
    int code = settings->chosen_ids > MAX_CHOSEN_IDS ? E2BIG : -wait_bpf__load(programs);
    if (code)
        return bpf_access_explain(feature, code);
    TRY(attach(programs, feature));
    const int fds[] = {[FD_RING] = bpf_map__fd(programs->maps.ring),
                       [FD_GLOBALS] = bpf_map__fd(programs->maps.bss),
                       [FD_CHOSEN_IDS] = bpf_map__fd(programs->maps.chosen_ids),
                       [FD_LIST_THREADS] = bpf_link__fd(programs->links.list_threads),
                       [FD_FLUSH_THREADS] = bpf_link__fd(programs->links.flush_threads),
                       [FD_ON_FORK] = bpf_link__fd(programs->links.on_fork),
                       [FD_ON_LEAVE] = bpf_link__fd(programs->links.on_leave),
                       [FD_ON_RESUME] = bpf_link__fd(programs->links.on_resume),
                       [FD_WATCHES] = bpf_map__fd(programs->maps.watches)};
    return bpf_fds_keep(made, fds, ARRAY_LENGTH(fds));
}

static struct error *load(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made)
{
    (void)loader;
    struct settings settings;
    BPF_READ_SETTINGS(order, settings);
    const char *feature = settings.is_for_wall ? "--wall" : "--off-cpu";
    /* Stacks are read while the run queue is locked. */
    TRY(bpf_access_check_atomic(feature));
    struct wait_bpf *programs = wait_bpf__open();
    if (!programs)
        return bpf_access_explain(feature, errno);
    struct error *error = load_programs(programs, &settings, feature, made);
    wait_bpf__destroy(programs);
    return error;
}

const struct bpf_loader wait_loader = {load};

static struct error *order_programs(struct wait_source *source, bool reads_runtimes)
{
    const struct wait_source_options *options = &source->options;
    struct settings settings = {bpf_target_rules(options->target),
                                (uint64_t)options->shortest_wait,
                                bpf_target_size(options->target),
                                options->copy_stack,
                                options->is_for_wall,
                                reads_runtimes};
    struct bpf_order order = BPF_ORDER(settings);
    TRY(bpf_load(options->kernel, &wait_loader, &order, &source->fds));
    TRY(bpf_share_map(source->fds.items[FD_GLOBALS], sizeof(*source->globals), (void **)&source->globals));
    return readers_connect_built_in(&source->readers, reads_runtimes ? source->fds.items[FD_WATCHES] : -1);
}

struct error *wait_source_create(const struct wait_source_options *options, struct wait_source **source)
{
    struct wait_source *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    struct error *error = order_programs(created, options->copy_stack);
    if (error && !created->fds.count) {
        error_destroy(error);
        error = order_programs(created, false);
    }
    if (error) {
        wait_source_destroy(created);
        return error;
    }
    find_scheduler(&created->scheduler);
    *source = created;
    return NULL;
}

void wait_source_destroy(struct wait_source *source)
{
    if (!source)
        return;
    bpf_ring_close(&source->ring);
    readers_deinit(&source->readers);
    if (source->globals)
        munmap(source->globals, sizeof(*source->globals));
    bpf_fds_close(&source->fds);
    free(source);
}

void wait_source_set_cgroup(struct wait_source *source, uint64_t id)
{
    if (source->globals->wanted_cgroup != id)
        source->globals->wanted_cgroup = id;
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

static void take_sample(void *context, struct event *event, const struct capture_record *record)
{
    struct wait_source *source = context;
    struct wait_detail detail;
    _Static_assert(sizeof(detail) <= sizeof(record->detail), "a record has room for the wait");
    memcpy(&detail, record->detail, sizeof(detail));

    event->cpu = (int)detail.cpu;
    event->sample.readers = &source->readers;
    if (detail.resumed)
        drop_probe_frames(&source->scheduler, event);
    uint64_t queued =
        detail.state == WAIT_RUNNABLE || detail.queued > detail.length ? detail.length : detail.queued;
    struct wait wait = {
        .state = detail.state,
        .blocked = (int64_t)(detail.length - queued),
        .queued = (int64_t)queued,
        .throttled = (int64_t)(detail.throttled < queued ? detail.throttled : queued),
        .weight = detail.length < detail.threshold ? (double)detail.threshold / (double)detail.length : 1,
        .is_continued = detail.is_continued,
        .is_scout = detail.is_scout,
    };
    source->options.handle(source->options.context, event, &wait);
}

struct error *wait_source_start(struct wait_source *source)
{
    const int *fds = source->fds.items;
    TRY(bpf_ring_open(&source->ring, fds[FD_RING], WAIT_RING_BYTES, source->options.merge,
                      (struct capture_record_handler){take_sample, source}));
    source->globals->started_at = bpf_ring_kernel_time(&source->ring, clock_monotonic());
    return bpf_target_list(source->options.target, fds[FD_CHOSEN_IDS], fds[FD_LIST_THREADS]);
}

static void emit(void *merge)
{
    merge_emit(merge);
}

struct error *wait_source_scout(struct wait_source *source)
{
    if (!source->readers.watches)
        return NULL;
    source->globals->is_scouting = true;
    source->globals->flushed_at = bpf_ring_kernel_time(&source->ring, clock_monotonic());
    return bpf_visit_threads(source->fds.items[FD_FLUSH_THREADS], emit, source->options.merge);
}

struct error *wait_source_flush(struct wait_source *source, bool is_last)
{
    source->globals->is_scouting = false;
    source->globals->flushed_at = bpf_ring_kernel_time(&source->ring, clock_monotonic());
    source->globals->ended_at = is_last ? source->globals->flushed_at : 0;
    merge_emit(source->options.merge);
    return bpf_visit_threads(source->fds.items[FD_FLUSH_THREADS], emit, source->options.merge);
}

struct wait_losses wait_source_losses(const struct wait_source *source)
{
    const struct wait_bpf__bss *counters = source->globals;
    return (struct wait_losses){counters->lost_waits, counters->lost_time, counters->lost_threads};
}

#endif
