#include "lib/source/bpf/syscall_source.h"

#if HAVE_BPF

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"
#include "lib/source/bpf/readers.h"
#include "lib/source/bpf/ring.h"
#include "lib/source/perf/access.h"
#include "syscall.skel.h"

struct syscall_source {
    const struct bpf_target *target;
    struct syscall_bpf *programs;
    struct bpf_ring ring;
    struct readers readers;
    struct event_handler handler;
};

/* The event is only a handle on the tracepoint: the program runs for every thread's hits. */
static bool attach(struct syscall_bpf *programs, uint64_t tracepoint)
{
    struct perf_request request = {.attributes = {.size = sizeof(struct perf_event_attr),
                                                  .type = PERF_TYPE_TRACEPOINT,
                                                  .config = tracepoint},
                                   .tid = getpid(),
                                   .cpu = -1,
                                   .cgroup_fd = -1};
    SCOPED_FD int fd = perf_open((struct kernel_access){0}, &request);
    if (fd < 0 || syscall_bpf__attach(programs) != 0)
        return false;
    programs->links.on_hit = bpf_program__attach_perf_event(programs->progs.on_hit, fd);
    if (programs->links.on_hit)
        take_fd(&fd);
    return programs->links.on_hit != NULL;
}

static struct syscall_bpf *load(const struct bpf_target *target, bool copy_stack, bool reads_runtimes)
{
    struct syscall_bpf *programs = syscall_bpf__open();
    if (!programs)
        return NULL;
    programs->rodata->target = bpf_target_rules(target);
    programs->rodata->copies_stacks = copy_stack;
    programs->rodata->reads_runtimes = reads_runtimes;
    bpf_map__set_max_entries(programs->maps.chosen_ids, bpf_target_size(target));
    if (syscall_bpf__load(programs) == 0)
        return programs;
    syscall_bpf__destroy(programs);
    return NULL;
}

struct syscall_source *syscall_source_create(uint64_t tracepoint, const struct bpf_target *target,
                                             bool copy_stack)
{
    struct error *refusal = bpf_access_check("-e");
    struct syscall_bpf *programs = refusal ? NULL : load(target, copy_stack, copy_stack);
    if (!programs && !refusal)
        programs = load(target, copy_stack, false);
    error_destroy(refusal);
    if (!programs || !attach(programs, tracepoint)) {
        syscall_bpf__destroy(programs);
        return NULL;
    }
    struct syscall_source *source = memory_allocate(1, sizeof(*source));
    *source = (struct syscall_source){.target = target, .programs = programs};
    return source;
}

void syscall_source_destroy(struct syscall_source *source)
{
    bpf_ring_close(&source->ring);
    readers_deinit(&source->readers);
    syscall_bpf__destroy(source->programs);
    free(source);
}

static void take_sample(void *context, struct event *event, const struct capture_record *record)
{
    (void)record;
    struct syscall_source *source = context;
    event->sample.readers = &source->readers;
    source->handler.handle(source->handler.context, event);
}

void syscall_source_set_cgroup(struct syscall_source *source, uint64_t id)
{
    source->programs->bss->wanted_cgroup = id;
}

struct error *syscall_source_start(struct syscall_source *source, struct merge *merge,
                                   struct event_handler handler)
{
    struct syscall_bpf *programs = source->programs;
    struct bpf_map *ring = programs->maps.ring;
    source->handler = handler;
    TRY(readers_connect_built_in(
        &source->readers, programs->rodata->reads_runtimes ? bpf_map__fd(programs->maps.watches) : -1));
    TRY(bpf_ring_open(&source->ring, bpf_map__fd(ring), bpf_map__max_entries(ring), merge,
                      (struct capture_record_handler){take_sample, source}));
    programs->bss->started_at = bpf_ring_kernel_time(&source->ring, clock_monotonic());
    return bpf_target_list(source->target, bpf_map__fd(programs->maps.chosen_ids),
                           bpf_link__fd(programs->links.list_threads));
}

void syscall_source_stop(struct syscall_source *source)
{
    source->programs->bss->ended_at = bpf_ring_kernel_time(&source->ring, clock_monotonic());
}

struct syscall_losses syscall_source_losses(const struct syscall_source *source)
{
    return (struct syscall_losses){source->programs->bss->lost_hits, source->programs->bss->lost_threads};
}

#endif
