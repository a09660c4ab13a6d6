/* The .smol format under damage and forgery, and condensing. */
#include <errno.h>
#include <xxhash.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/quality.h"
#include "lib/store/condense.h"
#include "lib/store/smol.h"
#include "lib/store/writer.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"
#include "tests/unit/random_profile.h"

enum {
    WINDOWS = 4,
    ALL_SAMPLES = 11 * WINDOWS
};

/* Window N covers 10N to 10N+10 s, with one sample in main;shared and ten in main;ownN. */
static void write_segment(struct sink *file)
{
    sink_init_memory(file);
    SCOPED(smol_writer_deinit) struct smol_writer writer;
    smol_writer_init(&writer);
    writer.for_history = true;
    for (int i = 1; i <= WINDOWS; i++) {
        SCOPED(profile_deinit) struct profile window;
        fixture_profile_init(&window);
        SCOPED_FREE char *own = string_format("main;own%d", i);
        fixture_add(&window, "comm=a,cpu=1", "main;shared", 1);
        fixture_add(&window, "comm=b,cpu=2", own, 10);
        profile_add_span(&window, (struct span){SECOND * 10 * i, SECOND * 10 * (i + 1)});
        vector_for_each (row, &window.rows)
            row->time = window.spans.items[0].start;
        smol_writer_add(&writer, &window, file);
    }
    writer.rows = SIZE_MAX; /* Or a sum would not be worth writing. */
    smol_writer_add_sum(&writer, file);
    smol_write_end(writer.size, writer.extent, 0, file);
}

static struct error *read_bytes(const struct sink *file, struct smol_selection selection,
                                struct profile *profile)
{
    profile_init(profile);
    return smol_read(file->bytes, file->length, "f", &selection, profile);
}

static void assert_folded(const struct profile *profile, const char *expected)
{
    SCOPED_FREE char *folded = fixture_export(profile, "folded", "");
    assert_string_equal(folded, expected);
}

static bool notes_damage(const struct profile *profile)
{
    return profile->notes.count && quality_note_is_damage(profile, &profile->notes.items[0]);
}

TEST(a_range_takes_whole_windows)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    SCOPED(profile_deinit) struct profile profile;
    assert_succeeds(
        read_bytes(&file, (struct smol_selection){.range = {29 * SECOND, 40 * SECOND}}, &profile));
    assert_folded(&profile, "a;main;shared 2\nb;main;own2 10\nb;main;own3 10\n");
    assert_int_equal(profile.rows.count, 3);
    assert_int_equal(profile.spans.count, 2);
    assert_int_equal(profile.notes.count, 0);
}

TEST(totals_come_by_window_and_label)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    SCOPED(profile_deinit) struct profile profile;
    struct view view = {0};
    struct smol_selection selection = {.keep_times = true, .totals_only = true, .labels_for = &view};
    assert_succeeds(read_bytes(&file, selection, &profile));
    assert_int_equal(profile.rows.count, 2 * WINDOWS);
    assert_int_equal(profile.stacks.nodes.count, 1);
    assert_true(profile_total(&profile, 0) == ALL_SAMPLES);
    assert_true(string_table_find(&profile.strings, "comm") && !string_table_find(&profile.strings, "own1"));
    size_t labels;
    profile_labels(&profile, profile.rows.items[0].labels, &labels);
    assert_int_equal(labels, 1);
}

/* On a host that runs scripts or builds, nearly every process has a parent of its own. */
TEST(a_sum_does_not_keep_processes_apart)
{
    SCOPED(profile_deinit) struct profile window;
    fixture_profile_init(&window);
    for (int pid = 100; pid < 200; pid++) {
        SCOPED_FREE char *labels = string_format("comm=cc,pid=%d,ancestors=%d", pid, pid - 1);
        fixture_add(&window, labels, "main;parse", 1);
    }
    SCOPED(sink_deinit) struct sink file;
    sink_init_memory(&file);
    SCOPED(smol_writer_deinit) struct smol_writer writer;
    smol_writer_init(&writer);
    writer.for_history = true;
    smol_writer_add(&writer, &window, &file);
    assert_int_equal(writer.tables.rows.count, 1);
}

TEST(the_memory_limit_holds)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    SCOPED(profile_deinit) struct profile profile;
    struct error *error = read_bytes(&file, (struct smol_selection){.memory_limit = 100}, &profile);
    assert_true(error && error->code == ENOMEM);
    error_destroy(error);
}

