#include "tests/unit/random_profile.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "tests/unit/check.h"

struct generator {
    struct profile *profile;
    unsigned seed;
    enum profile_features features;
};

static unsigned below(struct generator *generator, unsigned limit)
{
    return (unsigned)rand_r(&generator->seed) % limit;
}

static string_id random_name(struct generator *generator)
{
    static const char *const stems[] = {
        "main", "a b", "std::map<int, char>::at(int)", "<&\"'>", "größe", "%s%n", "x;y\n", "\xff\xc3"};
    unsigned choices = ARRAY_LENGTH(stems) - (generator->features & WITH_HISTORY  ? 0
                                              : generator->features & WITH_PLACES ? 1
                                                                                  : 2);
    const char *stem = stems[below(generator, choices)];
    SCOPED_FREE char *name = string_format("%s%c", stem, 'a' + below(generator, 12));
    return profile_intern(generator->profile, name);
}

static frame_id random_frame(struct generator *generator, const struct frame *caller)
{
    struct frame frame = {.name = random_name(generator)};
    frame.kind = below(generator, FRAME_JIT + 1);
    if (!(generator->features & WITH_PLACES))
        return profile_add_frame(generator->profile, &frame);
    frame.kind = below(generator, FRAME_MARKER + 1);
    frame.flags = below(generator, 4) ? 0 : FRAME_NAMELESS;
    frame.file = below(generator, 2) ? random_name(generator) : 0;
    frame.line = below(generator, 3) * 70000;
    frame.module = profile_add_module(generator->profile, below(generator, 2) ? "/bin/a" : "/lib/b.so",
                                      below(generator, 2) ? "00ff" : NULL);
    frame.address = below(generator, 5) * 0x1234 + (frame.kind == FRAME_KERNEL ? 0xffffffff81000000 : 0);
    if (caller->name && below(generator, 4) == 0) {
        frame.flags |= FRAME_INLINED;
        frame.kind = caller->kind;
        frame.module = caller->module;
        frame.address = caller->address;
    }
    return profile_add_frame(generator->profile, &frame);
}

static double random_value(struct generator *generator)
{
    unsigned shape = below(generator, 8);
    double whole = 1 + below(generator, 100);
    if (shape == 0)
        return whole * 0x1p33;
    return shape == 1 && (generator->features & WITH_FRACTIONS) ? whole / 8 : whole;
}

static void add_random_row(struct generator *generator, bool proportional)
{
    struct profile *profile = generator->profile;
    bool history = generator->features & WITH_HISTORY;
    struct row row = {.stack = below(generator, profile->stacks.nodes.count)};
    for (unsigned depth = below(generator, 6) + (!row.stack && !history); depth; depth--) {
        struct frame caller = *profile_leaf(profile, row.stack);
        row.stack = stack_trie_push(&profile->stacks, row.stack, random_frame(generator, &caller));
    }
    static const char *const keys[] = {"comm", "state", "my key"};
    struct label labels[ARRAY_LENGTH(keys)] = {{0}};
    for (size_t i = 0; i < ARRAY_LENGTH(keys) && (generator->features & WITH_LABELS); i++)
        if (below(generator, 3) == 0)
            labels[i] = (struct label){profile_intern(profile, keys[i]), random_name(generator)};
    row.labels = profile_add_labels(profile, labels, ARRAY_LENGTH(labels));
    row.time = history ? below(generator, 3) * INT64_C(1798168320) * SECOND : 0;
    double values[PROFILE_MAX_VALUES];
    for (size_t i = 0; i < profile->value_count; i++)
        values[i] = i && proportional ? values[0] * 101 : random_value(generator);
    profile_add_row(profile, row, values);
}

