#include "lib/base/scope.h"
#include "lib/profile/merge.h"
#include "tests/unit/check.h"

#define NEW_PROFILE(name)                       \
    SCOPED(profile_deinit) struct profile name; \
    profile_init(&name)

/* Each letter of @letters is a frame, root first. */
static stack_id stack_of(struct profile *profile, const char *letters)
{
    stack_id stack = STACK_EMPTY;
    for (; *letters; letters++)
        stack = stack_trie_push(&profile->stacks, stack,
                                profile_add_named_frame(profile, FRAME_USER, (char[]){*letters, '\0'}));
    return stack;
}

static struct label label_of(struct profile *profile, const char *key, const char *value)
{
    return (struct label){profile_intern(profile, key), profile_intern(profile, value)};
}

static void add(struct profile *profile, const char *letters, int64_t time, const double *values)
{
    profile_add_row(profile, (struct row){.stack = stack_of(profile, letters), .time = time}, values);
}

TEST(strings_are_told_apart_by_every_byte)
{
    NEW_PROFILE(profile);
    assert_int_equal(profile_intern(&profile, ""), 0);
    string_id plain = profile_intern(&profile, "a");
    assert_int_not_equal(string_table_intern(&profile.strings, "a\0b", 3), plain);
    assert_int_equal(string_table_find(&profile.strings, "a"), plain);
    assert_int_equal(string_table_find(&profile.strings, "b"), 0);
}

TEST(stacks_share_callers_and_totals_flow_to_the_root)
{
    NEW_PROFILE(profile);
    profile_add_value_type(&profile, "samples", "count");
    add(&profile, "abc", 0, (double[]){1});
    add(&profile, "abb", 0, (double[]){0.5});
    add(&profile, "abc", 0, (double[]){5e9});
    add(&profile, "b", 0, (double[]){2});
    assert_int_equal(profile.stacks.nodes.count, 6);
    assert_int_equal(profile.rows.count, 3);
    SCOPED_FREE double *values = profile_self_values(&profile, 0);
    assert_true(values[stack_of(&profile, "ab")] == 0);
    stack_trie_accumulate(&profile.stacks, values);
    assert_true(values[stack_of(&profile, "ab")] == 5e9 + 1.5);
    assert_true(values[STACK_EMPTY] == profile_total(&profile, 0));
}

TEST(memory_follows_distinct_stacks)
{
    NEW_PROFILE(profile);
    profile_add_value_type(&profile, "samples", "count");
    add(&profile, "abc", 0, (double[]){1});
    size_t memory = profile_memory(&profile);
    for (int i = 0; i < 10000; i++)
        add(&profile, "abc", 0, (double[]){1});
    assert_int_equal(profile_memory(&profile), memory);
}

TEST(label_sets_ignore_order_and_empty_values)
{
    NEW_PROFILE(profile);
    struct label comm = label_of(&profile, "comm", "xz"), cpu = label_of(&profile, "cpu", "1");
    struct label messy[] = {cpu, label_of(&profile, "comm", "sh"), label_of(&profile, "pod", ""), comm};
    labels_id labels = profile_add_labels(&profile, (struct label[]){comm, cpu}, 2);
    assert_int_equal(profile_add_labels(&profile, messy, ARRAY_LENGTH(messy)), labels);
    assert_int_equal(profile_label_value(&profile, labels, comm.key), comm.value);
    assert_int_equal(profile_label_value(&profile, labels, messy[2].key), 0);
}

TEST(merging_matches_values_by_type_and_stacks_by_content)
{
    NEW_PROFILE(to);
    NEW_PROFILE(from);
    profile_add_value_type(&to, "samples", "count");
    add(&to, "ab", 0, (double[]){1});
    add(&to, "c", 0, (double[]){2});
    profile_add_value_type(&from, "cpu", "nanoseconds");
    profile_add_value_type(&from, "samples", "count");
    add(&from, "c", 10, (double[]){30, 3});
    add(&from, "c", 20, (double[]){40, 4});

    profile_merge(&to, &from, false);
    assert_int_equal(to.values.count, 4);
    assert_memory_equal(to.values.items, ((double[]){1, 0, 9, 70}), 4 * sizeof(double));
    profile_merge(&to, &from, true);
    assert_int_equal(to.rows.count, 4);
}

