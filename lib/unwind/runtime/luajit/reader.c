#include "lib/unwind/runtime/luajit/reader.h"

#if HAVE_BPF
#include "lua.skel.h"
#endif

/* The program may see a watch that is half written, but it checks what it finds in the target. */
static void put_first(void *table, const void *request)
{
    const struct lua_watch *watch = request;
    struct lua_bucket *bucket = (struct lua_bucket *)table + lua_bucket_of(watch->region);
    size_t moved = 0;
    while (moved < LUA_BUCKET_SIZE - 1 && memcmp(&bucket->watches[moved], watch, sizeof(*watch)) != 0)
        moved++;
    if (!moved)
        return;
    memmove(bucket->watches + 1, bucket->watches, moved * sizeof(*watch));
    bucket->watches[0] = *watch;
}

const struct reader lua_reader = {
    .loader = READER_LOADER,
    .feature = "showing Lua functions",
#if HAVE_BPF
    .object = lua_bpf__elf_bytes,
#endif
    .table_size = LUA_BUCKET_COUNT * sizeof(struct lua_bucket),
    .request_size = sizeof(struct lua_watch),
    .apply = put_first,
};

const struct lua_capture *lua_reader_capture(const struct sample *sample)
{
    const struct lua_capture *capture = sample->interpreter.bytes;
    if (sample->interpreter.size < sizeof(*capture) || capture->tag != LUA_READER_TAG)
        return NULL;
    size_t count = (size_t)capture->stack_count + capture->before_count + capture->after_count;
    return count <= (sample->interpreter.size - sizeof(*capture)) / sizeof(struct lua_frame) ? capture : NULL;
}
