#include "lib/unwind/runtime/splice.h"

void splice_deinit(struct splice *splice)
{
    vector_deinit(&splice->frames);
    vector_deinit(&splice->natives);
    vector_deinit(&splice->runs);
}

size_t splice_bytes(const struct splice *splice)
{
    return (splice->frames.capacity + splice->natives.capacity) * sizeof(struct user_frame) +
           splice->runs.capacity * sizeof(struct spliced_run);
}

void splice_end_run(struct splice *splice, uint64_t stack_address)
{
    vector_push(&splice->runs, (struct spliced_run){splice->frames.count, stack_address, 0});
}

size_t walk_next_loop(const struct walk *walk, size_t position)
{
    while (position < walk->count && walk->frames[position].role != ROLE_LOOP)
        position++;
    return position;
}

size_t walk_count_loops(const struct walk *walk)
{
    size_t loops = 0;
    for (size_t i = 0; i < walk->count; i++)
        loops += walk->frames[i].role == ROLE_LOOP;
    return loops;
}

/* A frame reaches up to its caller's stack pointer. Where that is unknown, order has to do. */
static size_t find_host(const struct walk *walk, size_t position, uint64_t address)
{
    for (; address && position + 1 < walk->count; position++) {
        const struct user_frame *frame = &walk->frames[position];
        if (!frame->stack_pointer || !frame[1].stack_pointer)
            break;
        if (frame->role && address >= frame->stack_pointer && address < frame[1].stack_pointer)
            return position;
    }
    return walk_next_loop(walk, position);
}

/* A loop that is starting or returning has no run. Only a stack that is whole on both sides can show that. */
static size_t first_candidate(const struct splice *splice, const struct walk *walk, bool is_whole)
{
    bool skips =
        is_whole && !splice->runs.items[0].stack_address && walk_count_loops(walk) == splice->runs.count + 1;
    return skips ? walk_next_loop(walk, 0) + 1 : 0;
}

static bool find_hosts(struct splice *splice, const struct walk *walk, bool is_rooted, bool is_cut)
{
    size_t position = first_candidate(splice, walk, is_rooted && !is_cut);
    vector_for_each (run, &splice->runs) {
        run->host = find_host(walk, position, run->stack_address);
        if (run->host == walk->count && is_rooted)
            return false;
        position = run->host + (run->host < walk->count);
    }
    return true;
}

/* A perf map names the trampoline that called the loop, and that stands for the run's outermost frame. */
static bool is_trampoline(const struct splice *splice, size_t position)
{
    const struct user_frame *natives = splice->natives.items;
    return position < splice->natives.count && natives[position].is_generated && natives[position].name &&
           !natives[position].role;
}

static void append(struct walk *walk, const struct user_frame *frames, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        walk_insert_frame(walk, walk->count, frames[i]);
}

/* For the native frames from @first to @end, which an interpreted function has called. */
static void append_callees(const struct splice *splice, struct walk *walk, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct user_frame frame = splice->natives.items[i];
        if (frame.role == ROLE_LOOP)
            continue;
        frame.role = frame.role ? ROLE_ROUTINE : ROLE_NONE;
        walk_insert_frame(walk, walk->count, frame);
    }
}

/* A program's entry point is a root, even if it shares a file with the interpreter. */
static size_t skip_glue(const struct splice *splice, size_t position, size_t limit, bool is_rooted)
{
    const struct user_frame *natives = splice->natives.items;
    while (position < limit && position + is_rooted < splice->natives.count &&
           natives[position].role == ROLE_INTERPRETER)
        position++;
    return position;
}

static void rebuild(const struct splice *splice, struct walk *walk, bool is_rooted, bool is_cut)
{
    size_t count = splice->natives.count, first = 0, position = 0;
    walk->count = 0;
    vector_for_each (run, &splice->runs) {
        if (run != splice->runs.items)
            position = skip_glue(splice, position, run->host, is_rooted);
        append_callees(splice, walk, position, run->host);
        position = run->host + (run->host < count);
        bool is_named_twice = is_trampoline(splice, position) && run->end > first;
        append(walk, splice->frames.items, first, run->end - is_named_twice);
        first = run->end;
    }
    if (!is_cut)
        append(walk, splice->natives.items, skip_glue(splice, position, count, is_rooted), count);
}

bool splice_apply(struct splice *splice, struct walk *walk, enum stack_end *end, enum stack_end cut)
{
    if (!splice->frames.count)
        return true;
    if (!splice->runs.count || splice->runs.items[splice->runs.count - 1].end < splice->frames.count)
        splice_end_run(splice, 0);
    bool is_rooted = *end == STACK_COMPLETE, is_cut = cut != STACK_COMPLETE;
    if (!find_hosts(splice, walk, is_rooted, is_cut))
        return false;
    splice->natives.count = 0;
    for (size_t i = 0; i < walk->count; i++)
        vector_push(&splice->natives, walk->frames[i]);
    rebuild(splice, walk, is_rooted, is_cut);
    if (is_cut)
        *end = cut;
    return true;
}
