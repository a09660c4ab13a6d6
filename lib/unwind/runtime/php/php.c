/*
 * PHP 8.1 to 8.5, without thread safety. Its calls form one chain, whose head is in executor_globals. The
 * reader copies that chain with its names, and each run of it takes the place of one execute_ex().
 */
#include "lib/unwind/runtime/php/calls.h"
#include "lib/unwind/runtime/php/generated.h"
#include "lib/unwind/runtime/php/reader.h"
#include "lib/unwind/runtime/runtime.h"
#include "lib/unwind/runtime/splice.h"

enum {
    OPLINE_REGISTER = 15,
    ENTRY_POINT_BYTES = 64,
};

enum {
    END_TOO_DEEP
};

extern const struct runtime php_runtime;

struct php {
    struct php_engine *engine;
    uint64_t module, bias;
    struct php_generated_code generated;
    struct php_calls calls;
    struct splice splice;

    /* Of the current walk. */
    bool has_met_loop;
    uint64_t opline; /* Where the innermost loop is, or 0 in compiled code, which keeps no track of that. */
};

static void *probe(const struct module *module, const struct elf_exports *exports)
{
    (void)module;
    return php_engine_probe(exports);
}

static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)memory;
    struct php *php = memory_allocate(1, sizeof(*php));
    *php = (struct php){.engine = learned, .module = mapping->module->serial, .bias = mapping->bias};
    php->generated = (struct php_generated_code){.engine = learned, .bias = mapping->bias};
    return php;
}

static void detach(void *state)
{
    struct php *php = state;
    php_calls_deinit(&php->calls);
    splice_deinit(&php->splice);
    free(php);
}

static size_t state_bytes(const void *state)
{
    const struct php *php = state;
    return sizeof(*php) + php_calls_bytes(&php->calls) + splice_bytes(&php->splice);
}

static void begin(void *state, struct walk *walk)
{
    struct php *php = state;
    (void)walk;
    php->has_met_loop = false;
    php->opline = 0;
}

static bool enter(void *state, struct walk *walk)
{
    struct php *php = state;
    struct user_frame *frame = walk_frame(walk);
    if (walk->only_pc)
        return false;
    if (frame->module) {
        struct code_range loop = php->engine->code.loop;
        if (!php->has_met_loop && frame->module->serial == php->module &&
            code_range_holds(loop, frame->address)) {
            php->has_met_loop = true;
            if (registers_has(&walk->registers, OPLINE_REGISTER))
                php->opline = walk->registers.values[OPLINE_REGISTER];
        }
        return false;
    }
    enum php_generated kind = php_generated_examine(&php->generated, walk);
    if (kind == PHP_GENERATED_OTHER)
        return false;
    if (!frame->name)
        frame->name = kind == PHP_GENERATED_SCRIPT ? "[PHP JIT]" : "[PCRE JIT]";
    if (kind == PHP_GENERATED_SCRIPT) {
        frame->role = ROLE_LOOP;
        php->has_met_loop = true;
    }
    return true;
}

static enum step_result step(void *state, struct walk *walk)
{
    walk->registers = ((const struct php *)state)->generated.caller;
    return STEP_DONE;
}

/* A fiber has a C stack of its own, which starts in the engine. */
static bool ends_in_fiber(const struct walk *walk, enum stack_end end)
{
    const struct user_frame *last = &walk->frames[walk->count - 1];
    return (end == STACK_COMPLETE || end == STACK_NO_UNWIND_ENTRY) && last->role == ROLE_INTERPRETER &&
           last->module && last->address - last->module->image.header.e_entry >= ENTRY_POINT_BYTES;
}

/* Those on the sampled C stack. The rest have resumed its fiber. */
static size_t count_runs(const struct php_calls *calls, bool *is_in_fiber)
{
    size_t count = 0;
    *is_in_fiber = false;
    vector_for_each (call, &calls->list) {
        *is_in_fiber |= (call->flags & PHP_IS_FIBER_BASE) != 0;
        count += !*is_in_fiber && call->flags & PHP_IS_CALLED_FROM_C;
    }
    return count;
}

