#include "lib/unwind/runtime/luajit/luajit.h"

#include "lib/unwind/runtime/luajit/c_frame.h"
#include "lib/unwind/runtime/luajit/reader.h"
#include "lib/unwind/runtime/luajit/splice.h"

#define INTERPRETER_NAME "[LuaJIT interpreter]"
#define TRACE_NAME "[LuaJIT trace]"

enum {
    DISPATCH_REGISTER = 14,
    MAX_MAIN_COROUTINE_BYTES = 256,
    KNOWN_VMS = 8,
    EAGER_LOOKS = 4,
    LOOK_EVERY = 256,
};

enum {
    END_TOO_DEEP
};

/* What a process needs once it has shown an interpreter. */
struct lua_process {
    struct lua_interpreter interpreter;
    uint64_t globals[KNOWN_VMS];
    size_t global_count;
    struct lua_callers callers;
    struct lua_labels labels;

    /* Of the current walk. */
    VECTOR(struct lua_vm_frame) vm_frames;
    const struct lua_capture *capture;
    uint64_t global; /* Of the innermost VM frame, or 0. */
    bool base_is_wrong;
};

/* Any program may embed LuaJIT, so every process gets this much. */
struct luajit {
    struct lua_process *process;
    uint64_t generated_frames;
};

/* A program need not export the API, so meet_interpreter() has the last word, and fills in the rest. */
static void *probe(const struct module *module, const struct elf_exports *exports)
{
    (void)module;
    struct lua_interpreter *interpreter = memory_allocate(1, sizeof(*interpreter));
    interpreter->is_luajit = elf_exports_has(exports, "luaJIT_setmode");
    return interpreter;
}

static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)memory, (void)learned, (void)mapping;
    return memory_allocate(1, sizeof(struct luajit));
}

static void detach(void *state)
{
    struct luajit *luajit = state;
    if (luajit->process) {
        lua_labels_deinit(&luajit->process->labels);
        vector_deinit(&luajit->process->vm_frames);
    }
    free(luajit->process);
    free(luajit);
}

static size_t state_bytes(const void *state)
{
    const struct lua_process *process = ((const struct luajit *)state)->process;
    return sizeof(struct luajit) + (process ? sizeof(*process) + lua_labels_memory(&process->labels) : 0);
}

static void begin(void *state, struct walk *walk)
{
    struct lua_process *process = ((struct luajit *)state)->process;
    (void)walk;
    if (!process)
        return;
    process->vm_frames.count = 0;
    process->capture = NULL;
    process->global = 0;
    process->base_is_wrong = false;
}

/* The code at @address has the interpreter's rule. */
static const struct lua_interpreter *meet_interpreter(struct luajit *luajit, struct walk *walk,
                                                      const struct mapping *mapping, uint64_t address)
{
    if (!luajit->process)
        luajit->process = memory_allocate(1, sizeof(*luajit->process));
    struct lua_interpreter *interpreter = &luajit->process->interpreter;
    if (interpreter->module == mapping->module->serial && lua_interpreter_holds(interpreter, address))
        return interpreter;
    struct lua_interpreter *learned = runtime_learned(walk, &luajit_runtime, mapping->module);
    uint64_t failed_reads = mapping->module->failed_reads;
    if (learned && lua_interpreter_holds(learned, address - mapping->bias))
        *interpreter = *learned;
    else
        *interpreter = lua_interpreter_examine(walk->rules, mapping->module, address - mapping->bias);
    if (rule_cache_was_read(walk->rules, mapping->module, failed_reads) && learned)
        *learned = *interpreter;
    interpreter->start += mapping->bias;
    return interpreter;
}

/* Of a process that has exited, only the files are left. */
static void look_in_files(struct luajit *luajit, struct walk *walk)
{
    vector_for_each (mapping, &walk->space->mappings) {
        const struct lua_interpreter *learned = runtime_learned(walk, &luajit_runtime, mapping->module);
        if (!learned || !learned->is_luajit)
            continue;
        uint64_t address =
            learned->size ? learned->start : lua_interpreter_search(walk->rules, mapping->module);
        if (address) {
            meet_interpreter(luajit, walk, mapping, address + mapping->bias);
            return;
        }
    }
}

