/*
 * A jemalloc heap dump: sampled allocations by stack of bare addresses, and then the process's memory map.
 *
 *     heap_v2/524288
 *     @ 0x7f5fd4aa2630 0x55ccaa75b786
 *       t*: LIVE_OBJECTS: LIVE_BYTES [ALL_OBJECTS: ALL_BYTES]
 *     MAPPED_LIBRARIES:
 */
#include <math.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/import/formats.h"
#include "lib/import/memory_map.h"
#include "lib/profile/merge.h"

enum {
    INUSE_SPACE,
    INUSE_OBJECTS,
    ALLOC_SPACE,
    ALLOC_OBJECTS,
    VALUE_COUNT
};

struct record {
    size_t first, depth; /* In @addresses, innermost first. */
    double values[VALUE_COUNT];
};

struct dump {
    uint64_t sampling_gap;
    VECTOR(uint64_t) addresses;
    VECTOR(struct record) records;
    struct profile unnamed;
    struct memory_map map;
};

static void dump_deinit(struct dump *dump)
{
    vector_deinit(&dump->addresses);
    vector_deinit(&dump->records);
    memory_map_deinit(&dump->map);
    profile_deinit(&dump->unnamed);
}

static bool take_header(struct slice line, uint64_t *sampling_gap)
{
    line = slice_trim_start(line);
    return slice_take_prefix(&line, "heap_v2/") && slice_take_decimal(&line, sampling_gap) && !line.length;
}

/* Reads "OBJECTS: BYTES", and divides by the chance that an object of their mean size is sampled. */
static bool take_unbiased(struct slice *line, uint64_t sampling_gap, double *objects, double *bytes)
{
    uint64_t count, size;
    *line = slice_trim_start(*line);
    if (!slice_take_decimal(line, &count) || !slice_take_prefix(line, ":"))
        return false;
    *line = slice_trim_start(*line);
    if (!slice_take_decimal(line, &size))
        return false;
    double chance =
        count && size && sampling_gap ? -expm1(-(double)size / (double)count / (double)sampling_gap) : 1;
    *objects = (double)count / chance;
    *bytes = (double)size / chance;
    return true;
}

static bool parse_counts(struct slice line, uint64_t sampling_gap, double *values)
{
    if (!take_unbiased(&line, sampling_gap, &values[INUSE_OBJECTS], &values[INUSE_SPACE]))
        return false;
    line = slice_trim_start(line);
    return slice_take_prefix(&line, "[") &&
           take_unbiased(&line, sampling_gap, &values[ALLOC_OBJECTS], &values[ALLOC_SPACE]);
}

static bool read_addresses(struct dump *dump, struct slice line, struct record *record)
{
    *record = (struct record){.first = dump->addresses.count};
    for (uint64_t address; (line = slice_trim_start(line)).length; record->depth++) {
        if (!slice_take_hex(&line, &address))
            return false;
        vector_push(&dump->addresses, address);
    }
    return importer_check_depth(dump->map.importer, record->depth);
}

static bool is_thread_count(struct slice line)
{
    uint64_t thread;
    return slice_take_prefix(&line, "t") &&
           (slice_take_prefix(&line, "*") || slice_take_decimal(&line, &thread)) &&
           slice_starts_with(line, ":");
}

static struct error *read_lines(struct importer *importer, struct dump *dump)
{
    struct record record;
    bool started = false, has_stack = false;
    for (struct slice line; importer_next_text(importer, &line);) {
        bool understood = true;
        if (take_header(line, &dump->sampling_gap)) {
            if (started)
                return error_remedy(importer_error(importer, "a second dump starts here"),
                                    "Give each dump a file of its own.");
            started = true;
        } else if (started && slice_take_prefix(&line, "@")) {
            understood = has_stack = read_addresses(dump, line, &record);
        } else if (has_stack && slice_take_prefix(&line, "t*:")) {
            has_stack = false;
            understood = parse_counts(line, dump->sampling_gap, record.values);
            if (understood)
                vector_push(&dump->records, record);
        } else {
            understood = is_thread_count(line) || slice_equals(line, "MAPPED_LIBRARIES:") ||
                         memory_map_add_line(&dump->map, line);
        }
        if (!understood)
            importer_skip(importer, "it is not a stack, a count or a mapping");
    }
    return NULL;
}

static int compare_fractions(const void *left_item, const void *right_item)
{
    double left = **(double *const *)left_item, right = **(double *const *)right_item;
    return COMPARE(right - floor(right), left - floor(left));
}

/* Makes the estimates whole and keeps their total: those with the largest fractions are rounded up. */
static void round_estimates(struct dump *dump, size_t value)
{
    SCOPED_VECTOR(double *) estimates = {0};
    double fractions = 0;
    vector_for_each (record, &dump->records) {
        vector_push(&estimates, &record->values[value]);
        fractions += record->values[value] - floor(record->values[value]);
    }
    vector_sort(&estimates, compare_fractions);
    for (size_t i = 0; i < estimates.count; i++)
        *estimates.items[i] = floor(*estimates.items[i]) + ((double)(i + 1) <= fractions);
}

