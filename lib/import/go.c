/*
 * The text of `go tool pprof -raw`. Samples list their locations, innermost first, which are defined later.
 *
 *     Samples:
 *     samples/count cpu/nanoseconds
 *               5   50000000: 1 2
 *     Locations
 *          1: 0x4b2627 M=1 main.add /src/main.go:4 s=0
 *                  main.spin /src/main.go:6 s=0
 */
#include <inttypes.h>

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/import/formats.h"

struct run {
    size_t first, count;
};

DEFINE_HASH_MAP(location_map, struct run)

struct sample {
    uint64_t line_number;
    struct run locations;
};

struct parser {
    struct importer *importer;
    enum {
        IN_PREAMBLE,
        IN_TYPES,
        IN_SAMPLES,
        IN_LOCATIONS,
        IN_MAPPINGS
    } section;
    VECTOR(struct sample) samples;
    VECTOR(double) values;
    VECTOR(uint64_t) location_ids;
    struct location_map locations; /* Runs of @functions, innermost first. */
    VECTOR(struct frame) functions;
    uint64_t last_location;
};

static void parser_deinit(struct parser *parser)
{
    vector_deinit(&parser->samples);
    vector_deinit(&parser->values);
    vector_deinit(&parser->location_ids);
    location_map_deinit(&parser->locations);
    vector_deinit(&parser->functions);
}

/* pprof draws the last value unless one is marked, but the scripts count a CPU profile's samples. */
static struct error *read_types(struct importer *importer, struct slice line)
{
    struct profile *profile = importer->profile;
    int marked = -1;
    for (int position = 0; line.length; position++) {
        struct slice word = slice_take_word(&line);
        if (slice_take_suffix(&word, "[dflt]") || (marked < 0 && slice_equals(word, "samples/count")))
            marked = position;
        const char *name = profile_string(profile, importer_intern(importer, slice_take_until(&word, '/')));
        if (profile_add_value_type(profile, name, profile_string(profile, importer_intern(importer, word))) !=
            position)
            return error_remedy(importer_error(importer, "the sample types repeat, or are too many"),
                                "Give each run of pprof -raw a file of its own.");
    }
    profile->default_value = marked < 0 ? profile->value_count - 1 : (size_t)marked;
    return NULL;
}

static bool read_sample(struct parser *parser, struct slice line)
{
    size_t value_count = parser->importer->profile->value_count;
    double values[PROFILE_MAX_VALUES];
    if (!slice_find_byte(line, ':'))
        return false;
    struct slice numbers = slice_take_until(&line, ':');
    if (slice_starts_with(line, "["))
        return true; /* A label. */
    for (size_t i = 0; i < value_count; i++)
        if (!slice_to_number(slice_take_word(&numbers), &values[i]))
            return false;
    struct sample sample = {parser->importer->reader.line_number, {parser->location_ids.count, 0}};
    for (uint64_t id; (line = slice_trim_start(line)).length; sample.locations.count++) {
        if (!slice_take_decimal(&line, &id))
            return false;
        vector_push(&parser->location_ids, id);
    }
    for (size_t i = 0; i < value_count; i++)
        vector_push(&parser->values, values[i]);
    vector_push(&parser->samples, sample);
    return true;
}

/* "NAME FILE:LINE s=START", where both the name and the file may hold spaces. */
static struct frame parse_function(struct importer *importer, struct slice text, struct slice address)
{
    char *start_line = slice_find(text, " s=");
    struct slice name = start_line ? slice_trim_end(slice_between(text.text, start_line)) : text, place = {0};
    char *path = slice_find(name, " /");
    if (path) {
        place = slice_between(path + 1, slice_end(name));
        name = slice_between(name.text, path);
    } else if (start_line) {
        place = slice_take_last_word(&name);
    }
    struct frame frame = {.name = importer_intern(importer, name.length ? name : address)};
    uint64_t line;
    if (place.length && !importer->options->collapsing) {
        struct slice file = slice_take_until(&place, ':');
        if (slice_take_decimal(&place, &line)) {
            frame.file = importer_intern(importer, file);
            frame.line = (uint32_t)line;
        }
    }
    return frame;
}

