#include "lib/profile/merge.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/growth.h"
#include "lib/profile/quality_parts.h"
#include "lib/profile/timing.h"

void profile_copier_init(struct profile_copier *copier, struct profile *to, const struct profile *from)
{
    *copier = (struct profile_copier){
        .to = to,
        .from = from,
        .strings = memory_allocate(from->strings.entries.count, sizeof(uint32_t)),
        .frames = memory_allocate(from->frames.count, sizeof(uint32_t)),
        .stacks = memory_allocate(from->stacks.nodes.count, sizeof(uint32_t)),
        .labels = memory_allocate(from->label_sets.entries.count, sizeof(uint32_t)),
    };
}

void profile_copier_deinit(struct profile_copier *copier)
{
    free(copier->strings);
    free(copier->frames);
    free(copier->stacks);
    free(copier->labels);
    vector_deinit(&copier->path);
}

string_id profile_copy_string(struct profile_copier *copier, string_id string)
{
    if (string && !copier->strings[string]) {
        const struct string_entry *entry = &copier->from->strings.entries.items[string];
        copier->strings[string] = string_table_intern(&copier->to->strings, entry->text, entry->length);
    }
    return copier->strings[string];
}

module_id profile_copy_module(struct profile_copier *copier, module_id module)
{
    const struct profile *from = copier->from;
    return profile_add_module(copier->to, profile_string(from, from->modules.items[module].path),
                              profile_string(from, from->modules.items[module].build_id));
}

frame_id profile_copy_frame(struct profile_copier *copier, frame_id frame)
{
    if (frame && !copier->frames[frame]) {
        struct frame copy = copier->from->frames.items[frame];
        copy.name = profile_copy_string(copier, copy.name);
        copy.file = profile_copy_string(copier, copy.file);
        copy.module = profile_copy_module(copier, copy.module);
        copier->frames[frame] = profile_add_frame(copier->to, &copy);
    }
    return copier->frames[frame];
}

stack_id profile_copy_stack(struct profile_copier *copier, stack_id stack)
{
    const struct stack_node *nodes = copier->from->stacks.nodes.items;
    for (; stack != STACK_EMPTY && !copier->stacks[stack]; stack = nodes[stack].parent)
        vector_push(&copier->path, stack);
    stack_id copy = copier->stacks[stack];
    while (copier->path.count) {
        stack = copier->path.items[--copier->path.count];
        copy = stack_trie_push(&copier->to->stacks, copy, profile_copy_frame(copier, nodes[stack].frame));
        copier->stacks[stack] = copy;
    }
    return copy;
}

labels_id profile_copy_labels(struct profile_copier *copier, labels_id labels)
{
    if (labels && !copier->labels[labels]) {
        struct label copies[PROFILE_MAX_LABELS];
        size_t count;
        const struct label *items = profile_labels(copier->from, labels, &count);
        for (size_t i = 0; i < count; i++)
            copies[i] = (struct label){profile_copy_string(copier, items[i].key),
                                       profile_copy_string(copier, items[i].value)};
        copier->labels[labels] = count ? profile_add_labels(copier->to, copies, count) : 0;
    }
    return copier->labels[labels];
}

bool profile_merge_value_types(struct profile *to, const struct profile *from, int *positions)
{
    if (!to->value_count)
        to->default_value = from->default_value;
    bool all_fit = true;
    for (size_t value = 0; value < from->value_count; value++) {
        positions[value] = profile_add_value_type(to, profile_string(from, from->value_types[value].name),
                                                  profile_string(from, from->value_types[value].unit));
        all_fit &= positions[value] >= 0;
    }
    return all_fit;
}

/* A count of samples would make whatever ran at the higher rate look larger. */
static void weigh_by_time(struct profile *profile)
{
    profile_set_attribute(profile, ATTRIBUTE_FREQUENCY, FREQUENCY_MIXED);
    for (size_t value = 0; value < profile->value_count; value++)
        if (text_equals(profile_string(profile, profile->value_types[value].name), "cpu")) {
            profile->default_value = value;
            profile_add_note(profile, QUALITY_SAMPLES, NULL,
                             "its parts were sampled at different rates, so the default value is CPU time",
                             "With --value samples, the faster parts count for too much.", 0);
        }
}