/*
 * The engine links a call just before it enters its loop, and unlinks it before that frees the variables.
 * So at the inner end there may be one run that has not begun, or loops that have none.
 */
static bool list_runs(struct php *php, size_t runs, size_t loops, bool is_cut)
{
    if (runs > loops + 1 || (loops && !php->calls.list.count))
        return false;
    splice_begin(&php->splice);
    for (size_t i = runs; i < loops; i++)
        splice_end_run(&php->splice, 0);
    bool has_begun = runs <= loops;
    size_t listed = 0;
    vector_for_each (call, &php->calls.list) {
        if (has_begun && !(call->flags & PHP_IS_HIDDEN))
            splice_add(&php->splice, call->frame);
        if (!(call->flags & PHP_IS_CALLED_FROM_C))
            continue;
        if (has_begun)
            splice_end_run(&php->splice, 0);
        has_begun = true;
        listed = php->splice.frames.count;
    }
    /* A built-in that the engine calls by itself, as at shutdown, has no loop to stand in for. */
    if (!is_cut)
        php->splice.frames.count = listed;
    return true;
}

static bool place_calls(struct php *php, struct walk *walk, enum stack_end *end, bool is_cut)
{
    bool is_in_fiber, has_fiber_root = ends_in_fiber(walk, *end);
    size_t runs = count_runs(&php->calls, &is_in_fiber);
    bool can_count = (*end == STACK_COMPLETE || (has_fiber_root && is_in_fiber)) && (!is_cut || is_in_fiber);
    if ((can_count && is_in_fiber != has_fiber_root) ||
        !list_runs(php, runs, can_count ? walk_count_loops(walk) : runs, is_cut))
        return false;
    bool is_rooted_fiber = is_in_fiber && has_fiber_root;
    enum stack_end spliced = is_rooted_fiber ? STACK_RUNTIME_FRAME : *end;
    if (!splice_apply(&php->splice, walk, &spliced,
                      is_cut ? runtime_end(&php_runtime, END_TOO_DEEP) : STACK_COMPLETE))
        return false;
    *end = is_rooted_fiber && !is_cut ? STACK_COMPLETE : spliced;
    return true;
}

static bool take_capture(const struct sample *sample, uint64_t globals, struct php_capture *capture)
{
    if (sample->interpreter.size < sizeof(*capture))
        return false;
    memcpy(capture, sample->interpreter.bytes, sizeof(*capture));
    return capture->tag == PHP_READER_TAG && capture->globals == globals;
}

static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    struct php *php = state;
    if (!walk->count)
        return;
    interpreter_code_mark(&php->engine->code, php->module, walk);
    /* Other threads belong to libraries, and the chain is not theirs. */
    bool may_run_script =
        walk_count_loops(walk) || (*end != STACK_COMPLETE && walk->thread->tid == walk->thread->process->pid);
    if (!php->engine->globals) {
        if (may_run_script)
            language_note_unsupported(&php_language, walk,
                                      "Use PHP 8.1 to 8.5, built without thread safety.");
        return;
    }
    struct php_watch watch = {php->engine->globals + php->bias, php->engine->layout};
    struct php_capture capture;
    if (!take_capture(walk->sample, watch.globals, &capture)) {
        const struct error *refusal = readers_post(walk->sample, &php_reader, &watch);
        if (may_run_script)
            language_note_absent(&php_language, walk, refusal);
        return;
    }
    if (!may_run_script)
        return;
    bool is_read = capture.outcome != PHP_BROKEN && php_calls_read(&php->calls, walk);
    if (is_read && php->calls.list.count && capture.top_opline != (uint32_t)php->opline)
        php->calls.list.items[0].frame.line = 0;
    if (!is_read || !place_calls(php, walk, end, capture.outcome == PHP_CUT))
        language_note_mismatch(&php_language, walk);
}

const struct runtime php_runtime = {
    .probe = probe,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .enter = enter,
    .step = step,
    .finish = finish,
    .reader = &php_reader,
    .ends[END_TOO_DEEP] = {"the stack has more PHP frames than fit in a sample",
                           "Look for runaway recursion."},
};