TEST(a_later_version_is_refused)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    file.bytes[8] = SMOL_VERSION + 1;
    memcpy(file.bytes + 12, &(uint32_t){(uint32_t)XXH64(file.bytes, 12, 0)}, 4);
    SCOPED(profile_deinit) struct profile profile;
    assert_fails_with(read_bytes(&file, (struct smol_selection){0}, &profile), "version 2");
}

/* Nothing may be misnamed: a line is either true, or says that it is damaged. */
static void assert_truthful(const struct profile *profile)
{
    SCOPED_FREE char *folded = fixture_export(profile, "folded", "");
    for (char *rest = folded, *line; (line = strsep(&rest, "\n")) && *line;)
        if (!strstr(line, FRAME_NAME_DAMAGED) && !text_starts_with(line, "a;main;shared "))
            assert_true(text_starts_with(line, "b;main;own") && text_ends_with(line, " 10"));
}

TEST(any_damaged_byte_is_reported_and_costs_at_most_one_window)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    for (size_t at = 0; at < file.length; at++) {
        file.bytes[at] ^= 0x10;
        SCOPED(profile_deinit) struct profile profile;
        assert_succeeds(read_bytes(&file, (struct smol_selection){0}, &profile));
        file.bytes[at] ^= 0x10;
        assert_true(notes_damage(&profile));
        assert_true(profile_total(&profile, 0) == 11.0 * profile.spans.count);
        assert_truthful(&profile);
        SCOPED_FREE char *named = fixture_export(&profile, "folded", "focus=own");
        size_t windows = 0;
        for (const char *line = named; (line = strstr(line, "b;main;own")); line++)
            windows++;
        assert_in_range(windows, WINDOWS - 1, WINDOWS);
    }
}

TEST(any_cut_is_reported_and_keeps_the_windows_before_it)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    size_t windows = WINDOWS;
    for (bool first = true; file.length-- > 0; first = false) {
        SCOPED(profile_deinit) struct profile profile;
        struct error *error = read_bytes(&file, (struct smol_selection){0}, &profile);
        assert_in_range(profile.spans.count, windows - (windows && !first), windows);
        windows = profile.spans.count;
        assert_true(windows ? !error && notes_damage(&profile) : error != NULL);
        if (!error)
            assert_truthful(&profile);
        error_destroy(error);
    }
    assert_int_equal(windows, 0);
}

typedef void edit_fn(struct sink *part, unsigned *dice);

/* Passes every part through @edit and mends the checksums, as a forger or a later release would. */
static void rewrite(const struct sink *original, edit_fn *edit, unsigned dice, struct sink *result)
{
    struct smol_file file = {(const uint8_t *)original->bytes, -1, original->length};
    SCOPED(block_list_deinit) struct block_list list;
    assert_succeeds(block_list_scan(&list, &file));
    SCOPED(part_buffer_deinit) struct part_buffer buffer = {0};
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    sink_init_memory(result);
    smol_write_header(result);
    vector_for_each (block, &list.blocks) {
        struct sink parts[PART_COUNT];
        for (enum part part = 0; part < PART_COUNT; part++) {
            struct cursor bytes = block_read_part(&file, block, part, &buffer);
            sink_init_memory(&parts[part]);
            sink_write(&parts[part], bytes.next, bytes.left);
            if (bytes.left)
                edit(&parts[part], &dice);
        }
        block_write((struct block){.offset = result->length, .type = 999}, parts, compressor, result);
        block->offset = result->length;
        block_write(*block, parts, compressor, result);
        sink_deinit(&parts[PART_SUMMARY]);
        sink_deinit(&parts[PART_DETAIL]);
    }
    ZSTD_freeCCtx(compressor);
}

static void add_unknown_section(struct sink *part, unsigned *dice)
{
    (void)dice;
    sink_string(part, "\x7f\x03new");
}

TEST(unknown_blocks_and_sections_are_skipped)
{
    SCOPED(profile_deinit) struct profile written, read;
    random_profile(&written, 7, WITH_EVERYTHING);
    SCOPED(sink_deinit) struct sink file, extended;
    sink_init_memory(&file);
    smol_write(&written, &file);
    rewrite(&file, add_unknown_section, 0, &extended);
    assert_succeeds(read_bytes(&extended, (struct smol_selection){.keep_times = true}, &read));
    assert_same_profile(&written, &read, WITH_EVERYTHING);
}

static void change_a_byte(struct sink *part, unsigned *dice)
{
    size_t at = (size_t)rand_r(dice) % part->length;
    if (rand_r(dice) % 3 == 0)
        part->bytes[at] = (char)rand_r(dice);
}

