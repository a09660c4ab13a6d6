#include "lib/source/bpf/heap_source.h"

#include "lib/source/bpf/access.h"

#if HAVE_BPF && defined(__x86_64__)

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "heap.skel.h"
#include "lib/base/scope.h"
#include "lib/source/bpf/readers.h"
#include "lib/source/bpf/ring.h"

#define FEATURE "--heap"

enum {
    MAX_BLOCKS = 1 << 20,
    SAMPLED_RING_SIZE = 32 << 20,
    EXACT_RING_SIZE = 128 << 20,
    ATTACH_UPROBE_SESSION = 57, /* Linux 6.13, which is later than the headers that we build with. */
};

/* The kernel's bpf_attr, as BPF_LINK_CREATE reads it for uprobes. */
struct session_request {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    const char *path;
    const uint64_t *offsets, *counter_offsets, *cookies;
    uint32_t count, flags, pid, padding;
};

struct heap_source {
    struct heap_source_options options;
    struct heap_bpf *programs;
    struct bpf_ring ring;
    struct readers readers;
    bool has_sessions;
    VECTOR(int) sessions;
    VECTOR(struct bpf_link *) links;
};

static int open_session(struct session_request request)
{
    request.attach_type = ATTACH_UPROBE_SESSION;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * Without sessions every return is trapped too, as it is for an allocator inside the program. A kernel that
 * has them gets as far as seeing that a folder cannot be probed.
 */
static bool has_sessions(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_SESSION);
    SCOPED_FD int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing, ARRAY_LENGTH(nothing), &options);
    if (program < 0)
        return false;
    SCOPED_FD int session = open_session((struct session_request){
        .program_fd = (uint32_t)program, .path = "/", .offsets = &(uint64_t){0}, .count = 1});
    return session < 0 && errno == EBADF;
}

static void take_sample(void *context, struct event *event, const struct capture_record *record)
{
    struct heap_source *source = context;
    event->sample.readers = &source->readers;
    struct heap_detail detail;
    _Static_assert(sizeof(detail) <= sizeof(record->detail), "a record has room for it");
    memcpy(&detail, record->detail, sizeof(detail));
    source->options.handle(source->options.context, event, &detail);
}

static struct error *load(struct heap_source *source, bool reads_runtimes)
{
    const struct heap_source_options *options = &source->options;
    struct heap_bpf *programs = source->programs = heap_bpf__open();
    if (!programs)
        return bpf_access_explain(FEATURE, errno);
    uint32_t ring_size = options->interval == 1 ? EXACT_RING_SIZE : SAMPLED_RING_SIZE;
    programs->rodata->interval = options->interval;
    programs->rodata->adapts = options->adapts;
    programs->rodata->copies_stacks = options->copy_stack;
    programs->rodata->pid_namespace = bpf_access_pid_namespace();
    programs->rodata->reads_runtimes = reads_runtimes;
    programs->bss->running = true;
    bpf_map__set_max_entries(programs->maps.blocks, MAX_BLOCKS);
    bpf_map__set_max_entries(programs->maps.ring, ring_size);
    source->has_sessions = has_sessions();
    bpf_program__set_autoload(programs->progs.on_entry, !source->has_sessions);
    bpf_program__set_autoload(programs->progs.on_return, !source->has_sessions);
    bpf_program__set_autoload(programs->progs.on_session, source->has_sessions);
    bpf_program__set_expected_attach_type(programs->progs.on_session,
                                          (enum bpf_attach_type)ATTACH_UPROBE_SESSION);
    int code = heap_bpf__load(programs);
    if (code) {
        heap_bpf__destroy(TAKE(source->programs));
        return bpf_access_explain(FEATURE, -code);
    }
    TRY(readers_connect_built_in(&source->readers,
                                 reads_runtimes ? bpf_map__fd(programs->maps.watches) : -1));
    return bpf_ring_open(&source->ring, bpf_map__fd(programs->maps.ring), ring_size, options->merge,
                         (struct capture_record_handler){take_sample, source});
}

