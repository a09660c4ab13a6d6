#include "lib/source/bpf/lua_probe.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/source/bpf/ring.h"

/* A sample and its capture read the clock apart, and a hypervisor may take the CPU in between. */
#define CLOCK_SLACK (20 * MILLISECOND)
#define WATCHES_BYTES (LUA_BUCKET_COUNT * sizeof(struct lua_bucket))

struct lua_probe {
    struct lua_probe_options options;
    struct lua_program program;
    struct error *load_error, *attach_error;
    struct lua_bucket *buckets; /* NULL until the program is loaded. */
    struct bpf_ring ring;
    int64_t oldest_wanted;
    VECTOR(struct lua_capture *) captures; /* Those near the time of the latest sample. Owned. */
};

struct lua_probe *lua_probe_create(const struct lua_probe_options *options)
{
    struct lua_probe *probe = memory_allocate(1, sizeof(*probe));
    probe->options = *options;
    probe->program = LUA_PROGRAM_NONE;
    return probe;
}

void lua_probe_destroy(struct lua_probe *probe)
{
    if (!probe)
        return;
    vector_for_each (capture, &probe->captures)
        free(*capture);
    vector_deinit(&probe->captures);
    if (probe->buckets)
        munmap(probe->buckets, WATCHES_BYTES);
    bpf_ring_unmap(&probe->ring);
    lua_program_close(&probe->program);
    error_destroy(probe->load_error);
    error_destroy(probe->attach_error);
    free(probe);
}

static struct error *load(struct lua_probe *probe)
{
    struct perf_opener opener = probe->options.opener;
    struct lua_program *program = &probe->program;
    TRY(opener.load_lua ? opener.load_lua(opener.context, program) : lua_program_load(program));
    /* It wakes nobody: the perf rings fill far sooner. */
    TRY(bpf_ring_map(&probe->ring, program->fds[LUA_FD_RING], lua_program_ring_size(), -1));
    void *buckets =
        mmap(NULL, WATCHES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, program->fds[LUA_FD_WATCHES], 0);
    if (buckets == MAP_FAILED)
        return error_from_errno(errno, "cannot map the Lua probe's table");
    probe->buckets = buckets;
    return NULL;
}

/* The program may see a watch that is half written, but it checks what it finds in the target. */
static void put_first(struct lua_bucket *bucket, const struct lua_watch *watch)
{
    size_t moved = 0;
    while (moved < LUA_BUCKET_SIZE - 1 && memcmp(&bucket->watches[moved], watch, sizeof(*watch)) != 0)
        moved++;
    if (!moved)
        return;
    memmove(bucket->watches + 1, bucket->watches, moved * sizeof(*watch));
    bucket->watches[0] = *watch;
}

const struct error *lua_probe_watch(struct lua_probe *probe, pid_t tid, const struct lua_watch *watch)
{
    if (!probe->buckets && !probe->load_error)
        probe->load_error = load(probe);
    if (!probe->buckets)
        return probe->load_error;
    put_first(&probe->buckets[lua_bucket_of(watch->region)], watch);
    int code = probe->options.attach(probe->options.context, probe->program.fds[LUA_FD_CODE], tid);
    if (!code || code == ESRCH)
        return NULL;
    if (!probe->attach_error)
        probe->attach_error =
            error_remedy(error_from_errno(code, "cannot attach the probe that shows Lua functions"),
                         "It takes one more open file for each thread and CPU. Check ulimit -n.");
    return probe->attach_error;
}

static void keep_capture(void *context, const void *record)
{
    struct lua_probe *probe = context;
    const struct lua_capture *capture = record;
    if ((int64_t)capture->time < probe->oldest_wanted)
        return;
    size_t count = (size_t)capture->stack_count + capture->before_count + capture->after_count;
    size_t size = sizeof(*capture) + count * sizeof(struct lua_frame);
    vector_push(&probe->captures, memcpy(memory_allocate(1, size), capture, size));
}

void lua_probe_advance(struct lua_probe *probe, int64_t time)
{
    if (!probe->buckets)
        return;
    probe->oldest_wanted = time - CLOCK_SLACK;
    size_t kept = 0;
    vector_for_each (capture, &probe->captures) {
        if ((int64_t)(*capture)->time < probe->oldest_wanted)
            free(*capture);
        else
            probe->captures.items[kept++] = *capture;
    }
    probe->captures.count = kept;
    bpf_ring_drain(&probe->ring, time + CLOCK_SLACK, keep_capture, probe);
}

const struct lua_capture *lua_probe_find(struct lua_probe *probe, const struct sample *sample, int64_t time)
{
    lua_probe_advance(probe, time);
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < LUA_REGISTER_COUNT; i++)
        fingerprint = lua_fingerprint(fingerprint, sample->registers[i]);
    const struct lua_capture *nearest = NULL;
    int64_t least = CLOCK_SLACK;
    vector_for_each (capture, &probe->captures) {
        int64_t distance = llabs((int64_t)(*capture)->time - time);
        if ((*capture)->fingerprint == fingerprint && distance < least) {
            nearest = *capture;
            least = distance;
        }
    }
    return nearest;
}
