/* Walks each sample in tests/fixtures/samples, whose exact stack is in the file beside it. */
#include <glob.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "tests/unit/check.h"
#include "tests/unit/saved_sample.h"

enum {
    DAMAGED_WALKS = 40,
    DAMAGED_BYTES = 12,
};

static void read_fixture(const char *path, struct saved_sample *saved, char **expected)
{
    SCOPED_FREE char *stack_path = string_format("%.*s.stack", (int)(strrchr(path, '.') - path), path);
    assert_true(saved_sample_read(saved, path));
    assert_non_null(*expected = file_read_all(stack_path, 1 << 20, NULL));
}

static void assert_walk(struct sample_replay *replay, const char *expected)
{
    SCOPED_FREE char *text = sample_replay_walk(replay);
    assert_string_equal(text, expected);
}

static void gives_its_exact_stack(void **state)
{
    SCOPED(saved_sample_deinit) struct saved_sample saved = {0};
    SCOPED_FREE char *expected = NULL;
    read_fixture(*state, &saved, &expected);
    SCOPED(sample_replay_deinit) struct sample_replay replay;
    sample_replay_init(&replay, &saved);
    assert_walk(&replay, expected);
    /* From full caches, as another process with the same modules, and once all has been forgotten. */
    assert_walk(&replay, expected);
    replay.process.serial++;
    assert_walk(&replay, expected);
    for (int sweeps = 0; sweeps < 3; sweeps++)
        unwinder_sweep(replay.unwinder, replay.time += 1000 * SECOND);
    assert_walk(&replay, expected);
}

TEST(a_second_jvm_takes_a_fraction_of_the_reads)
{
    SCOPED(saved_sample_deinit) struct saved_sample saved = {0};
    SCOPED_FREE char *expected = NULL;
    read_fixture("tests/fixtures/samples/java17-inlined.sample", &saved, &expected);
    SCOPED(sample_replay_deinit) struct sample_replay replay;
    sample_replay_init(&replay, &saved);
    size_t reads[3];
    for (size_t i = 0; i < ARRAY_LENGTH(reads); i++) {
        replay.reads = 0;
        replay.process.serial += i == 1;
        assert_walk(&replay, expected);
        reads[i] = replay.reads;
    }
    print_message("%zu reads for the first JVM, %zu for the second, %zu for its next sample\n", reads[0],
                  reads[1], reads[2]);
    assert_true(reads[1] < reads[0] / 5);
    assert_true(reads[2] < 10);
}

TEST(compiled_java_is_checked_less_often_under_a_known_caller)
{
    static const int64_t pauses[] = {0, 0, 10 * SECOND, 100 * SECOND};
    SCOPED(saved_sample_deinit) struct saved_sample saved = {0};
    SCOPED_FREE char *expected = NULL;
    read_fixture("tests/fixtures/samples/java17-compiled.sample", &saved, &expected);
    SCOPED(sample_replay_deinit) struct sample_replay replay;
    sample_replay_init(&replay, &saved);
    size_t reads[ARRAY_LENGTH(pauses)];
    for (size_t i = 0; i < ARRAY_LENGTH(pauses); i++) {
        replay.reads = 0;
        replay.time += pauses[i];
        assert_walk(&replay, expected);
        reads[i] = replay.reads;
    }
    print_message("%zu reads at once, %zu after 10 s, %zu after 100 s\n", reads[1], reads[2], reads[3]);
    assert_true(reads[2] < reads[3]);
}

/* Most bytes are zero because nothing reads them, so it goes for the others. */
static void damage(struct saved_sample *saved, unsigned *seed)
{
    SCOPED_VECTOR(uint8_t *) used = {0};
    hash_map_for_each (page, &saved->memory)
        for (uint8_t *byte = page->value; byte < page->value + SAVED_PAGE_BYTES; byte++)
            if (*byte)
                vector_push(&used, byte);
    vector_for_each (byte, &saved->interpreter)
        vector_push(&used, byte);
    vector_for_each (byte, &saved->stack)
        if (*byte)
            vector_push(&used, byte);
    for (int i = 0; i < DAMAGED_BYTES && used.count; i++)
        *used.items[(size_t)rand_r(seed) % used.count] ^= 1 << rand_r(seed) % 8;
}

static void survives_damage(void **state)
{
    SCOPED(saved_sample_deinit) struct saved_sample saved = {0};
    assert_true(saved_sample_read(&saved, *state));
    SCOPED(sample_replay_deinit) struct sample_replay replay;
    sample_replay_init(&replay, &saved);
    for (unsigned seed = 1, walks = 0; walks < DAMAGED_WALKS; walks++) {
        damage(&saved, &seed);
        replay.process.serial++;
        SCOPED_FREE char *text = sample_replay_walk(&replay);
        assert_true(*text);
    }
}

int main(void)
{
#ifndef __x86_64__
    return 0; /* The samples are of that processor. */
#endif
    SCOPED(globfree) glob_t paths = {0};
    if (glob("tests/fixtures/samples/*.sample", 0, NULL, &paths) != 0)
        return 1;
    SCOPED_VECTOR(struct CMUnitTest) tests = {0};
    for (char **path = paths.gl_pathv; *path; path++) {
        vector_push(&tests, (struct CMUnitTest){*path, gives_its_exact_stack, .initial_state = *path});
        vector_push(&tests, (struct CMUnitTest){"survives_damage", survives_damage, .initial_state = *path});
    }
    vector_push(&tests, (struct CMUnitTest)cmocka_unit_test(a_second_jvm_takes_a_fraction_of_the_reads));
    vector_push(&tests, (struct CMUnitTest)cmocka_unit_test(
                            compiled_java_is_checked_less_often_under_a_known_caller));
    return _cmocka_run_group_tests("saved samples", tests.items, tests.count, NULL, NULL);
}