struct error *heap_source_create(const struct heap_source_options *options, struct heap_source **source)
{
    TRY(bpf_access_check(FEATURE));
    struct heap_source *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    struct error *error = load(created, options->copy_stack);
    if (error && !created->programs) {
        error_destroy(error);
        error = load(created, false);
    }
    if (error)
        heap_source_destroy(created);
    else
        *source = created;
    return error;
}

void heap_source_destroy(struct heap_source *source)
{
    if (!source)
        return;
    vector_for_each (session, &source->sessions)
        close(*session);
    vector_for_each (link, &source->links)
        bpf_link__destroy(*link);
    vector_deinit(&source->sessions);
    vector_deinit(&source->links);
    bpf_ring_close(&source->ring);
    readers_deinit(&source->readers);
    heap_bpf__destroy(source->programs);
    free(source);
}

/* Each of these returns an errno, or 0. */
static int probe_together(struct heap_source *source, pid_t pid, const char *path,
                          const struct allocator *allocator)
{
    size_t count = allocator->functions.count;
    SCOPED_FREE uint64_t *offsets = memory_allocate(count, sizeof(*offsets));
    SCOPED_FREE uint64_t *cookies = memory_allocate(count, sizeof(*cookies));
    for (size_t i = 0; i < count; i++) {
        offsets[i] = allocator->functions.items[i].offset;
        cookies[i] = allocator->functions.items[i].signature.cookie;
    }
    int session = open_session(
        (struct session_request){.program_fd = (uint32_t)bpf_program__fd(source->programs->progs.on_session),
                                 .path = path,
                                 .offsets = offsets,
                                 .cookies = cookies,
                                 .count = (uint32_t)count,
                                 .pid = (uint32_t)pid});
    if (session < 0)
        return errno;
    vector_push(&source->sessions, session);
    return 0;
}

static int probe_one(struct heap_source *source, pid_t pid, const char *path,
                     struct allocator_function function, bool on_return)
{
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = function.signature.cookie, .retprobe = on_return);
    struct bpf_link *link = bpf_program__attach_uprobe_opts(on_return ? source->programs->progs.on_return
                                                                      : source->programs->progs.on_entry,
                                                            pid, path, function.offset, &options);
    if (!link)
        return errno;
    vector_push(&source->links, link);
    return 0;
}

static int probe_apart(struct heap_source *source, pid_t pid, const char *path,
                       const struct allocator *allocator)
{
    vector_for_each (function, &allocator->functions) {
        /* The return goes first, or a call could be entered and never left. */
        bool has_return_probe = function->signature.role > HEAP_NEW;
        int code = has_return_probe ? probe_one(source, pid, path, *function, true) : 0;
        if (!code)
            code = probe_one(source, pid, path, *function, false);
        if (code)
            return code;
    }
    return 0;
}

struct error *heap_source_probe(struct heap_source *source, pid_t pid, int fd,
                                const struct allocator *allocator)
{
    SCOPED_FREE char *path = string_format("/proc/self/fd/%d", fd);
    int code = (source->has_sessions ? probe_together : probe_apart)(source, pid, path, allocator);
    if (!code)
        return NULL;
    return error_remedy(error_from_errno(code, "cannot probe the allocator of process %d", pid),
                        "Run with sudo, on a kernel that has CONFIG_UPROBE_EVENTS.");
}

void heap_source_stop(struct heap_source *source)
{
    __atomic_store_n(&source->programs->bss->running, false, __ATOMIC_SEQ_CST);
}

bool heap_source_is_live(const struct heap_source *source, struct heap_key key, int64_t time)
{
    uint64_t found = 0;
    return !bpf_map_lookup_elem(bpf_map__fd(source->programs->maps.blocks), &key, &found) &&
           found == bpf_ring_kernel_time(&source->ring, time);
}

bool heap_source_lost_track(const struct heap_source *source, uint64_t process)
{
    return source->programs->bss->lost_processes &&
           heap_source_is_live(source, (struct heap_key){process, HEAP_LOST_TRACK}, 1);
}

struct heap_counts heap_source_counts(const struct heap_source *source)
{
    const struct heap_bpf__bss *counts = source->programs->bss;
    return (struct heap_counts){counts->call_count,    counts->lost_to_ring,   counts->lost_to_table,
                                counts->lost_releases, counts->lost_processes, counts->bulk_frees,
                                counts->thinned};
}

#endif
