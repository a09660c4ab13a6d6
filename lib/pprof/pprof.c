#include "lib/pprof/pprof.h"

#include <inttypes.h>
#include <math.h>
#define ZLIB_CONST
#include <zlib.h>

#include "lib/base/clock.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/pprof/wire.h"
#include "lib/profile/quality.h"

DEFINE_HASH_MAP(id_map, uint32_t)

struct mapping {
    struct profile_module module;
    uint64_t lowest, highest;
    bool has_lines, has_inlines;
};

/* A stack as pprof sees it: a location holds a frame and all that was inlined into it. */
struct located_stack {
    uint32_t location; /* 0 until needed. */
    stack_id caller;
};

struct encoder {
    const struct profile *profile;
    struct sink *sink;
    struct sink message, inner, locations, functions;
    struct string_table strings;
    uint32_t *string_ids;
    struct id_map mapping_ids, sample_ids;
    VECTOR(struct mapping) mappings;
    struct string_table function_ids;
    struct string_table location_ids; /* Runs of frame ids. */
    struct located_stack *stacks;
    VECTOR(frame_id) run;
};

static uint32_t add_text(struct encoder *encoder, const char *text)
{
    SCOPED(sink_deinit) struct sink valid;
    sink_init_memory(&valid);
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        uint32_t code_point;
        length = text_decode(text, left, &code_point);
        if (length)
            sink_write(&valid, text, length);
        else
            sink_string(&valid, TEXT_REPLACEMENT);
        length += !length;
    }
    return valid.length ? string_table_intern(&encoder->strings, valid.bytes, valid.length) : 0;
}

static uint32_t add_string(struct encoder *encoder, string_id id)
{
    if (id && !encoder->string_ids[id])
        encoder->string_ids[id] = add_text(encoder, profile_string(encoder->profile, id));
    return encoder->string_ids[id];
}

static uint32_t add_frame_name(struct encoder *encoder, const struct frame *frame)
{
    if (frame->name)
        return add_string(encoder, frame->name);
    if (!frame->address)
        return add_text(encoder, FRAME_NAME_UNKNOWN);
    const struct profile *profile = encoder->profile;
    const char *module = path_basename(profile_string(profile, profile->modules.items[frame->module].path));
    SCOPED_FREE char *name = string_format("%s%s0x%" PRIx64, module, *module ? "+" : "", frame->address);
    return add_text(encoder, name);
}

static uint32_t add_function(struct encoder *encoder, const struct frame *frame, bool outermost)
{
    uint32_t flags = outermost ? frame->flags : frame->flags & ~FRAME_INLINED;
    uint32_t name = add_frame_name(encoder, frame), file = add_string(encoder, frame->file);
    uint32_t key[] = {name, file, frame->kind | flags << 8};
    size_t known = encoder->function_ids.entries.count;
    uint32_t id = string_table_intern(&encoder->function_ids, key, sizeof(key));
    if (id == known) {
        /* No system name: given one that equals the name, pprof would cut what it takes for arguments. */
        wire_write_number(&encoder->inner, PPROF_ID, id);
        wire_write_number(&encoder->inner, PPROF_FUNCTION_NAME, name);
        wire_write_number(&encoder->inner, PPROF_FUNCTION_FILE, file);
        wire_write_number(&encoder->inner, PPROF_FUNCTION_FRAME_KIND, key[2]);
        wire_write_message(&encoder->functions, PPROF_FUNCTION, &encoder->inner);
    }
    return id;
}

/* pprof has no frame kinds, so frames without a module get a mapping that tells theirs. */
static uint32_t add_mapping(struct encoder *encoder, const struct frame *frame)
{
    static const char *const paths[] = {[FRAME_KERNEL] = "[kernel]", [FRAME_JIT] = "[jit]"};
    const char *path = !frame->module && frame->kind < ARRAY_LENGTH(paths) ? paths[frame->kind] : NULL;
    struct profile_module module = encoder->profile->modules.items[frame->module];
    module.path = path ? add_text(encoder, path) : add_string(encoder, module.path);
    module.build_id = add_string(encoder, module.build_id);
    uint32_t *id = id_map_put(&encoder->mapping_ids, (uint64_t)module.path << 32 | module.build_id);
    if (!*id) {
        vector_push(&encoder->mappings, (struct mapping){module, .lowest = frame->address});
        *id = encoder->mappings.count;
    }
    struct mapping *mapping = &encoder->mappings.items[*id - 1];
    mapping->lowest = frame->address < mapping->lowest ? frame->address : mapping->lowest;
    mapping->highest = frame->address > mapping->highest ? frame->address : mapping->highest;
    return *id;
}

