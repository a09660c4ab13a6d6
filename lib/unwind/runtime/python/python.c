#include "lib/unwind/runtime/python/python.h"

#include "lib/unwind/runtime/python/frames.h"
#include "lib/unwind/runtime/python/reader.h"

enum {
    FIRST_PERF_MAP_MINOR = 12,
    LONG_SEARCH = 8,
    HINT_REACH = 2304, /* The size of glibc's block for a thread, which holds the first pthread keys. */
    HINT_ATTEMPTS = 8,
};

enum {
    END_TOO_DEEP
};

struct python_process {
    struct python_build *build;
    uint64_t module; /* Its serial. */
    struct python_watch watch;
    unsigned hint_attempts;
    bool has_captures;
    struct function_cache functions;
    struct splice splice;
};

static void *probe(const struct module *module, const struct elf_exports *exports)
{
    struct python_build build;
    (void)module;
    return python_build_examine(exports, &build) ? memory_copy(&build, sizeof(build)) : NULL;
}

static void *attach(struct target_memory *memory, void *learned, const struct mapping *mapping)
{
    (void)memory;
    struct python_process *process = memory_allocate(1, sizeof(*process));
    process->build = learned;
    process->module = mapping->module->serial;
    process->watch = (struct python_watch){.runtime = process->build->runtime + mapping->bias,
                                           .layout = process->build->layout};
    return process;
}

static void detach(void *state)
{
    struct python_process *process = state;
    function_cache_deinit(&process->functions);
    splice_deinit(&process->splice);
    free(process);
}

static size_t state_bytes(const void *state)
{
    const struct python_process *process = state;
    return sizeof(*process) + function_cache_bytes(&process->functions) + splice_bytes(&process->splice);
}

static void begin(void *state, struct walk *walk)
{
    (void)walk;
    function_cache_trim(&((struct python_process *)state)->functions);
}

static bool take_capture(const struct python_process *process, const struct sample *sample,
                         struct python_capture *capture)
{
    if (sample->interpreter.size < sizeof(*capture))
        return false;
    memcpy(capture, sample->interpreter.bytes, sizeof(*capture));
    return capture->tag == PYTHON_READER_TAG && capture->runtime == process->watch.runtime;
}

/*
 * Among many threads, the reader's search is slow. Each has its state's address at one distance from its
 * thread pointer, in a pthread key or a thread-local variable. The reader checks what it finds there.
 */
static void look_for_hint(struct python_process *process, struct walk *walk,
                          const struct python_capture *capture)
{
    if (capture->searched < LONG_SEARCH || capture->hint != process->watch.hint ||
        process->hint_attempts == HINT_ATTEMPTS)
        return;
    process->hint_attempts++;
    uint64_t words[(size_t)2 * HINT_REACH / sizeof(uint64_t)];
    size_t size =
        target_memory_read_some(walk->memory, capture->thread_pointer - HINT_REACH, words, sizeof(words));
    for (size_t i = size / sizeof(*words); i-- > 0;) {
        int64_t hint = (int64_t)(i * sizeof(*words)) - HINT_REACH;
        if (words[i] == capture->thread_state && hint != process->watch.hint) {
            process->watch.hint = hint;
            readers_post(walk->sample, &python_reader, &process->watch);
            return;
        }
    }
}

/* Whether a loop is running something that no perf map names. */
static bool lacks_frames(const struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->frames[i].role == ROLE_LOOP && !(i + 1 < walk->count && walk->frames[i + 1].name))
            return true;
    return false;
}

static void ask_for_captures(struct python_process *process, struct walk *walk)
{
    const struct error *refusal = readers_post(walk->sample, &python_reader, &process->watch);
    if (!lacks_frames(walk))
        return;
    if (process->has_captures && !refusal)
        language_note_mismatch(&python_language, walk);
    else
        language_note_absent(&python_language, walk, refusal);
    if (refusal && process->build->minor >= FIRST_PERF_MAP_MINOR)
        walk_note(walk, "Python writes no perf map, which would name its functions without BPF",
                  "Start it with -X perf, or with PYTHONPERFSUPPORT=1.");
}

static void finish(void *state, struct walk *walk, enum stack_end *end)
{
    struct python_process *process = state;
    struct python_capture capture;
    interpreter_code_mark(&process->build->code, process->module, walk);
    if (!process->build->minor) {
        if (lacks_frames(walk))
            language_note_unsupported(&python_language, walk,
                                      "Use a release of CPython " PYTHON_VERSIONS
                                      ", or start a later one with -X perf.");
        return;
    }
    if (!take_capture(process, walk->sample, &capture)) {
        ask_for_captures(process, walk);
        return;
    }
    process->has_captures = true;
    look_for_hint(process, walk, &capture);
    enum stack_end cut =
        capture.outcome == PYTHON_CUT ? runtime_end(&python_runtime, END_TOO_DEEP) : STACK_COMPLETE;
    if (capture.outcome == PYTHON_BROKEN ||
        !python_frames_list(process->build, &process->functions, walk, &process->splice) ||
        !splice_apply(&process->splice, walk, end, cut))
        language_note_mismatch(&python_language, walk);
}

const struct runtime python_runtime = {
    .probe = probe,
    .attach = attach,
    .detach = detach,
    .state_bytes = state_bytes,
    .begin = begin,
    .finish = finish,
    .reader = &python_reader,
    .ends[END_TOO_DEEP] = {"the stack has more Python frames than a sample has room for",
                           "Look for runaway recursion. The innermost frames are exact."},
};