void profile_merge_attribute(struct profile *to, const char *key, const char *value)
{
    if (profile_merge_growth(to, key, value))
        return;
    const char *known = profile_attribute(to, key);
    if (!*known)
        profile_set_attribute(to, key, value);
    else if (!*value || text_equals(known, value))
        return;
    else if (text_equals(key, ATTRIBUTE_TARGET))
        profile_set_attribute(to, key, "several targets");
    else if (text_equals(key, ATTRIBUTE_FREQUENCY))
        weigh_by_time(to);
}

static void merge_note(struct profile *to, const struct profile *strings, const struct quality_note *note)
{
    profile_add_note(to, note->counter, profile_string(strings, note->subject),
                     profile_string(strings, note->cause), profile_string(strings, note->remedy),
                     note->count);
}

void profile_merge_notes(struct profile *to, const struct profile *from)
{
    vector_for_each (note, &from->notes)
        merge_note(to, from, note);
}

static bool has_cause(const struct profile *profile, const char *cause)
{
    vector_for_each (note, &profile->notes)
        if (text_equals(profile_string(profile, note->cause), cause))
            return true;
    return false;
}

void profile_merge_own_remarks(struct profile *to, const struct profile *from, const struct profile *others)
{
    vector_for_each (note, &from->notes)
        if (note->counter == QUALITY_SAMPLES && !note->subject &&
            !has_cause(others, profile_string(from, note->cause)))
            merge_note(to, from, note);
}

void profile_merge_description(struct profile *to, struct profile_description from)
{
    profile_add_quality(to, &from.whole, from.parts, from.part_count);
    for (size_t i = 0; i < from.span_count; i++)
        profile_add_span(to, from.spans[i]);
    for (size_t i = 0; i < from.attribute_count; i++)
        profile_merge_attribute(to, profile_string(from.strings, from.attributes[i].key),
                                profile_string(from.strings, from.attributes[i].value));
    for (size_t i = 0; i < from.note_count; i++)
        merge_note(to, from.strings, &from.notes[i]);
}

void profile_merge_header(struct profile *to, const struct profile *from)
{
    profile_merge_value_types(to, from, (int[PROFILE_MAX_VALUES]){0});
    profile_merge_description(to, PROFILE_DESCRIPTION(from, from, quality_of_profile(from)));
}

static void merge_cut_header(struct profile *to, const struct profile_cut *cut)
{
    SCOPED(profile_deinit) struct profile header;
    profile_init(&header);
    profile_merge_header(&header, cut->from);
    profile_cut_header(cut, &header);
    profile_merge_header(to, &header);
}

void profile_merge_within(struct profile *to, const struct profile *from, bool keep_times, struct span range)
{
    /* Having no filter is a selection too, which is why the attribute alone cannot tell. */
    const char *filter = profile_attribute(to, ATTRIBUTE_FILTER);
    if ((*filter || to->rows.count) && !text_equals(filter, profile_attribute(from, ATTRIBUTE_FILTER)))
        profile_set_attribute(to, ATTRIBUTE_FILTER, "several selections");
    SCOPED(profile_cut_deinit) struct profile_cut cut;
    profile_cut_init(&cut, from, range);
    if (cut.is_empty)
        merge_cut_header(to, &cut);
    else
        profile_merge_header(to, from);
    size_t value_count = from->value_count;
    int positions[PROFILE_MAX_VALUES] = {0};
    profile_merge_value_types(to, from, positions);

    SCOPED(profile_copier_deinit) struct profile_copier copier;
    profile_copier_init(&copier, to, from);
    double values[PROFILE_MAX_VALUES] = {0};
    SCOPED_FREE uint32_t *rows = memory_allocate(from->rows.count, sizeof(*rows));
    for (size_t i = 0; i < from->rows.count; i++) {
        const struct row *row = &from->rows.items[i];
        rows[i] = ROW_DROPPED;
        if (cut.is_empty && cut.is_empty[i])
            continue;
        for (size_t value = 0; value < value_count; value++)
            if (positions[value] >= 0)
                values[positions[value]] = cut.values[i * value_count + value];
        struct row copy = {profile_copy_stack(&copier, row->stack), profile_copy_labels(&copier, row->labels),
                           keep_times ? profile_cut_row_time(&cut, row->time) : 0};
        rows[i] = (uint32_t)profile_add_row(to, copy, values);
    }
    if (to->times.is_kept)
        profile_cut_times(&cut, rows, positions, to);
}

void profile_merge(struct profile *to, const struct profile *from, bool keep_times)
{
    profile_merge_within(to, from, keep_times, (struct span){0});
}
