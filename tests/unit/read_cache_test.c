/* A file that is held by a handle is read in few trips. Changing it shows which reads reach it. */
#include "lib/process/read_cache.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/scope.h"
#include "lib/process/root_file.h"
#include "tests/unit/check.h"

enum {
    FILE_BYTES = (READ_CACHE_BLOCKS + 2) * READ_CACHE_BLOCK_BYTES + 100
};

struct fixture {
    int fd;
    struct held_file file;
    struct read_cache cache;
};

static uint8_t byte_at(size_t offset, uint8_t version)
{
    return (uint8_t)(offset % 251 + version);
}

static void write_version(const struct fixture *fixture, uint8_t version)
{
    SCOPED_FREE uint8_t *bytes = memory_allocate(FILE_BYTES, 1);
    for (size_t i = 0; i < FILE_BYTES; i++)
        bytes[i] = byte_at(i, version);
    assert_int_equal(pwrite(fixture->fd, bytes, FILE_BYTES, 0), FILE_BYTES);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_allocate(1, sizeof(*fixture));
    fixture->fd = memfd_create("remote", MFD_CLOEXEC);
    fixture->file = (struct held_file){.fd = root_file_handle_of(fixture->fd), .medium = MEDIUM_REMOTE};
    write_version(fixture, 1);
    return 0;
}

static int tear_down(void **state)
{
    SCOPED_FREE struct fixture *fixture = *state;
    read_cache_deinit(&fixture->cache);
    scope_close(&fixture->file.fd);
    scope_close(&fixture->fd);
    return 0;
}

static void expect_version(struct fixture *fixture, uint64_t file_id, size_t offset, uint8_t version)
{
    uint8_t bytes[64];
    assert_int_equal(read_cache_read(&fixture->cache, &fixture->file, file_id, bytes, sizeof(bytes), offset),
                     0);
    for (size_t i = 0; i < sizeof(bytes); i++)
        assert_int_equal(bytes[i], byte_at(offset + i, version));
}

static void test_a_section_is_fetched_once_for_each_file(void **state)
{
    size_t section = (size_t)10 * READ_CACHE_BLOCK_BYTES;
    for (size_t offset = 0; offset < section; offset += READ_CACHE_BLOCK_BYTES)
        expect_version(*state, 1, offset, 1);
    write_version(*state, 2);
    for (size_t offset = 0; offset + 64 <= section; offset += 61)
        expect_version(*state, 1, offset, 1);
    expect_version(*state, 2, 0, 2);
}

static void test_the_least_recently_used_block_makes_room(void **state)
{
    for (size_t block = 1; block <= READ_CACHE_BLOCKS; block++) {
        expect_version(*state, 1, 0, 1);
        expect_version(*state, 1, block * READ_CACHE_BLOCK_BYTES, 1);
    }
    write_version(*state, 2);
    expect_version(*state, 1, 0, 1);
    expect_version(*state, 1, READ_CACHE_BLOCK_BYTES, 2);
}

static void test_idle_blocks_are_given_back(void **state)
{
    struct fixture *fixture = *state;
    expect_version(fixture, 1, 0, 1);
    expect_version(fixture, 2, 0, 1);
    read_cache_trim(&fixture->cache);
    expect_version(fixture, 1, 0, 1);
    read_cache_trim(&fixture->cache);
    write_version(fixture, 2);
    expect_version(fixture, 1, 0, 1);
    expect_version(fixture, 2, 0, 2);
}

static void test_neither_the_end_nor_a_failure_passes_for_bytes(void **state)
{
    struct fixture *fixture = *state;
    char bytes[64];
    expect_version(fixture, 1, FILE_BYTES - 64, 1);
    const uint64_t beyond[] = {FILE_BYTES - 63, FILE_BYTES, (uint64_t)2 * FILE_BYTES, UINT64_MAX - 10};
    for (size_t i = 0; i < ARRAY_LENGTH(beyond); i++)
        assert_int_equal(read_cache_read(&fixture->cache, &fixture->file, 1, bytes, 64, beyond[i]), ENODATA);
    struct held_file gone = {.fd = INT32_MAX, .medium = MEDIUM_REMOTE};
    assert_int_not_equal(read_cache_read(&fixture->cache, &gone, 1, bytes, 64, 0), 0);
    expect_version(fixture, 1, 0, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_section_is_fetched_once_for_each_file, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_the_least_recently_used_block_makes_room, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_idle_blocks_are_given_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_neither_the_end_nor_a_failure_passes_for_bytes, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
