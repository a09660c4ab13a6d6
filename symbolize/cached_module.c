#include "symbolize/cached_module.h"

#include <errno.h>

#include "lib/base/deadline.h"
#include "lib/base/scope.h"

/* A place that stalls a search is left out of the next. */
enum {
    LOAD_ATTEMPTS = 3
};

/* It owns everything, since it may outlast the module. */
struct reading {
    struct binary *binary;
    int error;
    void (*read)(struct binary *binary, void *job);
    void (*discard)(void *job);
    void *job;
};

struct loading {
    bool is_new, has_found;
    struct build_id id;
    struct debug_search *search;
};

static struct binary *create_empty_binary(const struct build_id *id)
{
    struct binary *binary = memory_allocate(1, sizeof(*binary));
    binary_init(binary, -1, id);
    return binary;
}

static void destroy_binary(struct binary *binary)
{
    handle_close(take_fd(&binary->file.fd));
    handle_close(take_fd(&binary->separate.fd));
    handle_close(take_fd(&binary->shared_fd));
    binary_deinit(binary);
    free(binary);
}

struct cached_module *cached_module_create(const struct module_key *key)
{
    struct cached_module *module = memory_allocate(1, sizeof(*module));
    *module = (struct cached_module){.key = *key, .binary = create_empty_binary(&key->build_id), .pin = -1};
    module->key.path = string_copy(key->path);
    string_table_init(&module->strings);
    return module;
}

static void free_answers(struct cached_module *module)
{
    string_table_deinit(&module->strings);
    vector_deinit(&module->frames);
    answer_map_deinit(&module->answers);
}

void cached_module_destroy(struct cached_module *module)
{
    free_answers(module);
    destroy_binary(module->binary);
    handle_close(module->pin);
    free(module->key.path);
    free(module->rejection);
    free(module);
}

void cached_module_forget_answers(struct cached_module *module)
{
    free_answers(module);
    string_table_init(&module->strings);
}

size_t cached_module_answers_memory(const struct cached_module *module)
{
    return string_table_memory(&module->strings) + module->frames.capacity * sizeof(struct source_frame) +
           module->answers.size * sizeof(struct answer_map_entry);
}

static bool wake(int fd)
{
    if (fd >= 0 && !deadline_step(deadline_file_system_of(fd))) {
        errno = ETIMEDOUT;
        return false;
    }
    return handle_wake(fd);
}

static void run_reading(void *context)
{
    struct reading *reading = context;
    struct binary *binary = reading->binary;
    if (!wake(binary->file.fd) || !wake(binary->separate.fd) || !wake(binary->shared_fd)) {
        reading->error = errno;
    } else if (!deadline_step(binary_resource(binary))) {
        reading->error = ETIMEDOUT;
    } else {
        errno = 0;
        reading->read(binary, reading->job);
        /* To the parsers, a read that a soft mount gave up on looks like a damaged file. */
        reading->error = debug_problem_from_errno(errno) == DEBUG_UNREADABLE ? 0 : errno;
    }
    deadline_step(binary_resource(binary));
    handle_park(binary->file.fd);
    handle_park(binary->separate.fd);
    handle_park(binary->shared_fd);
}

static void discard_reading(void *context)
{
    struct reading *reading = context;
    destroy_binary(reading->binary);
    reading->discard(reading->job);
    free(reading);
}

static bool call(struct cached_module *module, uint64_t resource, struct reading request)
{
    struct reading *reading = memory_allocate(1, sizeof(*reading));
    *reading = request;
    reading->binary = module->binary;
    if (module->pin < 0)
        module->pin = handle_create(module->binary->file.fd);
    bool has_returned = deadline_call(resource, DEADLINE_PATIENT, run_reading, discard_reading, reading);
    int error = has_returned ? reading->error : ETIMEDOUT;
    module->read_problem = debug_problem_from_errno(error);
    if (!error) {
        free(reading);
        scope_close(&module->pin);
        return true;
    }
    if (has_returned)
        discard_reading(reading);
    module->binary = create_empty_binary(&module->key.build_id);
    module->is_loaded = false;
    if (module->pin < 0)
        cached_module_forget_answers(module);
    return false;
}

bool cached_module_read(struct cached_module *module, void (*read)(struct binary *binary, void *job),
                        void (*discard)(void *job), void *job)
{
    if (!module->read_problem)
        return call(module, binary_resource(module->binary),
                    (struct reading){.read = read, .discard = discard, .job = job});
    discard(job);
    return false;
}

static void load(struct binary *binary, void *context)
{
    struct loading *loading = context;
    if (loading->is_new) {
        int fd = take_fd(&binary->file.fd);
        binary_deinit(binary);
        binary_init(binary, fd, &loading->id);
        if (debug_problem_from_errno(errno) == DEBUG_STALLED)
            return;
        if (loading->id.size && !build_id_equals(&loading->id, &binary->build_id)) {
            binary_deinit(binary);
            binary_init(binary, -1, &loading->id);
        }
    }
    struct stat status;
    loading->search->checks_owner = true;
    loading->search->owner = binary->file.fd >= 0 && fstat(binary->file.fd, &status) == 0 ? status.st_uid : 0;
    loading->has_found = binary_find_debug_files(binary, loading->search);
    errno = 0; /* The search has its own account of what failed. */
}

static void discard_loading(void *context)
{
    debug_search_destroy(((struct loading *)context)->search);
    free(context);
}

bool cached_module_load(struct cached_module *module, int fd, struct debug_search *search)
{
    for (int attempt = 0; attempt < LOAD_ATTEMPTS; attempt++) {
        bool is_new = !module->is_loaded;
        if (is_new && fd >= 0 && (module->binary->file.fd = handle_create(fd)) < 0) {
            module->read_problem = debug_problem_from_errno(errno);
            return false;
        }
        struct loading *loading = memory_allocate(1, sizeof(*loading));
        *loading = (struct loading){
            .is_new = is_new, .id = module->key.build_id, .search = debug_search_copy(search)};
        if (!call(module, binary_resource(module->binary),
                  (struct reading){.read = load, .discard = discard_loading, .job = loading}))
            continue;
        bool has_changed = is_new || loading->has_found;
        module->is_loaded = true;
        module->owner = loading->search->owner;
        module->separate_version = file_version_of(module->binary->separate.fd);
        bool lacks_nothing = binary_dwarf_file(module->binary) && !module->binary->lacks_shared;
        module->search_problem = lacks_nothing ? DEBUG_FINE : loading->search->problem;
        free(module->rejection);
        module->rejection = TAKE(loading->search->rejection);
        search->places->servers_resume_time = loading->search->places->servers_resume_time;
        discard_loading(loading);
        return has_changed;
    }
    return false;
}
