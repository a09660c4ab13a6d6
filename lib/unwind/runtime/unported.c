#include "lib/unwind/runtime/unported.h"

#include "lib/elf/go_table.h"

enum {
    END_UNPORTED
};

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

static const struct unported php = {.cause = "PHP functions are shown only on x86-64"};

static void *probe(const struct module *module, const struct elf_exports *exports)
{
    if (elf_exports_has(exports, "zend_execute_ex"))
        return (void *)&php;
    if (module_has_file(module) && go_table_is_expected(&module->image))
        return (void *)&go;
    for (size_t i = 0; i < ARRAY_LENGTH(unported); i++)
        if (runtime_file_is(module, unported[i].file))
            return (void *)&unported[i];
    return NULL;
}

static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)memory, (void)mapping;
    return learned;
}

static void keep_constant(void *constant)
{
    (void)constant;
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
    walk->failure = runtime_end(&unported_runtime, END_UNPORTED);
    return STEP_FAILED;
}

/* The native walker's remedies are for C. */
static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    (void)state;
    const struct module *last = walk->count ? walk_frame(walk)->module : NULL;
    if (*end != STACK_COMPLETE && *end != STACK_TOO_DEEP &&
        runtime_learned(walk, &unported_runtime, last) == &go)
        *end = runtime_end(&unported_runtime, END_UNPORTED);
}

const struct runtime unported_runtime = {
    .probe = probe,
    .forget = keep_constant,
    .attach = attach,
    .detach = keep_constant,
    .begin = begin,
    .enter = enter,
    .step = step,
    .finish = finish,
    .ends[END_UNPORTED] = {"this runtime's frames are walked only on x86-64",
                           "Record with its own profiler, and give the result to smolder render."},
};
