/*
 * Runs just before BPF capture takes a sample, and notes which Lua functions a watched thread is in.
 * It relies on none of the kernel's own types, so loading it takes no time to speak of.
 */
#include "lib/source/bpf/programs/reading.h"
#include "lib/unwind/runtime/luajit/bpf/trace.h"

/* The kernel offers its helpers for memory only under a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MAX_MAIN_COROUTINE_BYTES = 256,
    RELOAD_REACH = 8,
    MOVE_RBP_TO_RDX = 0xea8948,
    MAX_SAVED_WORDS = 32,
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, LUA_BUCKET_COUNT);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct lua_bucket));
} table SEC(".maps");

_Static_assert(sizeof(struct scratch) <= READING_BYTES, "a reading has room for the walk");

/* A VM's main coroutine lies just before it, and each points to the other. */
static __noinline bool try_global(struct scratch *scratch, __u64 global)
{
    __u64 main = read_word(global + scratch->watch.layout.main_coroutine);
    scratch->main_coroutine = main;
    scratch->capture.global = global;
    return global - main <= MAX_MAIN_COROUTINE_BYTES &&
           read_word(main + offsetof(struct lua_coroutine, global)) == global;
}

static __always_inline bool find_vm(struct scratch *scratch)
{
    __u64 region = scratch->user.sp >> LUA_REGION_SHIFT;
    struct lua_bucket *bucket = bpf_map_lookup_elem(&table, &(__u32){lua_bucket_of(region)});
    for (int i = 0; bucket && region && i < LUA_BUCKET_SIZE; i++) {
        if (bucket->watches[i].region != region)
            continue;
        scratch->watch = bucket->watches[i];
        if (try_global(scratch, scratch->user.r14 - scratch->watch.layout.dispatch) ||
            try_global(scratch, scratch->watch.global))
            return true;
    }
    return false;
}

/* Around light helpers, the interpreter keeps its base in rbp and leaves the coroutine's stale. */
static __always_inline bool base_is_in_rbp(const struct scratch *scratch)
{
    __u8 code[RELOAD_REACH + sizeof(__u32)];
    __u64 return_address = read_word(scratch->capture.c_frame - SLOT);
    if (!in_interpreter(scratch, return_address) || !READ(code, return_address))
        return false;
    for (int i = 0; i < RELOAD_REACH; i++)
        if ((code[i] | code[i + 1] << 8 | code[i + 2] << 16) == MOVE_RBP_TO_RDX)
            return true;
    return false;
}

static __always_inline bool could_be_base(const struct scratch *scratch, __u64 address)
{
    return address > scratch->coroutine.stack && address <= scratch->coroutine.stack_end &&
           lua_value_type(read_word(address - FRAME_HEAD)) == LUA_CLOSURE;
}

static long seek_saved_base(__u32 step, struct loop *loop)
{
    struct scratch *scratch = loop->scratch;
    __u64 slot = scratch->capture.c_frame - (step + 2) * SLOT;
    if (slot < scratch->user.sp)
        return STOP;
    __u64 word = read_word(slot);
    if (!could_be_base(scratch, word))
        return GO_ON;
    scratch->capture.guessed_base = word;
    return STOP;
}

static __always_inline void capture_stack(struct scratch *scratch)
{
    const struct pt_regs *user = &scratch->user;
    struct lua_capture *capture = &scratch->capture;
    __u64 running = read_word(capture->global + scratch->watch.layout.running_coroutine);
    /* A coroutine that has yielded to C code still counts as the running one. */
    if (!enter_coroutine(scratch, running) && !enter_coroutine(scratch, running = scratch->main_coroutine))
        return;
    capture->c_frame = scratch->c_frame;
    __u64 trace_base = read_word(capture->global + scratch->watch.layout.trace_base);
    if (trace_base) {
        walk_from(scratch, running, trace_base, 0, 0);
    } else if (in_interpreter(scratch, user->ip)) {
        /* rdx is the base. rbx is the pc, or the frame's link in the midst of a call or a return. */
        if (!walk_from(scratch, running, user->dx, user->bx, 0))
            walk_from(scratch, running, user->dx, 0, user->bx);
    } else if (base_is_in_rbp(scratch)) {
        capture->guessed_base = user->bp;
        if (!could_be_base(scratch, user->bp))
            bpf_loop(MAX_SAVED_WORDS, seek_saved_base, &(struct loop){scratch}, 0);
        walk_from(scratch, running, capture->guessed_base, 0, 0);
    } else {
        walk_from(scratch, running, scratch->base, 0, 0);
    }
    capture->stack_count = scratch->count;
    if (trace_base && capture->outcome == LUA_WHOLE)
        add_inlined_calls(scratch);
}

SEC("perf_event")
int read_lua(void *context)
{
    struct reading *reading = current_reading();
    if (!reading)
        return 0;
    struct scratch *scratch = (void *)reading->words;
    bpf_probe_read_kernel(&scratch->user, sizeof(scratch->user),
                          (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    if (!find_vm(scratch))
        return end_reading(context, reading, 0);
    scratch->count = 0;
    scratch->capture = (struct lua_capture){
        .tag = LUA_READER_TAG, .global = scratch->capture.global, .interpreter = scratch->watch.interpreter};
    capture_stack(scratch);
    return end_reading(context, reading,
                       sizeof(scratch->capture) + scratch->count * sizeof(struct lua_frame));
}