TEST(forged_contents_never_harm_the_reader)
{
    size_t caught = 0;
    for (unsigned seed = 1; seed <= 1500; seed++) {
        SCOPED(profile_deinit) struct profile written, read;
        random_profile(&written, seed, WITH_EVERYTHING);
        SCOPED(sink_deinit) struct sink file, forged;
        sink_init_memory(&file);
        smol_write(&written, &file);
        rewrite(&file, change_a_byte, seed, &forged);
        struct error *error =
            read_bytes(&forged, (struct smol_selection){.totals_only = seed % 5 == 0}, &read);
        caught += error || read.notes.count > 1;
        if (!error)
            free(fixture_export(&read, seed % 8 ? "folded" : "svg", ""));
        error_destroy(error);
    }
    assert_in_range(caught, 100, 1400);
}

TEST(a_sum_never_hides_damage_and_a_forged_one_does_no_harm)
{
    SCOPED(sink_deinit) struct sink file;
    write_segment(&file);
    const struct view usual = {0};
    const struct smol_selection by_comm = {.labels_for = &usual};
    for (size_t at = 0; at < file.length; at++) {
        SCOPED(profile_deinit) struct profile summed, plain, forgery;
        file.bytes[at] ^= 0x10;
        assert_succeeds(read_bytes(&file, by_comm, &summed));
        assert_succeeds(read_bytes(&file, (struct smol_selection){0}, &plain));
        file.bytes[at] ^= 0x10;
        SCOPED_FREE char *expected = fixture_export(&plain, "folded", "");
        assert_folded(&summed, expected);
        assert_true(notes_damage(&summed));

        SCOPED(sink_deinit) struct sink forged;
        rewrite(&file, change_a_byte, (unsigned)at, &forged);
        error_destroy(read_bytes(&forged, by_comm, &forgery));
    }
}

TEST(condensing_merges_addresses_and_keeps_lines)
{
    SCOPED(profile_deinit) struct profile window, condensed;
    fixture_profile_init(&window);
    for (uint32_t i = 0; i < 6; i++) {
        struct frame frame = {.name = profile_intern(&window, "f"), .address = 0x100 + i, .line = 1 + i % 2};
        stack_id stack = stack_trie_push(&window.stacks, STACK_EMPTY, profile_add_frame(&window, &frame));
        profile_add_row(&window, (struct row){.stack = stack}, (double[]){1, 1});
    }
    profile_init(&condensed);
    profile_condense(&window, 2, &condensed);
    assert_int_equal(condensed.rows.count, 2);
    assert_int_equal(condensed.notes.count, 0);
    assert_folded(&condensed, "f 6\n");
}

TEST(pruning_keeps_hot_stacks_totals_and_self_costs)
{
    SCOPED(profile_deinit) struct profile window, condensed;
    fixture_profile_init(&window);
    fixture_add(&window, "comm=a", "main;hot;deep;leaf", 1000);
    for (int i = 0; i < 200; i++) {
        SCOPED_FREE char *stack = string_format("main;rare%d;more;%s", i, i % 2 ? "malloc" : "free");
        fixture_add(&window, i % 2 ? "comm=a" : "comm=b", stack, 1);
    }
    profile_init(&condensed);
    profile_condense(&window, 8, &condensed);
    assert_in_range(condensed.stacks.nodes.count, 1, 9);
    assert_folded(&condensed,
                  "a;main;[pruned];malloc 100\na;main;hot;deep;leaf 1000\nb;main;[pruned];free 100\n");
    assert_int_equal(condensed.notes.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_takes_whole_windows),
        cmocka_unit_test(totals_come_by_window_and_label),
        cmocka_unit_test(a_sum_does_not_keep_processes_apart),
        cmocka_unit_test(the_memory_limit_holds),
        cmocka_unit_test(a_later_version_is_refused),
        cmocka_unit_test(any_damaged_byte_is_reported_and_costs_at_most_one_window),
        cmocka_unit_test(any_cut_is_reported_and_keeps_the_windows_before_it),
        cmocka_unit_test(unknown_blocks_and_sections_are_skipped),
        cmocka_unit_test(forged_contents_never_harm_the_reader),
        cmocka_unit_test(a_sum_never_hides_damage_and_a_forged_one_does_no_harm),
        cmocka_unit_test(condensing_merges_addresses_and_keeps_lines),
        cmocka_unit_test(pruning_keeps_hot_stacks_totals_and_self_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