/* The run has the innermost frame first, as pprof wants. */
static void write_location(struct encoder *encoder, uint32_t id)
{
    const struct frame *frames = encoder->profile->frames.items;
    const frame_id *outermost = &encoder->run.items[encoder->run.count - 1];
    const struct frame *outer = &frames[*outermost];
    uint32_t mapping = add_mapping(encoder, outer);
    wire_write_number(&encoder->message, PPROF_ID, id);
    wire_write_number(&encoder->message, PPROF_LOCATION_MAPPING, mapping);
    wire_write_number(&encoder->message, PPROF_LOCATION_ADDRESS, outer->address);
    encoder->mappings.items[mapping - 1].has_inlines |= encoder->run.count > 1;
    vector_for_each (frame, &encoder->run) {
        encoder->mappings.items[mapping - 1].has_lines |= frames[*frame].line != 0;
        uint32_t function = add_function(encoder, &frames[*frame], frame == outermost);
        wire_write_number(&encoder->inner, PPROF_LINE_FUNCTION, function);
        wire_write_number(&encoder->inner, PPROF_LINE_NUMBER, frames[*frame].line);
        wire_write_message(&encoder->message, PPROF_LOCATION_LINE, &encoder->inner);
    }
    wire_write_message(&encoder->locations, PPROF_LOCATION, &encoder->message);
}

/* Whether the innermost frame of @stack belongs in its caller's location. */
static bool is_inlined(const struct profile *profile, stack_id stack)
{
    stack_id caller = profile_caller(profile, stack);
    return (profile_leaf(profile, stack)->flags & FRAME_INLINED) && caller != STACK_EMPTY &&
           profile_leaf(profile, caller)->kind != FRAME_MARKER;
}

static void locate(struct encoder *encoder, stack_id stack)
{
    const struct profile *profile = encoder->profile;
    for (; stack != STACK_EMPTY && !encoder->stacks[stack].location; stack = encoder->stacks[stack].caller) {
        encoder->run.count = 0;
        stack_id outer = stack;
        for (; is_inlined(profile, outer); outer = profile_caller(profile, outer))
            vector_push(&encoder->run, profile->stacks.nodes.items[outer].frame);
        vector_push(&encoder->run, profile->stacks.nodes.items[outer].frame);
        size_t known = encoder->location_ids.entries.count;
        uint32_t id = string_table_intern(&encoder->location_ids, encoder->run.items,
                                          encoder->run.count * sizeof(frame_id));
        if (id == known)
            write_location(encoder, id);
        encoder->stacks[stack] = (struct located_stack){id, profile_caller(profile, outer)};
    }
}

/* pprof's values are whole. Carrying each remainder on keeps the total of many small fractions. */
static int64_t round_value(double value, double *carried)
{
    if (!(fabs(value) < 0x1p63))
        return value < 0 ? INT64_MIN : INT64_MAX;
    if (value == trunc(value))
        return (int64_t)value;
    double rounded = round(value + *carried);
    *carried += value - rounded;
    return (int64_t)rounded;
}

static void write_sample(struct encoder *encoder, struct row row, const double *values, double *carried)
{
    locate(encoder, row.stack);
    for (stack_id stack = row.stack; stack != STACK_EMPTY; stack = encoder->stacks[stack].caller)
        sink_uleb128(&encoder->inner, encoder->stacks[stack].location);
    if (encoder->inner.length)
        wire_write_message(&encoder->message, PPROF_SAMPLE_LOCATIONS, &encoder->inner);
    for (size_t i = 0; i < encoder->profile->value_count; i++)
        sink_uleb128(&encoder->inner, (uint64_t)round_value(values[i], &carried[i]));
    wire_write_message(&encoder->message, PPROF_SAMPLE_VALUES, &encoder->inner);
    size_t count;
    const struct label *labels = profile_labels(encoder->profile, row.labels, &count);
    for (size_t i = 0; i < count; i++) {
        wire_write_number(&encoder->inner, PPROF_LABEL_KEY, add_string(encoder, labels[i].key));
        wire_write_number(&encoder->inner, PPROF_LABEL_TEXT, add_string(encoder, labels[i].value));
        wire_write_message(&encoder->message, PPROF_SAMPLE_LABEL, &encoder->inner);
    }
    wire_write_message(encoder->sink, PPROF_SAMPLE, &encoder->message);
}

