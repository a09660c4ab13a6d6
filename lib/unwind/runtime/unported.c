#include "lib/unwind/runtime/unported.h"

static const struct unported {
    const char *file; /* A glob for the base name of a file that only this runtime maps. */
    const char *cause;
} unported[] = {
    {"libjvm.so", "Java frames are walked only on x86-64, so stacks end at the first one"},
    {"libluajit*", "Lua functions are shown only on x86-64"},
    {"luajit*", "Lua functions are shown only on x86-64"},
};

static const struct unported go = {
    .cause =
        "Go's runtime is understood only on x86-64, so stacks end where it switches them or never returns"};

static void *attach(const struct thread *thread)
{
    vector_for_each (mapping, &thread->process->space.mappings)
        if (mapping->module && mapping->module->is_go)
            return (void *)&go;
    for (size_t i = 0; i < ARRAY_LENGTH(unported); i++)
        if (runtime_find_mapping(thread->process, unported[i].file))
            return (void *)&unported[i];
    return NULL;
}

static void detach(void *state)
{
    (void)state;
}

static void begin(void *state, struct walk *walk)
{
    walk_note(walk, ((const struct unported *)state)->cause, NULL);
}

static bool enter(void *state, struct walk *walk)
{
    (void)state;
    return walk_frame(walk)->is_generated;
}

static enum step_result step(void *state, struct walk *walk)
{
    (void)state;
    walk->failure = STACK_RUNTIME_UNPORTED;
    return STEP_FAILED;
}

/* The native walker's remedies are for C. */
static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    (void)state;
    const struct module *last = walk->count ? walk_frame(walk)->module : NULL;
    if (*end != STACK_COMPLETE && *end != STACK_TOO_DEEP && last && last->is_go)
        *end = STACK_RUNTIME_UNPORTED;
}

const struct runtime unported_runtime = {
    .attach = attach, .detach = detach, .begin = begin, .enter = enter, .step = step, .finish = finish};
