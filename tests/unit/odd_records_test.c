/* What kernels put in a ring when several profilers run, and worse. */
#include "lib/base/clock.h"
#include "lib/source/merge.h"
#include "lib/source/perf/ring.h"
#include "tests/unit/check.h"

enum {
    RING_WORDS = 64,
    SENDER = 77
};

#define IDENTITY(time) 1, (uint64_t)(time), SENDER, 0
#define ADD(type, misc, ...) \
    add_record(type, misc, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
#define ADD_SAMPLE(time) ADD(PERF_RECORD_SAMPLE, 0, IDENTITY(time))

static struct fixture {
    struct perf_ring ring;
    struct perf_event_mmap_page control;
    uint64_t words[RING_WORDS];
    struct event events[8];
    size_t count;
    char text[32]; /* The last name or path. */
} fixture;

static void start_at(size_t word)
{
    fixture = (struct fixture){.control.data_head = word * sizeof(uint64_t)};
    static const struct perf_record_layout layout;
    fixture.control.data_tail = fixture.control.data_head;
    perf_ring_init(&fixture.ring, &fixture.control, fixture.words, sizeof(fixture.words), &layout);
}

static void add_word(uint64_t word)
{
    fixture.words[fixture.control.data_head / sizeof(word) % RING_WORDS] = word;
    fixture.control.data_head += sizeof(word);
}

static void add_record(uint64_t type, uint64_t misc, const uint64_t *body, size_t count)
{
    add_word(type | misc << 32 | (count + 1) * sizeof(uint64_t) << 48);
    for (size_t i = 0; i < count; i++)
        add_word(body[i]);
}

static uint64_t word_of(const char *text)
{
    uint64_t word = 0;
    memcpy(&word, text, strnlen(text, sizeof(word)));
    return word;
}

static void keep_event(void *context, const void *record, size_t size)
{
    (void)context;
    struct event *event = &fixture.events[fixture.count];
    uint64_t sender;
    if (!perf_record_parse(&(struct perf_record_layout){0}, record, size, event, &sender))
        return;
    assert_int_equal(sender, SENDER);
    if (event->type != EVENT_SAMPLE)
        snprintf(fixture.text, sizeof(fixture.text), "%s",
                 event->type == EVENT_MMAP ? event->mmap.path : event->symbol.name);
    fixture.count++;
}

static void drain(int64_t horizon)
{
    struct merge *merge;
    assert_succeeds(merge_create(&merge));
    fixture.ring.source.handler.read = keep_event;
    merge_add(merge, &fixture.ring.source);
    merge_emit_until(merge, horizon);
    merge_destroy(merge);
}

TEST(an_overlong_symbol_record_has_its_identity_after_the_name)
{
    static const char *const names[][2] = {{"bpf_prog", "_1"}, {"bpf_prog", ""}, {"bpf_prog", "_123456"}};
    uint64_t stale = word_of("aaaaaaaa");
    for (size_t start = 0; start < RING_WORDS; start++) {
        const char *const *name = names[start % ARRAY_LENGTH(names)];
        start_at(start);
        ADD(PERF_RECORD_KSYMBOL, 0, 0x1000, 16, word_of(name[0]), word_of(name[1]), IDENTITY(5), stale, stale,
            stale, stale);
        ADD_SAMPLE(6);
        drain(10);
        assert_int_equal(fixture.count, 2);
        assert_int_equal(fixture.events[0].time, 5);
        assert_int_equal(fixture.events[0].symbol.address, 0x1000);
        assert_string_equal(fixture.text + strlen(name[0]), name[1]);
    }
}

TEST(a_record_with_an_impossible_time_takes_that_of_the_one_before)
{
    int64_t now = clock_monotonic();
    const int64_t odd[] = {INT64_MAX, INT64_MIN, -1, 0, 1, now + 3600 * SECOND};
    for (size_t i = 0; i < ARRAY_LENGTH(odd) * RING_WORDS; i++) {
        start_at(i % RING_WORDS);
        ADD_SAMPLE(now - 2);
        ADD_SAMPLE(odd[i / RING_WORDS]);
        ADD_SAMPLE(now - 1);
        drain(now);
        assert_int_equal(fixture.count, 3);
        assert_int_equal(fixture.events[1].time, now - 2);
        assert_int_equal(fixture.events[2].time, now - 1);
    }
}

TEST(after_a_quiet_spell_it_takes_the_time_of_the_last_drain)
{
    start_at(0);
    ADD_SAMPLE(1);
    drain(100);
    ADD_SAMPLE(INT64_MAX);
    drain(200);
    assert_int_equal(fixture.count, 2);
    assert_int_equal(fixture.events[1].time, 100);
}

TEST(a_record_too_short_for_a_time_is_passed_over)
{
    start_at(0);
    ADD(PERF_RECORD_COMM, 0, 1, INT64_MAX);
    ADD_SAMPLE(1);
    drain(10);
    assert_int_equal(fixture.count, 1);
}

TEST(a_leaked_build_id_flag_does_not_hide_the_inode)
{
    start_at(0);
    ADD(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, 1, 0x1000, 0x2000, 0, 8, 4242, 0, 5,
        word_of("/app"), IDENTITY(1));
    drain(10);
    assert_int_equal(fixture.events[0].mmap.inode, 4242);
    assert_string_equal(fixture.text, "/app");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overlong_symbol_record_has_its_identity_after_the_name),
        cmocka_unit_test(a_record_with_an_impossible_time_takes_that_of_the_one_before),
        cmocka_unit_test(after_a_quiet_spell_it_takes_the_time_of_the_last_drain),
        cmocka_unit_test(a_record_too_short_for_a_time_is_passed_over),
        cmocka_unit_test(a_leaked_build_id_flag_does_not_hide_the_inode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