static void build_unnamed(struct dump *dump)
{
    struct profile *profile = &dump->unnamed;
    profile_set_attribute(profile, ATTRIBUTE_KIND, "heap");
    profile_add_value_type(profile, "inuse_space", "bytes");
    profile_add_value_type(profile, "inuse_objects", "count");
    profile_add_value_type(profile, "alloc_space", "bytes");
    profile_add_value_type(profile, "alloc_objects", "count");
    for (size_t value = 0; value < VALUE_COUNT; value++)
        round_estimates(dump, value);
    vector_for_each (record, &dump->records) {
        stack_id stack = STACK_EMPTY;
        /* Each is a return address, and the call is just before it. */
        for (size_t i = record->depth; i-- > 0;)
            stack =
                stack_trie_push(&profile->stacks, stack,
                                memory_map_frame(&dump->map, dump->addresses.items[record->first + i] - 1));
        profile_add_row(profile, (struct row){.stack = stack}, record->values);
    }
}

static bool is_allocator(const struct profile *profile, const struct frame *frame)
{
    static const char *const names[] = {
        "malloc",  "calloc",   "realloc",        "mallocx",       "rallocx",        "xallocx", "valloc",
        "pvalloc", "memalign", "posix_memalign", "aligned_alloc", "malloc_default", "imalloc", "do_rallocx"};
    static const char *const prefixes[] = {
        "je_",      "_rjem_",         "prof_backtrace", "operator new",
        "newImpl<", "void* newImpl<", "fallback_impl<", "void* fallback_impl<"};
    const char *name = profile_string(profile, frame->name);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (text_equals(name, names[i]))
            return true;
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return text_starts_with(
        path_basename(profile_string(profile, profile->modules.items[frame->module].path)), "libjemalloc");
}

/* Every stack ends in the same frames of the allocator. Without them it ends in the code that allocated. */
static void copy_without_allocator(struct importer *importer, const struct profile *named)
{
    SCOPED_FREE stack_id *cut = memory_allocate(named->stacks.nodes.count, sizeof(*cut));
    for (stack_id stack = 1; stack < named->stacks.nodes.count; stack++) {
        stack_id caller = profile_caller(named, stack);
        bool inside = cut[caller] != caller || (caller && is_allocator(named, profile_leaf(named, stack)));
        cut[stack] = inside ? cut[caller] : stack;
    }
    profile_merge_header(importer->profile, named);
    SCOPED(profile_copier_deinit) struct profile_copier copier;
    profile_copier_init(&copier, importer->profile, named);
    for (size_t row = 0; row < named->rows.count; row++)
        importer_add_row(importer, profile_copy_stack(&copier, cut[named->rows.items[row].stack]), 0,
                         profile_row_values(named, row));
}

/* The symbolizer counts nameless samples by their innermost frame, which here is always the allocator's. */
static void explain_nameless(struct importer *importer, const struct memory_map *map)
{
    struct profile *profile = importer->profile;
    profile->quality[QUALITY_NAMELESS] = 0;
    profile->notes.count = 0;
    SCOPED_FREE double *bytes = memory_allocate(profile->modules.count, sizeof(*bytes));
    for (size_t row = 0; row < profile->rows.count; row++) {
        const struct frame *leaf = profile_leaf(profile, profile->rows.items[row].stack);
        if (leaf->flags & FRAME_NAMELESS)
            bytes[leaf->module] += profile_row_values(profile, row)[INUSE_SPACE];
    }
    double notable = profile_total(profile, INUSE_SPACE) / 20;
    for (module_id module = 1; module < profile->modules.count; module++) {
        const char *path = profile_string(profile, profile->modules.items[module].path);
        if (bytes[module] > notable && memory_map_has_file(map, path))
            importer_warn(
                importer,
                error_remedy(error_create("%s: %s has no symbols for code that allocated %s",
                                          importer->reader.name, path, format_size(bytes[module]).text),
                             "Install its debug package, or use --debug-dir or an unstripped --binary."));
    }
}

static struct error *read_jemalloc(struct importer *importer)
{
    SCOPED(dump_deinit) struct dump dump = {.map = {.importer = importer, .unnamed = &dump.unnamed}};
    profile_init(&dump.unnamed);
    TRY(read_lines(importer, &dump));
    if (!dump.records.count)
        return NULL;
    TRY(memory_map_finish(&dump.map, dump.addresses.items, dump.addresses.count));
    build_unnamed(&dump);

    struct symbolizer *symbolizer;
    TRY(symbolizer_create(&importer->options->symbols, &symbolizer));
    SCOPED(profile_deinit) struct profile named;
    profile_init(&named);
    symbolizer_name_profile(
        symbolizer, &(struct unnamed_profile){.profile = &dump.unnamed, .files = dump.map.files.items},
        &named);
    symbolizer_destroy(symbolizer);
    copy_without_allocator(importer, &named);
    explain_nameless(importer, &dump.map);
    return NULL;
}

static bool is_header(struct slice line)
{
    uint64_t sampling_gap;
    return take_header(line, &sampling_gap);
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_header);
}

const struct import_format jemalloc_format = {.name = "jemalloc", .detect = detect, .read = read_jemalloc};
