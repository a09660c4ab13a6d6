#include <unistd.h>

#include "lib/base/id_list.h"
#include "lib/base/scope.h"
#include "lib/collect/rate_governor.h"
#include "lib/process/address_space.h"
#include "lib/source/merge.h"
#include "lib/source/perf/ring.h"
#include "tests/unit/check.h"

enum {
    RING_BYTES = 256,
    MIB = 1 << 20
};

struct short_sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time, id, cpu;
};

struct fake_ring {
    struct perf_ring ring;
    struct perf_event_mmap_page control;
    uint64_t data[RING_BYTES / sizeof(uint64_t)];
};

static void fill_ring(struct fake_ring *fake, uint64_t position, const int *times, size_t count)
{
    static const struct perf_record_layout layout;
    fake->control.data_tail = position;
    perf_ring_init(&fake->ring, &fake->control, fake->data, RING_BYTES, &layout);
    for (size_t i = 0; i < count; i++) {
        struct short_sample record = {{PERF_RECORD_SAMPLE, 0, sizeof(record)}, .time = (uint64_t)times[i]};
        for (size_t byte = 0; byte < sizeof(record); byte++)
            ((uint8_t *)fake->data)[position++ % RING_BYTES] = ((uint8_t *)&record)[byte];
    }
    fake->control.data_head = position;
}

static void note_time(void *order, const void *record, size_t size)
{
    struct event event;
    uint64_t sender;
    assert_true(perf_record_parse(&(struct perf_record_layout){0}, record, size, &event, &sender));
    ((char *)order)[strlen(order)] = (char)('0' + event.time);
}

TEST(rings_are_merged_by_time_up_to_the_horizon)
{
    static struct fake_ring fakes[3];
    char order[16] = "";
    struct merge *merge;
    assert_succeeds(merge_create(&merge));
    fill_ring(&fakes[0], RING_BYTES - 48, (int[]){3, 4, 9}, 3);
    fill_ring(&fakes[1], RING_BYTES - 8, (int[]){1, 5, 6}, 3);
    fill_ring(&fakes[2], 0, (int[]){2, 7, 8}, 3);
    for (size_t i = 0; i < ARRAY_LENGTH(fakes); i++) {
        fakes[i].ring.source.handler = (struct record_handler){note_time, order};
        merge_add(merge, &fakes[i].ring.source);
    }
    merge_emit_until(merge, 7);
    assert_string_equal(order, "1234567");
    merge_emit_until(merge, 9);
    assert_string_equal(order, "123456789");
    merge_destroy(merge);
    assert_int_equal(fakes[0].control.data_tail, fakes[0].control.data_head);
}

TEST(rings_shrink_to_fit_the_budget_and_the_lock_limit)
{
    assert_int_equal(perf_ring_choose_size(2, 0, UINT64_MAX), 4 * MIB);
    assert_int_equal(perf_ring_choose_size(64, 0, UINT64_MAX), 2 * MIB);
    assert_int_equal(perf_ring_choose_size(1024, 0, UINT64_MAX), PERF_RING_SMALLEST);
    assert_int_equal(perf_ring_choose_size(4, 0, 10 * MIB), 2 * MIB);
    assert_int_equal(perf_ring_choose_size(2, 999 * STACK_COPY_LIMIT, UINT64_MAX), 16 * MIB);
}

TEST(damaged_records_are_never_read_past_their_end)
{
    struct perf_record_layout layout = {UINT64_MAX, 17, 127};
    unsigned seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 20000; round++) {
        size_t words = 1 + (size_t)rand_r(&seed) % 40;
        SCOPED_FREE uint64_t *record = memory_allocate(words, sizeof(*record));
        for (size_t i = 0; i < words; i++)
            record[i] = rand_r(&seed) % 3 ? (uint64_t)rand_r(&seed) % 24 : -(uint64_t)(rand_r(&seed) % 600);
        struct event event;
        uint64_t sender;
        if (!perf_record_parse(&layout, record, words * sizeof(*record), &event, &sender))
            refused++;
        else if (event.type == EVENT_SAMPLE)
            assert_true(event.sample.kernel.count + event.sample.stack_size / 8 < words);
    }
    assert_in_range(refused, 1, 19999);
}

TEST(a_new_mapping_replaces_what_it_covers)
{
    SCOPED(address_space_deinit) struct address_space space = {0};
    struct module *old = module_create(1, "old", -1, -1), *new = module_create(2, "new", -1, -1);
    address_space_map(&space, 0x1000, 0x9000, 0, old);
    address_space_map(&space, 0x3000, 0x4000, 0x500, new);
    address_space_map(&space, 0x8000, 0xa000, 0, NULL);
    assert_ptr_equal(address_space_find(&space, 0x2fff)->module, old);
    assert_int_equal(0x3000 - address_space_find(&space, 0x3000)->bias, 0x500);
    assert_int_equal(0x4000 - address_space_find(&space, 0x4000)->bias, 0x3000);
    assert_null(address_space_find(&space, 0x8000)->module);
    assert_null(address_space_find(&space, 0xa000));
    address_space_map(&space, 0, 0x8000, 0, NULL);
    assert_int_equal(old->references + new->references, 2);
    module_release(old);
    module_release(new);
}

TEST(only_lasting_loss_lowers_the_rate_and_calm_restores_it)
{
    struct rate_governor governor = {0};
    assert_false(rate_governor_update(&governor, 500));
    assert_false(rate_governor_update(&governor, 500));
    assert_false(rate_governor_update(&governor, 600));
    assert_false(rate_governor_update(&governor, 610));
    assert_true(rate_governor_update(&governor, 620));
    assert_int_equal(governor.halvings, 1);
    for (int second = 0; second < 60; second++)
        rate_governor_update(&governor, 620);
    assert_int_equal(governor.halvings, 0);
}

TEST(cpu_lists_have_gaps)
{
    SCOPED(id_list_deinit) struct id_list cpus = {0};
    assert_succeeds(id_list_parse_cpus(&cpus, "8,0-2,1\n"));
    assert_int_equal(cpus.count, 4);
    assert_memory_equal(cpus.items, ((int[]){0, 1, 2, 8}), 4 * sizeof(int));
    static const char *const bad[] = {"", "3-1", "1,", "a", "1-", "-1", "99999999999"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_fails_with(id_list_parse_cpus(&cpus, bad[i]), "not a list of CPUs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_are_merged_by_time_up_to_the_horizon),
        cmocka_unit_test(rings_shrink_to_fit_the_budget_and_the_lock_limit),
        cmocka_unit_test(damaged_records_are_never_read_past_their_end),
        cmocka_unit_test(a_new_mapping_replaces_what_it_covers),
        cmocka_unit_test(only_lasting_loss_lowers_the_rate_and_calm_restores_it),
        cmocka_unit_test(cpu_lists_have_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
