#include "lib/import/perf_cache.h"

#include "lib/import/perf_names.h"

enum {
    GUESS_COUNT = 1 << 18,
    CACHE_LINE = 64,
};

/* In memory it is followed by its symbol, and then by its frames, innermost first. */
struct entry {
    string_id module;
    uint32_t symbol_length : 31, is_java : 1;
    uint32_t frame_count;
    char symbol[];
};

static size_t count_words(size_t size)
{
    return (size + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

static struct entry *entry_at(const struct perf_cache *cache, uint32_t id)
{
    return (struct entry *)(cache->entries.items + id);
}

void perf_cache_init(struct perf_cache *cache, struct importer *importer)
{
    *cache =
        (struct perf_cache){.importer = importer, .guesses = memory_allocate(GUESS_COUNT, sizeof(uint32_t))};
    string_table_init(&cache->modules);
    vector_resize(&cache->entries, count_words(sizeof(struct entry)));
}

void perf_cache_deinit(struct perf_cache *cache)
{
    vector_deinit(&cache->entries);
    free(cache->guesses);
    hash_index_deinit(&cache->index);
    string_table_deinit(&cache->modules);
}

static struct slice entry_module(const struct perf_cache *cache, const struct entry *entry)
{
    const struct string_entry *module = &cache->modules.entries.items[entry->module];
    return (struct slice){(char *)module->text, module->length};
}

static bool has_symbol(const struct perf_cache *cache, struct entry *entry, struct slice symbol)
{
    return entry->is_java == cache->is_java &&
           slice_same(symbol, (struct slice){entry->symbol, entry->symbol_length});
}

static inline void push_entry(struct perf_cache *cache, uint32_t id)
{
    const struct entry *entry = entry_at(cache, id);
    const frame_id *frames = cache->entries.items + id + count_words(sizeof(*entry) + entry->symbol_length);
    for (uint32_t i = 0; i < entry->frame_count; i++)
        importer_push(cache->importer, frames[i]);
}

static uint32_t add_entry(struct perf_cache *cache, const struct perf_frame *frame)
{
    uint32_t id = (uint32_t)cache->entries.count;
    vector_resize(&cache->entries, id + count_words(sizeof(struct entry) + frame->symbol.length));
    struct entry *entry = entry_at(cache, id);
    entry->module = string_table_intern(&cache->modules, frame->module.text, frame->module.length);
    entry->symbol_length = (uint32_t)frame->symbol.length;
    entry->is_java = cache->is_java;
    memcpy(entry->symbol, frame->symbol.text, frame->symbol.length);

    struct importer *importer = cache->importer;
    size_t first = importer->frames.count;
    perf_names_push(importer, frame, cache->is_java);
    entry->frame_count = (uint32_t)(importer->frames.count - first);
    for (size_t i = first; i < importer->frames.count; i++)
        vector_push(&cache->entries, importer->frames.items[i]);
    return id;
}

/* Returns the frame's entry, or 0 if it gets none. */
static uint32_t push_frame(struct perf_cache *cache, const struct perf_frame *frame)
{
    if (cache->importer->options->addresses && perf_frame_is_nameless(frame)) {
        perf_names_push(cache->importer, frame, cache->is_java);
        return 0;
    }
    struct hash_probe probe =
        hash_index_probe(&cache->index, hash_bytes(frame->symbol.text, frame->symbol.length) +
                                            hash_bytes(frame->module.text, frame->module.length));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        struct entry *entry = entry_at(cache, id);
        if (has_symbol(cache, entry, frame->symbol) &&
            slice_same(frame->module, entry_module(cache, entry))) {
            push_entry(cache, id);
            return id;
        }
    }
    uint32_t id = add_entry(cache, frame);
    hash_index_insert(&cache->index, &probe, id);
    return id;
}

void perf_cache_push(struct perf_cache *cache, const struct perf_frame *frame)
{
    push_frame(cache, frame);
}

/* True if @place reads "SYMBOL (MODULE)" or "SYMBOL+0xOFFSET (MODULE)". */
static bool is_place_of(const struct perf_cache *cache, struct entry *entry, struct slice place)
{
    struct slice module = entry_module(cache, entry);
    size_t length = entry->symbol_length;
    if (place.length < length + module.length + strlen(" ()") ||
        !has_symbol(cache, entry, (struct slice){place.text, length}))
        return false;
    char *open = slice_end(place) - module.length - strlen("()");
    if (!module.length || open[-1] != ' ' || *open != '(' || slice_end(place)[-1] != ')' ||
        memcmp(open + 1, module.text, module.length) != 0)
        return false;
    struct slice offset = slice_between(place.text + length, open - 1);
    if (offset.length && !slice_take_prefix(&offset, "+0x"))
        return false;
    bool is_hex = true;
    for (size_t i = 0; i < offset.length; i++)
        is_hex &= is_hex_digit(offset.text[i]);
    return is_hex;
}

/* The address without its last three digits, the symbol's first bytes and the length mostly tell a function.
 */
static uint32_t *find_guess(const struct perf_cache *cache, const struct perf_place *line)
{
    uint64_t page, start[2] = {0};
    memcpy(&page, slice_end(line->address) - sizeof(page) - 3, sizeof(page));
    if (line->place.length >= sizeof(start))
        memcpy(start, line->place.text, sizeof(start));
    return &cache->guesses[hash_pair(page + line->place.length, start[0] + 31 * start[1]) % GUESS_COUNT];
}

void perf_cache_push_places(struct perf_cache *cache, const struct perf_place *lines, size_t count)
{
    uint32_t *guesses[PERF_CACHE_BATCH];
    for (size_t i = 0; i < count; i++) {
        guesses[i] = find_guess(cache, &lines[i]);
        __builtin_prefetch(guesses[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const char *entry = (const char *)entry_at(cache, *guesses[i]);
        __builtin_prefetch(entry);
        __builtin_prefetch(entry + CACHE_LINE - 1);
    }
    for (size_t i = 0; i < count; i++) {
        if (*guesses[i] && is_place_of(cache, entry_at(cache, *guesses[i]), lines[i].place)) {
            push_entry(cache, *guesses[i]);
            continue;
        }
        struct perf_frame frame = {.address = lines[i].address};
        perf_frame_parse_place(lines[i].place, &frame);
        *guesses[i] = push_frame(cache, &frame);
    }
}
