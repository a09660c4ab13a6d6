#include "tests/unit/output_fixture.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "tests/unit/check.h"

void fixture_profile_init(struct profile *profile)
{
    profile_init(profile);
    profile_add_value_type(profile, "samples", "count");
    profile_add_value_type(profile, "cpu", "nanoseconds");
}

static frame_id parse_frame(struct profile *profile, char *text)
{
    char *name = strsep(&text, "@");
    struct frame frame = {.module = profile_add_module(profile, text, NULL)};
    frame.kind = text_ends_with(name, "_[k]") ? FRAME_KERNEL : FRAME_USER;
    frame.flags = text_ends_with(name, "_[i]") ? FRAME_INLINED : 0;
    if (frame.kind != FRAME_USER || frame.flags)
        name[strlen(name) - strlen("_[k]")] = '\0';
    frame.name = profile_intern(profile, name);
    return profile_add_frame(profile, &frame);
}

void fixture_add(struct profile *profile, const char *labels, const char *stack, double samples)
{
    struct row row = {0};
    SCOPED_FREE char *frames = string_copy(stack);
    for (char *rest = frames; rest && *rest;)
        row.stack = stack_trie_push(&profile->stacks, row.stack, parse_frame(profile, strsep(&rest, ";")));
    struct label items[PROFILE_MAX_LABELS];
    size_t count = 0;
    SCOPED_FREE char *pairs = string_copy(labels);
    for (char *rest = pairs; rest && *rest; count++) {
        items[count].key = profile_intern(profile, strsep(&rest, "="));
        items[count].value = profile_intern(profile, strsep(&rest, ","));
    }
    row.labels = profile_add_labels(profile, items, count);
    profile_add_row(profile, row, (double[]){samples, samples * 1000});
}

char *fixture_export(const struct profile *profile, const char *format, const char *options)
{
    SCOPED(view_deinit) struct view view = {0};
    struct drawing drawing = {0};
    const struct option_group groups[] = {
        {.specs = view_option_specs, .settings = &view},
        {.specs = drawing_option_specs, .settings = &drawing},
        {0},
    };
    SCOPED_FREE char *copy = string_copy(options);
    for (char *rest = copy; rest && *rest;) {
        char *value = strsep(&rest, "&");
        char *name = strsep(&value, "=");
        assert_succeeds(options_set(groups, name, value));
    }
    const struct export_format *found;
    assert_succeeds(export_format_find(format, &found));
    struct sink sink;
    sink_init_memory(&sink);
    assert_succeeds(export_write(found, profile, &view, &drawing, &sink));
    return sink_take(&sink, NULL);
}
