#include "lib/base/arena.h"
#include "lib/base/hash_index.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/vector.h"
#include "tests/unit/check.h"

DEFINE_HASH_MAP(number_map, uint64_t)

TEST(a_vector_can_push_its_own_item_while_it_grows)
{
    SCOPED_VECTOR(int) numbers = {0};
    vector_push(&numbers, 7);
    for (int i = 1; i < 1000; i++)
        vector_push(&numbers, numbers.items[0]);
    int sum = 0;
    vector_for_each (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 7000);
}

TEST(resizing_a_vector_zeroes_items_that_it_held_before)
{
    SCOPED_VECTOR(int) numbers = {0};
    vector_push(&numbers, 1);
    vector_push(&numbers, 2);
    vector_resize(&numbers, 1);
    vector_resize(&numbers, 3);
    assert_memory_equal(numbers.items, ((int[]){1, 0, 0}), 3 * sizeof(int));
}

TEST(a_hash_map_agrees_with_an_array_through_puts_and_removals)
{
    uint64_t expected[200] = {0};
    SCOPED(number_map_deinit) struct number_map map = {0};
    for (uint64_t step = 1; step <= 20000; step++) {
        uint64_t key = hash_integer(step) % ARRAY_LENGTH(expected);
        if (hash_pair(step, 1) % 3) {
            *number_map_put(&map, key) += step;
            expected[key] += step;
        } else {
            number_map_remove(&map, key);
            expected[key] = 0;
        }
    }
    size_t present = 0, visited = 0;
    for (uint64_t key = 0; key < ARRAY_LENGTH(expected); key++) {
        const uint64_t *value = number_map_get(&map, key);
        assert_int_equal(value ? *value : 0, expected[key]);
        present += expected[key] != 0;
    }
    hash_map_for_each (entry, &map)
        visited += entry->value == expected[entry->key];
    assert_int_equal(map.count, present);
    assert_int_equal(visited, present);
}

TEST(a_hash_index_keeps_every_id_when_hashes_collide)
{
    SCOPED(hash_index_deinit) struct hash_index index = {0};
    for (uint32_t id = 0; id < 300; id++) {
        struct hash_probe probe = hash_index_probe(&index, UINT32_MAX - id % 3);
        uint32_t candidates = 0;
        for (uint32_t other; hash_probe_next(&probe, &other); candidates++)
            assert_int_equal(other % 3, id % 3);
        assert_int_equal(candidates, id / 3);
        hash_index_insert(&index, &probe, id);
    }
}

TEST(arena_memory_is_aligned_and_never_moves)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *first = arena_copy(&arena, "first and more", 5);
    for (size_t size = 0; size < 5 << 20; size = size * 3 + 1) {
        void *memory = arena_allocate(&arena, size);
        assert_int_equal((uintptr_t)memory % 8, 0);
        memset(memory, 'x', size);
    }
    assert_string_equal(first, "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_can_push_its_own_item_while_it_grows),
        cmocka_unit_test(resizing_a_vector_zeroes_items_that_it_held_before),
        cmocka_unit_test(a_hash_map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(a_hash_index_keeps_every_id_when_hashes_collide),
        cmocka_unit_test(arena_memory_is_aligned_and_never_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
