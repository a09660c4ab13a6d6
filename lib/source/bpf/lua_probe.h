/*
 * LuaJIT keeps its frames on the heap, where perf copies nothing. The probe is a BPF program on the
 * sampling events that reads them at the instant of each sample. It is loaded when the first thread
 * is watched, so a recording that meets no Lua never touches BPF.
 *
 * The thread that owns the perf source owns its probe.
 */
#pragma once

#include "lib/source/bpf/programs/lua_types.h"
#include "lib/source/event.h"
#include "lib/source/perf/access.h"

struct lua_probe_options {
    struct perf_opener opener;
    /* Has @program_fd run at the samples of @tid from now on. Returns 0 or an errno. It may be repeated. */
    int (*attach)(void *context, int program_fd, pid_t tid);
    void *context;
};

struct lua_probe *lua_probe_create(const struct lua_probe_options *options);
void lua_probe_destroy(struct lua_probe *probe);

/* Asks for captures of later samples of @tid. An error belongs to the probe, and lasts as long. */
const struct error *lua_probe_watch(struct lua_probe *probe, pid_t tid, const struct lua_watch *watch);

/* Samples come in order of time. Returns NULL if this one has no capture. It lasts until the next call. */
const struct lua_capture *lua_probe_find(struct lua_probe *probe, const struct sample *sample, int64_t time);

/* No sample from before @time is to come, so their captures can go. */
void lua_probe_advance(struct lua_probe *probe, int64_t time);
