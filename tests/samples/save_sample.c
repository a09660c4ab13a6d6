/*
 * usage: save_sample [--exited] PREFIX PATTERN RECORD_ARGUMENT...
 *
 * Runs smolder record until the text of a sample's stack matches the extended regular expression PATTERN, and
 * saves that sample as PREFIX.sample and the text as PREFIX.stack. The linker hands it each of the
 * collector's walks, so the sample is just what the product captures.
 *
 * With --exited, the sample is walked as if its process had gone by then.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <regex.h>
#include <signal.h>

#include "cli/commands.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "tests/unit/saved_sample.h"

enum {
    SKIPPED_WALKS = 100,
    LARGE_READ = 8192, /* It is of a whole table, or a stretch of code to search. Little of that matters. */
    SMALLEST_PIECE = 32,
};

struct piece {
    size_t module;
    uint64_t offset, size;
};

struct capture {
    struct saved_sample saved;
    VECTOR(struct module *) modules;
    VECTOR(struct piece) large_reads;
    char *text;
};

/* Stands between one module and its file. */
struct file_tap {
    struct capture *capture;
    size_t module;
    struct elf_reader real;
};

static const char *prefix;
static regex_t pattern;
static bool as_if_exited, is_found;
static bool is_busy;         /* The walks of replays come through the hook too. */
static struct capture found; /* Its modules last only as long as the recording. */
static struct saved_names known_functions;

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker's names
typeof(unwinder_walk) __real_unwinder_walk, __wrap_unwinder_walk;
// NOLINTEND(*-reserved-identifier, cert-dcl*)

static void capture_deinit(struct capture *capture)
{
    saved_sample_deinit(&capture->saved);
    vector_deinit(&capture->modules);
    vector_deinit(&capture->large_reads);
    free(capture->text);
}

static size_t add_module(struct capture *capture, struct module *module)
{
    for (size_t i = 0; i < capture->modules.count; i++)
        if (capture->modules.items[i] == module)
            return i;
    vector_push(&capture->modules, module);
    vector_push(&capture->saved.modules,
                (struct saved_module){string_copy(path_basename(module->path)),
                                      .file_size = module_has_file(module) ? module->status.st_size : 0});
    return capture->modules.count - 1;
}

/* The outermost function at that address, or "". */
static const char *find_function(const struct module *module, uint64_t address)
{
    char **known = saved_names_put(&known_functions, hash_pair(module->serial, address));
    if (*known)
        return *known;
    SCOPED_FREE char *command =
        string_format("smolder-addr2line -fiCe '%s' %" PRIx64 " 2>/dev/null", module->path, address);
    char name[4096] = "", place[4096];
    FILE *answer = popen(command, "re"); // NOLINT(cert-env33-c)
    while (answer && fgets(name, sizeof(name), answer) && fgets(place, sizeof(place), answer))
        continue;
    if (answer)
        pclose(answer);
    name[strcspn(name, "?\n")] = '\0';
    return *known = string_copy(name);
}

static bool matches(struct capture *capture, const struct user_stack *stack)
{
    for (const struct user_frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (frame->name || !frame->module)
            continue;
        size_t position = add_module(capture, frame->module);
        char **function = saved_names_put(&capture->saved.modules.items[position].functions, frame->address);
        if (!*function)
            *function = string_copy(find_function(frame->module, frame->address));
    }
    free(capture->text);
    capture->text = saved_sample_describe(&capture->saved, capture->modules.items, stack);
    return regexec(&pattern, capture->text, 0, NULL, 0) == 0;
}

static size_t tap_memory(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct capture *capture = memory->reader->context;
    size_t count =
        (as_if_exited ? absent_target_reader : live_target_reader).read(memory, address, bytes, size);
    saved_pages_write(&capture->saved.memory, address, bytes, count);
    return count;
}

static bool tap_file(void *context, void *bytes, size_t size, uint64_t offset)
{
    const struct file_tap *tap = context;
    if (!tap->real.read(tap->real.context, bytes, size, offset))
        return false;
    saved_pages_write(&tap->capture->saved.modules.items[tap->module].file, offset, bytes, size);
    if (size >= LARGE_READ)
        vector_push(&tap->capture->large_reads, (struct piece){tap->module, offset, size});
    return true;
}

/* Walks the sample again with empty caches, so that everything is read. */
static bool capture_walk(struct capture *capture, const struct thread *thread, const struct sample *sample,
                         int64_t time)
{
    saved_sample_take(&capture->saved, sample);
    capture->saved.has_exited = as_if_exited;
    capture->saved.is_main_thread = thread->tid == thread->process->pid;
    vector_for_each (mapping, &thread->process->space.mappings)
        vector_push(&capture->saved.mappings,
                    (struct saved_mapping){mapping->start, mapping->end, mapping->start - mapping->file_start,
                                           mapping->module ? add_module(capture, mapping->module) + 1 : 0});
    size_t count = capture->modules.count;
    SCOPED_FREE struct file_tap *taps = memory_allocate(count, sizeof(*taps));
    for (size_t i = 0; i < count; i++) {
        struct elf_image *image = &capture->modules.items[i]->image;
        taps[i] = (struct file_tap){capture, i, image->reader};
        if (!image->reader.read)
            continue;
        image->reader = (struct elf_reader){tap_file, &taps[i]};
        struct saved_pages *file = &capture->saved.modules.items[i].file;
        saved_pages_write(file, 0, &image->header, sizeof(image->header));
        saved_pages_write(file, image->header.e_phoff, image->segments.items,
                          image->segments.count * sizeof(Elf64_Phdr));
    }
    struct target_reader reader = {.read = tap_memory, .now = live_target_reader.now, .context = capture};
    struct unwinder *unwinder = unwinder_create(UNWIND_CACHED, &reader);
    bool is_wanted = matches(capture, __real_unwinder_walk(unwinder, thread, sample, time));
    unwinder_destroy(unwinder);
    for (size_t i = 0; i < count; i++)
        capture->modules.items[i]->image.reader = taps[i].real;
    return is_wanted;
}

