#include "lib/source/bpf/readers.h"

#include <errno.h>
#include <sys/mman.h>

#if HAVE_BPF
#include <bpf/libbpf.h>
#endif

#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"
#include "lib/source/bpf/programs/capture_record.h"
#include "lib/source/bpf/programs/clock_types.h"

enum {
    LENT_STAGES,
    LENT_READINGS,
    LENT_WATCHES,
    LENT_COUNT,
};

#if HAVE_BPF
static struct error *load_object(const struct reader *reader, struct bpf_object *object,
                                 const struct bpf_fds *lent, struct bpf_fds *made)
{
    static const char *const names[] = {
        [LENT_STAGES] = "stages", [LENT_READINGS] = "readings", [LENT_WATCHES] = "watches"};
    for (size_t i = 0; i < LENT_COUNT; i++)
        if (i >= lent->count ||
            bpf_map__reuse_fd(bpf_object__find_map_by_name(object, names[i]), lent->items[i]) != 0)
            return bpf_access_explain(reader->feature, EBADF);
    int code = -bpf_object__load(object);
    if (code)
        return bpf_access_explain(reader->feature, code);
    return bpf_fds_keep(made, &(int){bpf_program__fd(bpf_object__next_program(object, NULL))}, 1);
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

struct error *readers_connect(struct readers *readers, struct reader_host host)
{
    readers->host = host;
    return bpf_share_map(host.watches_fd, WATCH_BUCKETS * sizeof(struct watch_bucket),
                         (void **)&readers->watches);
}

struct error *readers_connect_built_in(struct readers *readers, int watches_fd)
{
    static const struct error refusal = {.message = "the kernel refused the BPF code for it",
                                         .remedy = "Set SMOLDER_BPF_LOG=1 to see the kernel's reason."};
    readers->refusal = watches_fd < 0 ? &refusal : NULL;
    return watches_fd < 0 ? NULL : readers_connect(readers, (struct reader_host){.watches_fd = watches_fd});
}

void readers_deinit(struct readers *readers)
{
    if (readers->watches)
        munmap(readers->watches, WATCH_BUCKETS * sizeof(struct watch_bucket));
    vector_for_each (asked, &readers->asked)
        error_destroy(asked->refusal);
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

static void put_watch(struct watch_bucket *bucket, __u64 key, const void *watch, size_t size)
{
    size_t way = 0;
    while (way < WATCH_WAYS && bucket->keys[way] != key)
        way++;
    if (way == WATCH_WAYS)
        way = bucket->next_way++ % WATCH_WAYS;
    else if (memcmp(bucket->watches[way], watch, size) == 0)
        return;
    __atomic_store_n(&bucket->keys[way], 0, __ATOMIC_SEQ_CST);
    memcpy(bucket->watches[way], watch, size < sizeof(*bucket->watches) ? size : sizeof(*bucket->watches));
    __atomic_store_n(&bucket->keys[way], key, __ATOMIC_SEQ_CST);
}

const struct error *readers_post(const struct sample *sample, const struct reader *reader, const void *watch)
{
    static const struct error no_readers = {
        .message = "interpreted functions cannot be read at this kind of sample"};
    struct readers *readers = sample->readers;
    if (!readers)
        return &no_readers;
    const struct error *refusal = find(readers, reader)->refusal;
    __u64 name;
    memcpy(&name, reader->name, sizeof(name));
    __u64 key = watch_key(sample->space, name,
                          reader->is_per_stack ? sample->registers[RECORD_SP] >> WATCH_REGION_SHIFT : 0);
    if (readers->watches && !refusal) {
        put_watch(&readers->watches[watch_bucket_of(key)], key, watch, reader->watch_size);
        readers->posts++;
    }
    return refusal;
}

/* The array of stages keeps the program. */
static struct error *load(struct readers *readers, const struct reader *reader)
{
    const struct reader_host *host = &readers->host;
    struct bpf_order order = {.lent = {LENT_COUNT,
                                       {[LENT_STAGES] = host->stages_fd,
                                        [LENT_READINGS] = host->readings_fd,
                                        [LENT_WATCHES] = host->watches_fd}}};
    SCOPED(bpf_fds_close) struct bpf_fds made = {0};
    TRY(bpf_load(host->kernel, &reader->loader, &order, &made));
    if (!readers->loaded)
        TRY(bpf_set_slot(host->stages_fd, STAGE_CAPTURE, host->program_fd));
    TRY(bpf_set_slot(host->stages_fd, STAGE_CAPTURE + 1 + readers->loaded, made.items[0]));
    readers->loaded++;
    *host->has_readers = true;
    return NULL;
}

void readers_load(struct readers *readers)
{
    vector_for_each (asked, &readers->asked)
        if (readers->host.has_readers && !asked->is_loaded && !asked->refusal) {
            asked->refusal = load(readers, asked->reader);
            asked->is_loaded = true;
        }
}
