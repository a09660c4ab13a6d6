#include "lib/unwind/runtime/hotspot/hotspot.h"

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/unwind/runtime/hotspot/jvm.h"

#define RETRY_INTERVAL SECOND
#define MEMORY_BUDGET ((size_t)24 << 20)
#define USE_PERF_MAP \
    "Use HotSpot 17, 21 or 25, or run java -XX:+PreserveFramePointer and then jcmd PID Compiler.perfmap."

static void *probe(const struct module *module, const struct elf_exports *exports)
{
    return vm_library_create(module, exports);
}

static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    struct jvm *jvm = memory_allocate(1, sizeof(*jvm));
    jvm->vm = (struct vm){.memory = memory, .library = learned, .bias = mapping->bias};
    return jvm;
}

static void detach(void *state)
{
    struct jvm *jvm = state;
    site_cache_clear(&jvm->sites);
    free(jvm);
}

static size_t state_bytes(const void *state)
{
    const struct jvm *jvm = state;
    return sizeof(*jvm) + site_cache_memory(&jvm->sites);
}

static void begin(void *state, struct walk *walk)
{
    struct jvm *jvm = state;
    jvm->vm.time = walk->time;
    jvm->sure_frames = jvm->caller.pc = 0;
    if (state_bytes(jvm) > MEMORY_BUDGET)
        site_cache_clear(&jvm->sites);
}

/* Once generated code has run, the JVM has set up all that is read here. */
static void load(struct jvm *jvm)
{
    struct vm *vm = &jvm->vm;
    jvm->loaded_at = target_memory_now(vm->memory);
    jvm->status = vm_load(vm);
    if (jvm->status == VM_READY && !blob_cache_load(&jvm->sites.blobs, vm))
        jvm->status = VM_UNKNOWN_TABLES;
    if (jvm->status == VM_READY) {
        jvm->sites.methods.counter = vm_find_unload_counter(vm);
        jvm->sites.records_all_scopes = vm_records_all_scopes(vm);
    }
    if (target_memory_is_cut_off(vm->memory))
        jvm->status = VM_UNREADABLE;
    snprintf(jvm->version_note, sizeof(jvm->version_note), "Java frames are not read in JDK %u", vm->version);
}

static bool is_ready(struct jvm *jvm, struct walk *walk)
{
    if (jvm->status == VM_UNREADABLE && (!jvm->loaded_at || walk->time > jvm->loaded_at + RETRY_INTERVAL))
        load(jvm);
    if (jvm->status == VM_UNREADABLE)
        walk_note(walk, "the JVM's memory could not be read, so its Java frames are missing",
                  "Unless it had exited by then, run with sudo.");
    else if (jvm->status == VM_UNKNOWN_VERSION)
        walk_note(walk, jvm->version_note, USE_PERF_MAP);
    else if (jvm->status == VM_UNKNOWN_TABLES)
        walk_note(walk, "the JVM's tables are missing or implausible, so its Java frames are not read",
                  USE_PERF_MAP);
    else if (!jvm->call_stub_return)
        jvm->call_stub_return = vm_read_field(&jvm->vm, 0, VM_CALL_STUB_RETURN);
    return jvm->status == VM_READY;
}

static void note_nameless(struct walk *walk)
{
    walk_note(walk, "some Java frames have no name, because their code had changed or gone when it was read",
              "A few are normal, where the JVM unloads classes or exits.");
}

static void name_frame(struct user_frame *frame, struct scope scope)
{
    frame->name = scope.name;
    frame->file = scope.file;
    frame->line = scope.line;
}

static void name_compiled(struct jvm *jvm, struct walk *walk)
{
    const struct site *site = &jvm->site;
    if (!site->scope_count || (!site->is_recorded && walk->time < site->blob->known_since)) {
        note_nameless(walk);
        return;
    }
    if (site->is_estimate)
        walk_note(
            walk, "at the top of a Java stack, an inlined method's time may count for its caller",
            "For exact methods and lines, run java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.");
    struct user_frame frame = *walk_frame(walk);
    walk->count--;
    for (size_t i = 0; i < site->scope_count; i++) {
        name_frame(&frame, site->scopes[i]);
        frame.is_inlined = i + 1 < site->scope_count;
        walk_insert_frame(walk, walk->count, frame);
    }
}

