#include "lib/source/bpf/capture.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"
#include "lib/source/bpf/programs/clock_types.h"
#include "lib/source/bpf/ring.h"
#include "lib/source/bpf/ring_plan.h"
#include "lib/source/perf/access.h"

#if HAVE_BPF
#include <bpf/bpf.h>

#include "clock.skel.h"
#endif

#define FEATURE "BPF capture"

enum {
    FD_PROGRAM,
    FD_RING,
    FD_SPILL_RING,
    FD_LARGE_RING,
    FD_CONTROL,
    FD_STAGES,
    FD_READINGS,
    FD_WATCHES,
};

enum {
    LONGEST_CHAIN = 1024
};

struct settings {
    uint32_t ring_size, spill_size;
};

struct large_ring {
    struct bpf_ring ring;
    struct bpf_fds fds;
};

struct capture {
    struct capture_options options;
    struct capture_handler handler;
    struct bpf_fds fds;
    struct clock_control *control;
    struct ring_plan plan;
    struct bpf_ring ring, spill_ring;
    struct large_ring *large; /* Or NULL. */
};

static struct error *load_program(const struct bpf_loader *loader, const struct bpf_order *order,
                                  struct bpf_fds *made)
{
    (void)loader, (void)order, (void)made;
    TRY(bpf_access_check_atomic(FEATURE));
#if HAVE_BPF
    struct settings settings;
    BPF_READ_SETTINGS(order, settings);
    if (settings.ring_size > RING_PLAN_LARGEST || settings.spill_size > RING_PLAN_LARGEST)
        return bpf_access_explain(FEATURE, E2BIG);
    struct clock_bpf *object = clock_bpf__open();
    if (!object)
        return bpf_access_explain(FEATURE, errno);
    size_t chain = perf_longest_chain();
    object->rodata->chain_length = chain < 1 ? 1 : chain > LONGEST_CHAIN ? LONGEST_CHAIN : (uint32_t)chain;
    object->rodata->pid_namespace = bpf_access_pid_namespace();
    bpf_map__set_max_entries(object->maps.ring, settings.ring_size);
    bpf_map__set_max_entries(object->maps.spill_ring, settings.spill_size);
    int code = -clock_bpf__load(object);
    const int fds[] = {[FD_PROGRAM] = bpf_program__fd(object->progs.on_tick),
                       [FD_RING] = bpf_map__fd(object->maps.ring),
                       [FD_SPILL_RING] = bpf_map__fd(object->maps.spill_ring),
                       [FD_LARGE_RING] = bpf_map__fd(object->maps.large_ring),
                       [FD_CONTROL] = bpf_map__fd(object->maps.bss),
                       [FD_STAGES] = bpf_map__fd(object->maps.stages),
                       [FD_READINGS] = bpf_map__fd(object->maps.readings),
                       [FD_WATCHES] = bpf_map__fd(object->maps.watches)};
    struct error *error =
        code ? bpf_access_explain(FEATURE, code) : bpf_fds_keep(made, fds, ARRAY_LENGTH(fds));
    clock_bpf__destroy(object);
    return error;
#else
    return NULL;
#endif
}

static struct error *make_ring(const struct bpf_loader *loader, const struct bpf_order *order,
                               struct bpf_fds *made)
{
    (void)loader;
    struct settings settings;
    BPF_READ_SETTINGS(order, settings);
    SCOPED_FD int fd = -E2BIG;
#if HAVE_BPF
    if (settings.ring_size <= RING_PLAN_LARGEST)
        fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "large_ring", 0, 0, settings.ring_size, NULL);
#endif
    return fd < 0 ? error_from_errno(-fd, "cannot make a BPF ring") : bpf_fds_keep(made, &fd, 1);
}

const struct bpf_loader capture_loader = {load_program}, capture_ring_loader = {make_ring};

static void take_sample(void *context, struct event *event, const struct capture_record *record)
{
    struct capture *capture = context;
    struct clock_detail detail;
    memcpy(&detail, record->detail, sizeof(detail));
    event->sample.period = detail.period;
    ring_plan_count(&capture->plan, record_stack_offset(record) + record->stack_size);
    capture->handler.handle(capture->handler.context, event, detail.sender);
}

