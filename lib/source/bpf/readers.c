#include "lib/source/bpf/readers.h"

#include <errno.h>
#include <sys/mman.h>

#if HAVE_BPF
#include <bpf/libbpf.h>
#endif

#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"
#include "lib/source/bpf/programs/clock_types.h"

enum {
    LENT_STAGES,
    LENT_READINGS,
    LENT_COUNT,
};

enum {
    MADE_PROGRAM,
    MADE_TABLE,
};

enum {
    MAX_REQUESTS = 1024 /* A runtime asks again with its next sample. */
};

#if HAVE_BPF
static struct error *load_object(const struct reader *reader, struct bpf_object *object,
                                 const struct bpf_fds *lent, struct bpf_fds *made)
{
    if (lent->count != LENT_COUNT ||
        bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "stages"), lent->items[LENT_STAGES]) != 0 ||
        bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "readings"), lent->items[LENT_READINGS]) != 0)
        return bpf_access_explain(reader->feature, EBADF);
    int code = -bpf_object__load(object);
    if (code)
        return bpf_access_explain(reader->feature, code);
    const int fds[] = {[MADE_PROGRAM] = bpf_program__fd(bpf_object__next_program(object, NULL)),
                       [MADE_TABLE] = bpf_object__find_map_fd_by_name(object, "table")};
    return bpf_fds_keep(made, fds, ARRAY_LENGTH(fds));
}
#endif

struct error *reader_load(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made)
{
    const struct reader *reader = (const struct reader *)loader;
    TRY(bpf_access_check_atomic(reader->feature));
#if HAVE_BPF
    size_t size;
    const void *bytes = reader->object(&size);
    struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
    if (!object)
        return bpf_access_explain(reader->feature, errno);
    struct error *error = load_object(reader, object, &order->lent, made);
    bpf_object__close(object);
    return error;
#else
    (void)order, (void)made;
    return NULL;
#endif
}

void readers_connect(struct readers *readers, struct reader_host host)
{
    readers->has_host = true;
    readers->host = host;
}

void readers_deinit(struct readers *readers)
{
    vector_for_each (asked, &readers->asked) {
        if (asked->table)
            munmap(asked->table, asked->reader->table_size);
        error_destroy(asked->refusal);
        vector_deinit(&asked->requests);
    }
    vector_deinit(&readers->asked);
}

static struct asked_reader *find(struct readers *readers, const struct reader *reader)
{
    vector_for_each (asked, &readers->asked)
        if (asked->reader == reader)
            return asked;
    const struct error *why = readers->refusal;
    struct error *refusal =
        why ? error_remedy(error_create("%s is turned off: %s", reader->feature, why->message), "%s",
                           why->remedy ? why->remedy : "")
            : NULL;
    vector_push(&readers->asked, (struct asked_reader){.reader = reader, .refusal = refusal});
    return &readers->asked.items[readers->asked.count - 1];
}

const struct error *readers_post(struct readers *readers, const struct reader *reader, const void *request)
{
    struct asked_reader *asked = find(readers, reader);
    size_t size = reader->request_size, used = asked->requests.count;
    bool is_repeat = used && memcmp(asked->requests.items + used - size, request, size) == 0;
    if (!asked->refusal && !is_repeat && used < MAX_REQUESTS * size) {
        vector_resize(&asked->requests, used + size);
        memcpy(asked->requests.items + used, request, size);
    }
    return asked->refusal;
}

/* The array of stages keeps the program, and the mapping its table. */
static struct error *load(struct readers *readers, struct asked_reader *asked)
{
    const struct reader_host *host = &readers->host;
    struct bpf_order order = {
        .lent = {LENT_COUNT, {[LENT_STAGES] = host->stages_fd, [LENT_READINGS] = host->readings_fd}}};
    SCOPED(bpf_fds_close) struct bpf_fds made = {0};
    TRY(bpf_load(host->kernel, &asked->reader->loader, &order, &made));
    if (!readers->loaded)
        TRY(bpf_set_slot(host->stages_fd, STAGE_CAPTURE, host->program_fd));
    TRY(bpf_set_slot(host->stages_fd, STAGE_CAPTURE + 1 + readers->loaded, made.items[MADE_PROGRAM]));
    readers->loaded++;
    return bpf_share_map(made.items[MADE_TABLE], asked->reader->table_size, &asked->table);
}

void readers_apply(struct readers *readers)
{
    vector_for_each (asked, &readers->asked) {
        if (readers->has_host && !asked->table && !asked->refusal)
            asked->refusal = load(readers, asked);
        for (size_t at = 0; asked->table && at < asked->requests.count; at += asked->reader->request_size)
            asked->reader->apply(asked->table, asked->requests.items + at);
        asked->requests.count = 0;
    }
}