static void write_samples(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    size_t width = profile->value_count;
    SCOPED_VECTOR(struct row) samples = {0};
    SCOPED_VECTOR(double) sums = {0};
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct row row = profile->rows.items[i];
        uint32_t *id = id_map_put(&encoder->sample_ids, (uint64_t)row.stack << 32 | row.labels);
        if (!*id) {
            vector_push(&samples, row);
            vector_resize(&sums, samples.count * width);
            *id = samples.count;
        }
        for (size_t value = 0; value < width; value++)
            sums.items[(*id - 1) * width + value] += profile_row_values(profile, i)[value];
    }
    double carried[PROFILE_MAX_VALUES] = {0};
    for (size_t i = 0; i < samples.count; i++)
        write_sample(encoder, samples.items[i], sums.items + i * width, carried);
}

/* Addresses are those in the file, so a mapping starts at zero, but for the kernel's. */
static void write_mappings(struct encoder *encoder)
{
    struct sink *message = &encoder->message;
    vector_for_each (mapping, &encoder->mappings) {
        wire_write_number(message, PPROF_ID, (uint64_t)(mapping - encoder->mappings.items) + 1);
        wire_write_number(message, PPROF_MAPPING_START,
                          mapping->lowest >> 63 ? mapping->lowest & ~0xfffULL : 0);
        wire_write_number(message, PPROF_MAPPING_LIMIT,
                          (mapping->highest | 0xfff) + ((mapping->highest | 0xfff) != UINT64_MAX));
        wire_write_number(message, PPROF_MAPPING_PATH, mapping->module.path);
        wire_write_number(message, PPROF_MAPPING_BUILD_ID, mapping->module.build_id);
        wire_write_number(message, PPROF_MAPPING_HAS_FUNCTIONS, true);
        wire_write_number(message, PPROF_MAPPING_HAS_FILES, mapping->has_lines);
        wire_write_number(message, PPROF_MAPPING_HAS_LINES, mapping->has_lines);
        wire_write_number(message, PPROF_MAPPING_HAS_INLINES, mapping->has_inlines);
        wire_write_message(encoder->sink, PPROF_MAPPING, message);
    }
}

static void write_type(struct encoder *encoder, enum pprof_field field, uint32_t name, uint32_t unit)
{
    wire_write_number(&encoder->message, PPROF_TYPE_NAME, name);
    wire_write_number(&encoder->message, PPROF_TYPE_UNIT, unit);
    wire_write_message(encoder->sink, field, &encoder->message);
}

static void write_types(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    for (size_t i = 0; i < profile->value_count; i++) {
        uint32_t name = add_string(encoder, profile->value_types[i].name);
        write_type(encoder, PPROF_SAMPLE_TYPE, name, add_string(encoder, profile->value_types[i].unit));
    }
    uint32_t default_name = add_string(encoder, profile->value_types[profile->default_value].name);
    wire_write_number(encoder->sink, PPROF_DEFAULT_SAMPLE_TYPE, default_name);

    /* Pyroscope and Parca name a series after its period type. */
    double frequency = strtod(profile_attribute(profile, ATTRIBUTE_FREQUENCY), NULL);
    if (text_equals(profile_attribute(profile, ATTRIBUTE_KIND), "cpu") && frequency >= 1) {
        uint32_t name = add_text(encoder, "cpu");
        write_type(encoder, PPROF_PERIOD_TYPE, name, add_text(encoder, "nanoseconds"));
        wire_write_number(encoder->sink, PPROF_PERIOD, (uint64_t)(SECOND / frequency));
    } else {
        write_type(encoder, PPROF_PERIOD_TYPE, default_name,
                   add_string(encoder, profile->value_types[profile->default_value].unit));
        wire_write_number(encoder->sink, PPROF_PERIOD, 1);
    }
}

static void write_comment(struct encoder *encoder, char *text)
{
    wire_write_number(encoder->sink, PPROF_COMMENT, add_text(encoder, text));
    free(text);
}