/* A hot loop may never leave its trace, but the interpreter's dispatch table is at hand. */
static void look_for_interpreter(struct luajit *luajit, struct walk *walk)
{
    uint64_t seen = luajit->generated_frames++;
    if (seen >= EAGER_LOOKS && seen % LOOK_EVERY)
        return;
    uint64_t address = target_memory_word(walk->memory, walk->registers.values[DISPATCH_REGISTER]);
    if (walk->memory->has_exited)
        look_in_files(luajit, walk);
    const struct mapping *mapping = address_space_find(walk->space, address);
    if (!mapping || !module_has_file(mapping->module))
        return;
    struct rule rule = rule_cache_rule(walk->rules, mapping->module, address - mapping->bias);
    if (lua_interpreter_has_rule(&rule))
        meet_interpreter(luajit, walk, mapping, address);
}

static bool read_word(const struct walk *walk, uint64_t address, uint64_t *word)
{
    return target_memory_read(walk->memory, address, word, sizeof(*word));
}

/* Returns the VM whose dispatch table the current frame has at hand, or 0. */
static uint64_t find_global(struct lua_process *process, struct walk *walk)
{
    const struct lua_layout *layout = &process->interpreter.layout;
    if (!registers_has(&walk->registers, DISPATCH_REGISTER))
        return 0;
    uint64_t global = walk->registers.values[DISPATCH_REGISTER] - layout->dispatch, main_coroutine, back;
    for (size_t i = 0; i < KNOWN_VMS; i++)
        if (process->globals[i] == global)
            return global;
    /* A VM's main coroutine lies just before it. Without the memory, the stack may still show that one. */
    bool is_vm = read_word(walk, global + layout->main_coroutine, &main_coroutine) &&
                 global - main_coroutine <= MAX_MAIN_COROUTINE_BYTES &&
                 read_word(walk, main_coroutine + offsetof(struct lua_coroutine, global), &back) &&
                 back == global;
    if (!is_vm &&
        !(walk->memory->has_exited && lua_c_frame_runs_below(walk, global, MAX_MAIN_COROUTINE_BYTES)))
        return 0;
    return process->globals[process->global_count++ % KNOWN_VMS] = global;
}

static bool enter(void *state, struct walk *walk)
{
    struct luajit *luajit = state;
    if (walk->only_pc)
        return false;
    if (!walk->mapping->module) {
        if (!luajit->process && registers_has(&walk->registers, DISPATCH_REGISTER))
            look_for_interpreter(luajit, walk);
        if (!luajit->process || !luajit->process->interpreter.is_supported ||
            !find_global(luajit->process, walk))
            return false;
        walk_frame(walk)->name = TRACE_NAME;
        return true;
    }
    if (!lua_interpreter_has_rule(&walk->rule))
        return false;
    const struct lua_interpreter *interpreter =
        meet_interpreter(luajit, walk, walk->mapping, walk_frame(walk)->address + walk->mapping->bias);
    if (interpreter->is_supported)
        *walk_frame(walk) = (struct user_frame){.is_generated = true, .name = INTERPRETER_NAME};
    else if (interpreter->is_luajit)
        walk_note(walk, "Lua functions are not shown: this build of LuaJIT is not one that Smolder knows",
                  "Use LuaJIT 2.1 or OpenResty's fork, built with its defaults: GC64 and the JIT compiler.");
    return interpreter->is_supported;
}

/* Routines such as that for % are part of the interpreter, but are called and have no frame. */
static bool leave_routine(const struct lua_process *process, struct walk *walk)
{
    uint64_t stack_pointer = walk->registers.values[ARCH_SP], return_address;
    if (!walk->interrupted || !walk->mapping->module || stack_pointer % 16 == 0 ||
        !stack_copy_read(&walk->stack, stack_pointer, &return_address))
        return false;
    const struct mapping *caller = address_space_find(walk->space, return_address);
    if (!caller || (caller->module && !lua_interpreter_holds(&process->interpreter, return_address)))
        return false;
    walk->registers.pc = return_address;
    walk->registers.values[ARCH_SP] += sizeof(return_address);
    walk->count--;
    return true;
}