static bool has_bytecode(const struct method *method, uint64_t address)
{
    return address - method->bytecode < method->bytecode_size;
}

/* A native method has no bytecode for its frame to point at. */
static bool fits_frame(const struct method *method, uint64_t bytecode)
{
    return has_bytecode(method, bytecode) ||
           (!method->bytecode_size && (!bytecode || bytecode == method->bytecode));
}

static void name_interpreted(struct jvm *jvm, struct walk *walk)
{
    struct method_cache *methods = &jvm->sites.methods;
    const struct registers *registers = &walk->registers;
    uint64_t address, bytecode = 0;
    const struct method *method = NULL;
    if (jvm->site.frame == HOTSPOT_FRAME_BUILT && !walk->only_pc &&
        jvm_read_slot(walk, HOTSPOT_METHOD_SLOT, &address)) {
        bool is_whole = jvm_read_slot(walk, HOTSPOT_BYTECODE_SLOT, &bytecode);
        method = method_cache_find(methods, &jvm->vm, address, 0);
        if (method && is_whole && !fits_frame(method, bytecode)) {
            method = method_cache_find(methods, &jvm->vm, address, walk->time);
            method = method && fits_frame(method, bytecode) ? method : NULL;
        }
        if (!method) {
            note_nameless(walk);
            return;
        }
    } else if (walk->interrupted && jvm->site.frame <= HOTSPOT_FRAME_ENTERING) {
        method = method_cache_find(methods, &jvm->vm, registers->values[HOTSPOT_METHOD_REGISTER], walk->time);
    }
    if (!method) {
        walk_frame(walk)->name = jvm->site.blob->name;
        return;
    }
    /* The frame's copy is brought up to date only for calls. */
    if (walk->interrupted && has_bytecode(method, registers->values[HOTSPOT_BYTECODE_REGISTER]))
        bytecode = registers->values[HOTSPOT_BYTECODE_REGISTER];
    uint32_t index = has_bytecode(method, bytecode) ? (uint32_t)(bytecode - method->bytecode) : 0;
    name_frame(walk_frame(walk),
               (struct scope){method->name, method->file, method_line(method, &jvm->vm, index)});
}

static bool enter(void *state, struct walk *walk)
{
    struct jvm *jvm = state;
    uint64_t pc = walk->registers.pc;
    if (!walk_frame(walk)->is_generated || !is_ready(jvm, walk) || !blob_cache_heap(&jvm->sites.blobs, pc))
        return false;
    jvm->site = walk->interrupted || walk->only_pc
                    ? site_cache_find(&jvm->sites, &jvm->vm, pc, walk->interrupted)
                    : jvm_caller_site(jvm, walk, pc, walk->registers.values[ARCH_SP]);
    const struct blob *blob = jvm->site.blob;
    if (!blob)
        note_nameless(walk);
    else if (blob->kind == BLOB_INTERPRETER)
        name_interpreted(jvm, walk);
    else if (!blob->name)
        name_compiled(jvm, walk);
    else if (walk->time >= blob->known_since)
        walk_frame(walk)->name = pc == jvm->call_stub_return ? "call_stub" : blob->name;
    return true;
}

static enum step_result step(void *state, struct walk *walk)
{
    struct jvm *jvm = state;
    enum step_result result = jvm_step(jvm, walk);
    const struct blob *blob = jvm->site.blob;
    /* Code that was first seen after the sample, and does not fit its stack, may have come since. */
    if (result == STEP_FAILED && walk->interrupted && blob && blob->kind == BLOB_COMPILED &&
        blob->first_seen > walk->time) {
        while (walk->count > 1 && walk->frames[walk->count - 2].is_inlined)
            walk->count--;
        *walk_frame(walk) = (struct user_frame){.is_generated = true};
        note_nameless(walk);
    }
    return result;
}

/* A wrong guess leads to stale return addresses, and soon to a dead end. */
static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    const struct jvm *jvm = state;
    if (*end == STACK_RUNTIME_FRAME && jvm->sure_frames && jvm->sure_frames < walk->count)
        walk->count = jvm->sure_frames;
}

const struct runtime hotspot_runtime = {
    .probe = probe,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .enter = enter,
    .step = step,
    .finish = finish,
};