/* Caveats are for people who use other viewers. Smolder finds them again from the notes. */
static void write_caveats(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, profile);
    vector_for_each (caveat, &caveats)
        write_comment(encoder, string_format("Caveat: %s", caveat->summary));
    if (!caveats.count)
        return;
    vector_for_each (note, &profile->notes) {
        if (note->counter == QUALITY_NAMELESS)
            continue;
        const char *subject = profile_string(profile, note->subject);
        SCOPED_FREE char *without_tabs = text_printable(subject, strlen(subject));
        write_comment(encoder, string_format(PPROF_NOTE_PREFIX "%d\t%" PRIu64 "\t%s\t%s\t%s", note->counter,
                                             note->count, without_tabs, profile_string(profile, note->cause),
                                             profile_string(profile, note->remedy)));
    }
}

static void write_description(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    struct span extent = profile_extent(profile);
    wire_write_number(encoder->sink, PPROF_TIME, (uint64_t)extent.start);
    wire_write_number(encoder->sink, PPROF_DURATION, (uint64_t)(extent.end - extent.start));
    vector_for_each (attribute, &profile->attributes)
        write_comment(encoder,
                      string_format(PPROF_ATTRIBUTE_PREFIX "%s=%s", profile_string(profile, attribute->key),
                                    profile_string(profile, attribute->value)));
    const uint64_t *quality = profile->quality;
    if (quality[QUALITY_SAMPLES] || quality[QUALITY_LOST])
        write_comment(encoder, string_format(PPROF_QUALITY_PREFIX "%" PRIu64 " samples, %" PRIu64
                                                                  " lost, %" PRIu64 " throttled, %" PRIu64
                                                                  " truncated, %" PRIu64 " nameless",
                                             quality[QUALITY_SAMPLES], quality[QUALITY_LOST],
                                             quality[QUALITY_THROTTLED], quality[QUALITY_TRUNCATED],
                                             quality[QUALITY_NAMELESS]));
    if (profile->audit.sampled || profile->audit.missed)
        write_comment(encoder,
                      string_format(PPROF_AUDIT_PREFIX "%" PRIu64 " ns sampled, %" PRIu64 " ns missed",
                                    profile->audit.sampled, profile->audit.missed));
    write_caveats(encoder);
}

void pprof_encode(const struct profile *profile, struct sink *sink)
{
    struct encoder encoder = {
        .profile = profile,
        .sink = sink,
        .string_ids = memory_allocate(profile->strings.entries.count, sizeof(uint32_t)),
        .stacks = memory_allocate(profile->stacks.nodes.count, sizeof(struct located_stack)),
    };
    struct sink *buffers[] = {&encoder.message, &encoder.inner, &encoder.locations, &encoder.functions};
    for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
        sink_init_memory(buffers[i]);
    string_table_init(&encoder.strings);
    string_table_init(&encoder.function_ids);
    string_table_init(&encoder.location_ids);

    write_types(&encoder);
    write_samples(&encoder);
    write_mappings(&encoder);
    sink_write(sink, encoder.locations.bytes, encoder.locations.length);
    sink_write(sink, encoder.functions.bytes, encoder.functions.length);
    write_description(&encoder);
    vector_for_each (entry, &encoder.strings.entries)
        wire_write_bytes(sink, PPROF_STRING, entry->text, entry->length);

    for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
        sink_deinit(buffers[i]);
    string_table_deinit(&encoder.strings);
    string_table_deinit(&encoder.location_ids);
    id_map_deinit(&encoder.mapping_ids);
    string_table_deinit(&encoder.function_ids);
    id_map_deinit(&encoder.sample_ids);
    vector_deinit(&encoder.mappings);
    vector_deinit(&encoder.run);
    free(encoder.string_ids);
    free(encoder.stacks);
}

void pprof_compress(const void *message, size_t size, struct sink *sink)
{
    enum {
        CHUNK = 32 << 10,
        GZIP_WINDOW_BITS = 16 + MAX_WBITS,
        LEVEL = 3,
    };
    z_stream stream = {.next_in = message};
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        abort(); /* Out of memory. */
    for (int status = Z_OK; status != Z_STREAM_END;) {
        size_t left = size - stream.total_in;
        stream.avail_in = left < CHUNK ? left : CHUNK;
        stream.next_out = (Bytef *)sink_reserve(sink, CHUNK);
        stream.avail_out = CHUNK;
        status = deflate(&stream, left <= CHUNK ? Z_FINISH : Z_NO_FLUSH);
        sink->length += CHUNK - stream.avail_out;
    }
    deflateEnd(&stream);
}

void pprof_write(const struct profile *profile, struct sink *sink)
{
    SCOPED(sink_deinit) struct sink message;
    sink_init_memory(&message);
    pprof_encode(profile, &message);
    pprof_compress(message.bytes, message.length, sink);
}