void random_profile(struct profile *profile, unsigned seed, enum profile_features features)
{
    struct generator generator = {profile, seed, features};
    profile_init(profile);
    profile_add_value_type(profile, "samples", "count");
    if (features & WITH_VALUES) {
        for (unsigned left = below(&generator, PROFILE_MAX_VALUES); left; left--)
            profile_add_value_type(profile, profile_string(profile, random_name(&generator)), "bytes");
        profile->default_value = below(&generator, profile->value_count);
        profile_set_attribute(profile, ATTRIBUTE_TARGET, "a=b c");
        for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
            profile->quality[counter] = (uint64_t)(1 + below(&generator, 100)) << below(&generator, 50);
        profile->audit = (struct cpu_audit){seed % 3 * (uint64_t)INT64_MAX / 1024, seed % 5 * SECOND};
        profile_add_span(profile, (struct span){100 * SECOND + 1, 110 * SECOND + seed});
    }
    if (features & WITH_HISTORY) {
        profile_add_span(profile, (struct span){105 * SECOND, 106 * SECOND});
        profile_add_span(profile, (struct span){500 * SECOND, 600 * SECOND});
        profile_add_note(profile, QUALITY_NAMELESS, "a.so", "it is stripped", "Install\nsymbols.", seed);
    }
    for (unsigned left = 1 + below(&generator, 80); left; left--)
        add_random_row(&generator, seed % 2);
}

static void describe_header(const struct profile *profile, struct sink *sink)
{
    for (size_t i = 0; i < profile->value_count; i++)
        sink_printf(sink, "value %s/%s%s\n", profile_string(profile, profile->value_types[i].name),
                    profile_string(profile, profile->value_types[i].unit),
                    i == profile->default_value ? "*" : "");
    vector_for_each (span, &profile->spans)
        sink_printf(sink, "span %" PRId64 " %" PRId64 "\n", span->start, span->end);
    vector_for_each (attribute, &profile->attributes)
        sink_printf(sink, "%s=%s\n", profile_string(profile, attribute->key),
                    profile_string(profile, attribute->value));
    for (size_t counter = 0; counter < QUALITY_COUNTERS; counter++)
        sink_printf(sink, "counter %" PRIu64 "\n", profile->quality[counter]);
    sink_printf(sink, "audit %" PRIu64 " %" PRIu64 "\n", profile->audit.sampled, profile->audit.missed);
    vector_for_each (note, &profile->notes)
        sink_printf(sink, "note %d %s %s %s %" PRIu64 "\n", note->counter,
                    profile_string(profile, note->subject), profile_string(profile, note->cause),
                    profile_string(profile, note->remedy), note->count);
}

static char *describe_row(const struct profile *profile, size_t index, enum profile_features features)
{
    struct sink sink;
    sink_init_memory(&sink);
    struct row row = profile->rows.items[index];
    for (stack_id stack = row.stack; stack; stack = profile_caller(profile, stack)) {
        const struct frame *frame = profile_leaf(profile, stack);
        const struct profile_module *module = &profile->modules.items[frame->module];
        sink_printf(&sink, "%s/%u", profile_string(profile, frame->name), frame->kind);
        if (features & WITH_PLACES)
            sink_printf(&sink, "/%u %s:%u %s %s %" PRIx64, frame->flags, profile_string(profile, frame->file),
                        frame->line, profile_string(profile, module->path),
                        profile_string(profile, module->build_id), frame->address);
        sink_string(&sink, " < ");
    }
    static const char *const keys[] = {"comm", "state", "my key"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        string_id key = string_table_find(&profile->strings, keys[i]);
        sink_printf(&sink, "{%s}", profile_string(profile, profile_label_value(profile, row.labels, key)));
    }
    sink_printf(&sink, " @%" PRId64, row.time);
    for (size_t i = 0; i < profile->value_count; i++)
        sink_printf(&sink, " %a", profile_row_values(profile, index)[i]);
    return sink_take(&sink, NULL);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *describe_profile(const struct profile *profile, enum profile_features features)
{
    struct sink sink;
    sink_init_memory(&sink);
    if (features & WITH_VALUES)
        describe_header(profile, &sink);
    SCOPED_VECTOR(char *) lines = {0};
    for (size_t row = 0; row < profile->rows.count; row++)
        vector_push(&lines, describe_row(profile, row, features));
    vector_sort(&lines, compare_lines);
    vector_for_each (line, &lines) {
        sink_printf(&sink, "%s\n", *line);
        free(*line);
    }
    return sink_take(&sink, NULL);
}

void assert_same_profile(const struct profile *left, const struct profile *right,
                         enum profile_features features)
{
    SCOPED_FREE char *left_text = describe_profile(left, features);
    SCOPED_FREE char *right_text = describe_profile(right, features);
    assert_string_equal(left_text, right_text);
}
