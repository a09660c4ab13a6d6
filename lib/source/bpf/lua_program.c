#include "lib/source/bpf/lua_program.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"
#include "lib/source/bpf/kernel_version.h"

#if HAVE_BPF
#include "lua.skel.h"
#endif

#define FEATURE "showing Lua functions"

enum {
    SMALLEST_RING = 1 << 20,
    LARGEST_RING = 16 << 20,
    RING_PER_CPU = 512 << 10,
};

size_t lua_program_ring_size(void)
{
    size_t size = SMALLEST_RING, wanted = (size_t)sysconf(_SC_NPROCESSORS_CONF) * RING_PER_CPU;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

struct error *lua_program_load(struct lua_program *program)
{
    TRY(bpf_access_check(FEATURE));
    TRY(kernel_version_check_atomic_reads(kernel_version_running(), FEATURE));
#if HAVE_BPF
    struct lua_bpf *object = lua_bpf__open();
    if (!object)
        return bpf_access_explain(FEATURE, errno);
    bpf_map__set_max_entries(object->maps.ring, (uint32_t)lua_program_ring_size());
    int code = -lua_bpf__load(object);
    const int fds[LUA_FD_COUNT] = {[LUA_FD_CODE] = bpf_program__fd(object->progs.on_sample),
                                   [LUA_FD_WATCHES] = bpf_map__fd(object->maps.watches),
                                   [LUA_FD_RING] = bpf_map__fd(object->maps.ring)};
    for (size_t i = 0; i < LUA_FD_COUNT && !code; i++) {
        program->fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        code = program->fds[i] < 0 ? errno : 0;
    }
    lua_bpf__destroy(object);
    if (code)
        return bpf_access_explain(FEATURE, code);
#else
    (void)program;
#endif
    return NULL;
}

void lua_program_close(struct lua_program *program)
{
    for (size_t i = 0; i < LUA_FD_COUNT; i++)
        scope_close(&program->fds[i]);
}
