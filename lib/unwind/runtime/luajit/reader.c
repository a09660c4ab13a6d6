#include "lib/unwind/runtime/luajit/reader.h"

#if HAVE_BPF
#include "lua.skel.h"
#endif

const struct reader lua_reader = {
    .loader = READER_LOADER,
    .name = "lua",
    .feature = "showing Lua functions",
#if HAVE_BPF
    .object = lua_bpf__elf_bytes,
#endif
    .watch_size = sizeof(struct lua_watch),
    .is_per_stack = true,
};

const struct lua_capture *lua_reader_capture(const struct sample *sample)
{
    const struct lua_capture *capture = sample->interpreter.bytes;
    if (sample->interpreter.size < sizeof(*capture) || capture->tag != LUA_READER_TAG)
        return NULL;
    size_t count = (size_t)capture->stack_count + capture->before_count + capture->after_count;
    return count <= (sample->interpreter.size - sizeof(*capture)) / sizeof(struct lua_frame) ? capture : NULL;
}