static bool replays(const struct capture *capture)
{
    SCOPED(sample_replay_deinit) struct sample_replay replay;
    sample_replay_init(&replay, &capture->saved);
    SCOPED_FREE char *text = sample_replay_walk(&replay);
    return text_equals(text, capture->text);
}

/* Zeroes as much of @piece as the walk can do without. */
static void shrink(struct capture *capture, struct piece piece) // NOLINT(misc-no-recursion)
{
    struct saved_pages *file = &capture->saved.modules.items[piece.module].file;
    SCOPED_FREE uint8_t *bytes = memory_allocate(2, piece.size);
    const uint8_t *zeros = bytes + piece.size;
    saved_pages_read(file, piece.offset, bytes, piece.size);
    if (memcmp(bytes, zeros, piece.size) == 0)
        return;
    saved_pages_write(file, piece.offset, zeros, piece.size);
    if (replays(capture))
        return;
    saved_pages_write(file, piece.offset, bytes, piece.size);
    if (piece.size <= SMALLEST_PIECE)
        return;
    uint64_t half = piece.size / 2;
    shrink(capture, (struct piece){piece.module, piece.offset, half});
    shrink(capture, (struct piece){piece.module, piece.offset + half, piece.size - half});
}

/* Stacks and heaps hold stale paths and settings. Zeroes each run of text that could be one, unless it is
 * needed. */
static void scrub(const struct capture *capture, uint8_t *bytes, size_t size)
{
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && bytes[end] >= ' ' && bytes[end] <= '~';)
            end++;
        size_t length = end - start;
        if (length < sizeof(uint64_t) ||
            !(memchr(bytes + start, '/', length) || memchr(bytes + start, '=', length)))
            continue;
        SCOPED_FREE void *text = memcpy(memory_allocate(length, 1), bytes + start, length);
        memset(bytes + start, 0, length);
        if (!replays(capture))
            memcpy(bytes + start, text, length);
    }
}

static bool save(struct capture *capture)
{
    vector_for_each (piece, &capture->large_reads)
        shrink(capture, *piece);
    scrub(capture, capture->saved.stack.items, capture->saved.stack.count);
    hash_map_for_each (page, &capture->saved.memory)
        scrub(capture, page->value, SAVED_PAGE_BYTES);
    SCOPED_FREE char *sample_path = string_format("%s.sample", prefix);
    SCOPED_FREE char *stack_path = string_format("%s.stack", prefix);
    SCOPED_FD int fd = open(stack_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return fd >= 0 && !file_write_all(fd, capture->text, strlen(capture->text)) &&
           saved_sample_write(&capture->saved, sample_path);
}

const struct user_stack *__wrap_unwinder_walk(struct unwinder *unwinder, const struct thread *thread,
                                              const struct sample *sample, int64_t time)
{
    const struct user_stack *stack = __real_unwinder_walk(unwinder, thread, sample, time);
    /* Matching is slow, and would hold up the loading of readers. */
    static unsigned walks;
    if (is_found || is_busy || walks++ < SKIPPED_WALKS)
        return stack;
    /* The target runs on, so its memory may change between two reads. Another sample will do then. */
    is_busy = true;
    is_found = (as_if_exited || matches(&found, stack)) && capture_walk(&found, thread, sample, time) &&
               replays(&found);
    is_busy = false;
    if (is_found) {
        kill(getpid(), SIGTERM);
    } else {
        capture_deinit(&found);
        found = (struct capture){0};
    }
    return stack;
}

int main(int argc, char **argv)
{
    as_if_exited = argc > 1 && text_equals(argv[1], "--exited");
    argc -= as_if_exited;
    argv += as_if_exited;
    if (argc < 4 || regcomp(&pattern, argv[2], REG_EXTENDED | REG_NOSUB) != 0) {
        fputs("usage: save_sample [--exited] PREFIX PATTERN RECORD_ARGUMENT...\n", stderr);
        return 2;
    }
    prefix = argv[1];
    struct error *error = command_record(argc - 2, argv + 2, &(int){0});
    if (!error && !is_found)
        error = error_create("no sample matched the pattern");
    if (!error && !save(&found))
        error = error_create("cannot write %s.sample", prefix);
    if (!error)
        return 0;
    error_print(error, "save_sample", stderr);
    error_destroy(error);
    return 1;
}
