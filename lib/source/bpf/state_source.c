#include "lib/source/bpf/state_source.h"

#include "lib/source/bpf/access.h"

#define FEATURE "sampling waits"

#if HAVE_BPF

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "lib/base/scope.h"
#include "lib/source/bpf/ring.h"
#include "lib/source/bpf/target.h"
#include "states.skel.h"

enum {
    FD_PROGRAM,
    FD_RING,
    FD_CONTROL,
    FD_COPIED,
    FD_WATCHES,
};

struct settings {
    struct target_rules target;
    uint8_t copies_stacks, reads_runtimes;
};

struct state_source {
    struct state_handler handler;
    struct bpf_fds fds;
    struct states_control *control;
    struct bpf_ring ring;
    struct readers readers;
    struct looker *looker;
};

static struct error *load_program(struct states_bpf *object, const struct bpf_order *order,
                                  struct bpf_fds *made)
{
    struct settings settings;
    BPF_READ_SETTINGS(order, settings);
    object->rodata->target = settings.target;
    object->rodata->copies_stacks = settings.copies_stacks;
    object->rodata->reads_runtimes = settings.reads_runtimes;
    if (order->lent.count && bpf_map__reuse_fd(object->maps.watches, order->lent.items[0]) != 0)
        return bpf_access_explain(FEATURE, EBADF);
    int code = -states_bpf__load(object);
    if (code)
        return bpf_access_explain(FEATURE, code);
    const int fds[] = {[FD_PROGRAM] = bpf_program__fd(object->progs.look_at_thread),
                       [FD_RING] = bpf_map__fd(object->maps.ring),
                       [FD_CONTROL] = bpf_map__fd(object->maps.bss),
                       [FD_COPIED] = bpf_map__fd(object->maps.copied),
                       [FD_WATCHES] = bpf_map__fd(object->maps.watches)};
    return bpf_fds_keep(made, fds, ARRAY_LENGTH(fds));
}

static struct error *load(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made)
{
    (void)loader;
    TRY(bpf_access_check(FEATURE));
    struct states_bpf *object = states_bpf__open();
    if (!object)
        return bpf_access_explain(FEATURE, errno);
    struct error *error = load_program(object, order, made);
    states_bpf__destroy(object);
    return error;
}

const struct bpf_loader state_loader = {load};

static struct error *order_program(struct state_source *source, const struct state_source_options *options,
                                   bool reads_runtimes)
{
    struct settings settings = {
        bpf_target_rules(&(struct bpf_target){.follow_children = options->follow_children}),
        options->copy_stack, reads_runtimes};
    struct bpf_order order = BPF_ORDER(settings);
    if (options->clock_readers && options->clock_readers->watches)
        order.lent = (struct bpf_fds){1, {options->clock_readers->host.watches_fd}};
    TRY(bpf_load(options->kernel, &state_loader, &order, &source->fds));
    return readers_connect_built_in(&source->readers, reads_runtimes ? source->fds.items[FD_WATCHES] : -1);
}

static void take_record(void *context, struct event *event, const struct capture_record *record)
{
    struct state_source *source = context;
    struct states_detail detail;
    _Static_assert(sizeof(detail) <= sizeof(record->detail), "a record has room for the state");
    memcpy(&detail, record->detail, sizeof(detail));
    event->sample.readers = &source->readers;
    if (detail.roll_length)
        source->handler.unchanged(source->handler.context, (const void *)(record + 1), &detail);
    else
        source->handler.copied(source->handler.context, event, &detail);
    size_t size =
        record_stack_offset(record) + record->stack_size + detail.roll_length * sizeof(detail.thread);
    __atomic_fetch_add(&source->control->handled_bytes, size, __ATOMIC_RELAXED);
}

static struct error *start(struct state_source *source, const struct state_source_options *options,
                           struct look_scope *scope)
{
    struct error *error = order_program(source, options, options->copy_stack);
    if (error && !source->fds.count) {
        error_destroy(error);
        error = order_program(source, options, false);
    }
    TRY(error);
    const int *fds = source->fds.items;
    TRY(bpf_share_map(fds[FD_CONTROL], sizeof(*source->control), (void **)&source->control));
    TRY(bpf_ring_open_sleepable(&source->ring, fds[FD_RING], STATES_RING_BYTES, options->merge,
                                (struct capture_record_handler){take_record, source}));
    struct looker_options looking = {fds[FD_PROGRAM], fds[FD_CONTROL], options->period,
                                     options->list_processes};
    return looker_start(&looking, scope, &source->looker);
}

struct error *state_source_create(const struct state_source_options *options, struct look_scope *scope,
                                  struct state_source **source)
{
    struct state_source *created = memory_allocate(1, sizeof(*created));
    created->handler = options->handler;
    struct error *error = start(created, options, scope);
    if (error)
        state_source_destroy(created);
    else
        *source = created;
    return error;
}

void state_source_destroy(struct state_source *source)
{
    if (!source)
        return;
    looker_stop(source->looker);
    bpf_ring_close(&source->ring);
    readers_deinit(&source->readers);
    if (source->control)
        munmap(source->control, sizeof(*source->control));
    bpf_fds_close(&source->fds);
    free(source);
}

struct looker *state_source_looker(const struct state_source *source)
{
    return source->looker;
}

void state_source_copy_again(struct state_source *source, pid_t tid)
{
    struct copied_thread thread;
    if (bpf_map_lookup_elem(source->fds.items[FD_COPIED], &tid, &thread) != 0)
        return;
    thread.cgroups = 0;
    bpf_map_update_elem(source->fds.items[FD_COPIED], &tid, &thread, BPF_EXIST);
}

void state_source_forget(struct state_source *source, pid_t tid)
{
    bpf_map_delete_elem(source->fds.items[FD_COPIED], &tid);
}

#endif

struct error *state_source_check(void)
{
    TRY(bpf_access_check(FEATURE));
#if HAVE_BPF
    struct settings settings = {.copies_stacks = true};
    struct bpf_order order = BPF_ORDER(settings);
    SCOPED(bpf_fds_close) struct bpf_fds made = {0};
    TRY(load(&state_loader, &order, &made));
#endif
    return NULL;
}