static struct error *open_ring(struct capture *capture, struct bpf_ring *ring, int fd, size_t size)
{
    return bpf_ring_open(ring, fd, size, capture->options.merge,
                         (struct capture_record_handler){take_sample, capture});
}

static struct error *start(struct capture *capture)
{
    struct settings settings = {(uint32_t)capture->plan.ring_size, (uint32_t)capture->plan.spill_size};
    struct bpf_order order = BPF_ORDER(settings);
    TRY(bpf_load(capture->options.kernel, &capture_loader, &order, &capture->fds));
    const int *fds = capture->fds.items;
    TRY(bpf_share_map(fds[FD_CONTROL], sizeof(*capture->control), (void **)&capture->control));
    capture->control->stack_limit = ring_plan_stack_limit(&capture->plan);
    TRY(open_ring(capture, &capture->ring, fds[FD_RING], settings.ring_size));
    TRY(open_ring(capture, &capture->spill_ring, fds[FD_SPILL_RING], settings.spill_size));
    struct reader_host host = {capture->options.kernel, fds[FD_PROGRAM], fds[FD_STAGES],
                               fds[FD_READINGS],        fds[FD_WATCHES], &capture->control->has_readers};
    return readers_connect(capture->options.readers, host);
}

struct error *capture_create(const struct capture_options *options, struct capture **capture)
{
    struct capture *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    created->plan = ring_plan_start(options->cpus, options->rate, clock_monotonic());
    struct error *error = start(created);
    if (error)
        capture_destroy(created);
    else
        *capture = created;
    return error;
}

static void destroy_large_ring(struct large_ring *large)
{
    if (!large)
        return;
    bpf_ring_close(&large->ring);
    bpf_fds_close(&large->fds);
    free(large);
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    destroy_large_ring(capture->large);
    bpf_ring_close(&capture->ring);
    bpf_ring_close(&capture->spill_ring);
    if (capture->control)
        munmap(capture->control, sizeof(*capture->control));
    bpf_fds_close(&capture->fds);
    free(capture);
}

int capture_program_fd(const struct capture *capture)
{
    return capture->fds.items[FD_PROGRAM];
}

void capture_connect(struct capture *capture, struct capture_handler handler)
{
    capture->handler = handler;
}

/* The kernel returns once no program can be writing to the ring that was there before. */
static struct error *install_large_ring(struct capture *capture, struct large_ring *large, size_t size)
{
    if (!large)
        return bpf_set_slot(capture->fds.items[FD_LARGE_RING], 0, -1);
    struct settings settings = {.ring_size = (uint32_t)size};
    struct bpf_order order = BPF_ORDER(settings);
    TRY(bpf_load(capture->options.kernel, &capture_ring_loader, &order, &large->fds));
    TRY(open_ring(capture, &large->ring, large->fds.items[0], size));
    return bpf_set_slot(capture->fds.items[FD_LARGE_RING], 0, large->fds.items[0]);
}

/* Without it, samples are cut or lost, and the report says so. */
static void resize_large_ring(struct capture *capture, size_t size)
{
    struct large_ring *large = size ? memory_allocate(1, sizeof(*large)) : NULL;
    struct error *error = install_large_ring(capture, large, size);
    if (error) {
        error_destroy(error);
        destroy_large_ring(large);
        return;
    }
    capture->plan.large_size = size;
    __atomic_store_n(&capture->control->stack_limit, ring_plan_stack_limit(&capture->plan), __ATOMIC_RELAXED);
    if (capture->large)
        merge_retire(capture->options.merge, &capture->large->ring.source);
    destroy_large_ring(capture->large);
    capture->large = large;
}

void capture_tend(struct capture *capture, int64_t now)
{
    uint64_t deepest = __atomic_exchange_n(&capture->control->deepest, 0, __ATOMIC_RELAXED);
    size_t size = ring_plan_review(&capture->plan, deepest, now);
    if (size != capture->plan.large_size)
        resize_large_ring(capture, size);
}

int64_t capture_quiet_time(const struct capture *capture)
{
    return ring_plan_quiet_time(&capture->plan);
}

uint64_t capture_losses(const struct capture *capture)
{
    return __atomic_load_n(&capture->control->lost, __ATOMIC_RELAXED);
}

size_t capture_ring_bytes(const struct capture *capture)
{
    return capture->plan.ring_size + capture->plan.spill_size + capture->plan.large_size;
}