static void take_capture(struct lua_process *process, struct walk *walk)
{
    const struct lua_capture *capture = lua_reader_capture(walk->sample);
    process->global = find_global(process, walk);
    if (!capture || capture->interpreter != process->interpreter.start ||
        (process->global && capture->global != process->global))
        return;
    process->capture = capture;
    process->base_is_wrong =
        capture->guessed_base && capture->guessed_base != walk->registers.values[ARCH_FP];
}

static uint64_t find_c_frame(struct lua_process *process, struct walk *walk)
{
    uint64_t stack_pointer = walk->registers.values[ARCH_SP];
    if (walk->mapping->module && lua_c_frame_fits(walk, stack_pointer))
        return stack_pointer;
    if (process->capture && process->capture->c_frame - stack_pointer <= LUA_C_FRAME_REACH)
        return process->capture->c_frame;
    return lua_c_frame_search(walk, &process->callers);
}

static enum step_result step(void *state, struct walk *walk)
{
    struct lua_process *process = ((struct luajit *)state)->process;
    if (leave_routine(process, walk))
        return STEP_DONE;
    if (!process->vm_frames.count)
        take_capture(process, walk);
    uint64_t c_frame = find_c_frame(process, walk);
    vector_push(&process->vm_frames, (struct lua_vm_frame){walk->count - 1, c_frame});
    if (!c_frame)
        return STEP_FAILED;
    struct rule rule = lua_c_frame_rule(c_frame - walk->registers.values[ARCH_SP]);
    return walk_step_by_rule(walk, &rule);
}

static void ask_for_captures(const struct lua_process *process, struct walk *walk)
{
    const struct lua_interpreter *interpreter = &process->interpreter;
    struct lua_watch watch = {process->global, interpreter->start, interpreter->size, interpreter->layout};
    const struct error *error = process->global ? readers_post(walk->sample, &lua_reader, &watch) : NULL;
    if (error)
        walk_note(walk, error->message, error->remedy);
    else if (!process->global)
        walk_note(walk, "Lua functions are missing where the process's memory could not be read",
                  "It had exited, or it is protected from tracing. Record for longer, with sudo.");
    else
        walk_note(walk, "Lua functions are missing from samples that came before their thread was noticed",
                  "That takes up to 0.3 s. Record for longer. If many are missing, lower the rate with -F.");
}

static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    struct lua_process *process = ((struct luajit *)state)->process;
    if (!process || !process->vm_frames.count)
        return;
    const struct lua_capture *capture = process->capture;
    if (!capture) {
        ask_for_captures(process, walk);
        return;
    }
    enum lua_splice result = LUA_MISMATCHED;
    if (capture->outcome != LUA_BROKEN && !process->base_is_wrong) {
        lua_labels_learn(&process->labels, walk, &process->interpreter, capture);
        result =
            lua_splice(walk, process->vm_frames.items, process->vm_frames.count, capture, &process->labels);
    }
    if (result == LUA_MISMATCHED)
        walk_note(walk, "Lua functions are missing where the VM was between two states",
                  "A few are normal, in the midst of calls, returns and errors.");
    else if (result == LUA_SPLICED_WITH_UNREAD)
        walk_note(walk, "some Lua functions were gone before their names could be read",
                  "Code that is loaded, run and collected within a moment stays unknown.");
    if (result != LUA_MISMATCHED && capture->outcome == LUA_CUT && *end == STACK_COMPLETE)
        *end = runtime_end(&luajit_runtime, END_TOO_DEEP);
}

const struct runtime luajit_runtime = {
    .probe = probe,
    .is_anywhere = true,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .enter = enter,
    .step = step,
    .finish = finish,
    .reader = &lua_reader,
    .ends[END_TOO_DEEP] = {"the stack has more than 1,024 Lua frames", "Look for runaway recursion."},
};