static bool read_location(struct parser *parser, struct slice line)
{
    struct slice rest = line, address = slice_of(FRAME_NAME_UNKNOWN);
    uint64_t id;
    if (slice_take_decimal(&rest, &id) && slice_take_prefix(&rest, ":")) {
        address = slice_take_word(&rest);
        if (slice_starts_with(rest, "M="))
            slice_take_word(&rest);
        slice_take_prefix(&rest, "[F] ");
        *location_map_put(&parser->locations, id) = (struct run){parser->functions.count, 0};
        parser->last_location = id;
        line = rest;
    } else if (!parser->functions.count || !slice_find(line, " s=")) {
        return false;
    } else if (!parser->importer->options->collapsing) {
        parser->functions.items[parser->functions.count - 1].flags |= FRAME_INLINED;
    }
    vector_push(&parser->functions, parse_function(parser->importer, line, address));
    location_map_get(&parser->locations, parser->last_location)->count++;
    return true;
}

static bool is_expected(struct parser *parser, struct slice line)
{
    struct slice rest = line, word = slice_take_word(&rest);
    switch (parser->section) {
    case IN_SAMPLES:
        return read_sample(parser, line);
    case IN_LOCATIONS:
        return read_location(parser, line);
    default:
        return slice_ends_with(word, ":");
    }
}

static struct error *add_sample(struct parser *parser, size_t index)
{
    struct importer *importer = parser->importer;
    const struct sample *sample = &parser->samples.items[index];
    for (size_t i = 0; i < sample->locations.count && !importer->reader.failure; i++) {
        uint64_t id = parser->location_ids.items[sample->locations.first + i];
        const struct run *run = location_map_get(&parser->locations, id);
        if (!run)
            return error_remedy(
                error_create("%s:%" PRIu64 ": location %" PRIu64 " is never defined", importer->reader.name,
                             sample->line_number, id),
                "The file is cut short. Run pprof -raw again, or give the pprof file itself.");
        for (size_t function = run->first; function < run->first + run->count; function++)
            importer_push(importer, profile_add_frame(importer->profile, &parser->functions.items[function]));
    }
    importer_add_row(importer, importer_take_stack(importer, STACK_EMPTY), 0,
                     parser->values.items + index * importer->profile->value_count);
    return NULL;
}

static bool is_samples_title(struct slice line)
{
    return slice_equals(slice_trim_start(line), "Samples:");
}

static struct error *read_go(struct importer *importer)
{
    SCOPED(parser_deinit) struct parser parser = {.importer = importer};
    for (struct slice line; importer_next_text(importer, &line);) {
        if (parser.section == IN_TYPES) {
            TRY(read_types(importer, line));
            parser.section = IN_SAMPLES;
        } else if (is_samples_title(line)) {
            if (parser.section != IN_PREAMBLE)
                return error_remedy(importer_error(importer, "a second profile starts here"),
                                    "Give each run of pprof -raw a file of its own.");
            parser.section = IN_TYPES;
        } else if (parser.section == IN_SAMPLES && slice_equals(line, "Locations")) {
            parser.section = IN_LOCATIONS;
        } else if (parser.section == IN_LOCATIONS && slice_equals(line, "Mappings")) {
            parser.section = IN_MAPPINGS;
        } else if (!is_expected(&parser, line)) {
            importer_skip(importer, "it is not a sample or a location");
        }
    }
    for (size_t i = 0; i < parser.samples.count; i++)
        TRY(add_sample(&parser, i));
    return NULL;
}

static bool is_types(struct slice line)
{
    return slice_find_byte(slice_take_word(&line), '/');
}

static bool detect(const struct import_head *head)
{
    return import_head_has_pair(head, is_samples_title, is_types);
}

const struct import_format go_format = {.name = "go", .detect = detect, .read = read_go};