TEST(merging_carries_modules_labels_and_very_deep_stacks)
{
    NEW_PROFILE(to);
    NEW_PROFILE(from);
    stack_of(&to, "ids that differ");
    profile_add_value_type(&from, "samples", "count");
    struct frame frame = {.address = 0x40, .module = profile_add_module(&from, "/bin/xz", "abcd")};
    struct label comm = label_of(&from, "comm", "xz");
    struct row row = {.labels = profile_add_labels(&from, &comm, 1)};
    for (int depth = 0; depth < 200000; depth++)
        row.stack = stack_trie_push(&from.stacks, row.stack, profile_add_frame(&from, &frame));
    profile_add_row(&from, row, (double[]){1});

    profile_merge(&to, &from, false);
    row = to.rows.items[0];
    comm = label_of(&to, "comm", "xz");
    assert_int_equal(profile_label_value(&to, row.labels, comm.key), comm.value);
    assert_int_equal(profile_leaf(&to, row.stack)->module, profile_add_module(&to, "/bin/xz", "abcd"));
    int depth = 0;
    for (stack_id stack = row.stack; stack != STACK_EMPTY; stack = profile_caller(&to, stack))
        depth++;
    assert_int_equal(depth, 200000);
}

TEST(merging_adds_quality_and_keeps_spans_in_order)
{
    NEW_PROFILE(to);
    NEW_PROFILE(from);
    profile_add_span(&to, (struct span){20, 30});
    profile_set_attribute(&to, ATTRIBUTE_HOST, "first");
    profile_add_span(&from, (struct span){10, 20});
    profile_set_attribute(&from, ATTRIBUTE_HOST, "second");
    from.quality[QUALITY_LOST] = 3;
    profile_add_note(&from, QUALITY_LOST, NULL, "a full ring", "Lower the rate.", 3);

    profile_merge(&to, &from, false);
    profile_merge(&to, &from, false);
    assert_int_equal(to.spans.count, 2);
    assert_int_equal(profile_extent(&to).start, 10);
    assert_int_equal(profile_extent(&to).end, 30);
    assert_string_equal(profile_attribute(&to, ATTRIBUTE_HOST), "first");
    assert_int_equal(to.quality[QUALITY_LOST], 6);
    assert_int_equal(to.notes.count, 1);
    assert_int_equal(to.notes.items[0].count, 6);
}

TEST(notes_are_bounded_and_the_largest_survive)
{
    NEW_PROFILE(profile);
    for (uint64_t count = 1; count <= 2000; count++) {
        SCOPED_FREE char *module = string_format("lib%d.so", (int)count);
        profile_add_note(&profile, QUALITY_NAMELESS, module, "stripped", NULL, count);
    }
    assert_in_range(profile.notes.count, 100, 1000);
    vector_for_each (note, &profile.notes)
        assert_true(note->count > 2000 - profile.notes.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_told_apart_by_every_byte),
        cmocka_unit_test(stacks_share_callers_and_totals_flow_to_the_root),
        cmocka_unit_test(memory_follows_distinct_stacks),
        cmocka_unit_test(label_sets_ignore_order_and_empty_values),
        cmocka_unit_test(merging_matches_values_by_type_and_stacks_by_content),
        cmocka_unit_test(merging_carries_modules_labels_and_very_deep_stacks),
        cmocka_unit_test(merging_adds_quality_and_keeps_spans_in_order),
        cmocka_unit_test(notes_are_bounded_and_the_largest_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
