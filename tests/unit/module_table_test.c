/* Reading a process's mappings again must be cheap: it happens when the collector is already behind. */
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/process/process_table.h"
#include "tests/unit/check.h"

/* Each file that is opened takes a serial. The test program itself may be too new to be trusted. */
static void test_another_process_with_the_same_libraries_opens_none(void **state)
{
    (void)state;
    SCOPED(process_table_deinit) struct process_table table;
    process_table_init(&table, (struct process_filter){.everything = true}, true);
    process_table_load(&table, getpid(), true);
    uint64_t opened = table.modules.last_serial;
    assert_true(opened > 3);
    process_table_exec(&table, getpid(), "again");
    process_table_load(&table, getpid(), true);
    assert_in_range(table.modules.last_serial, opened, opened + 1);
}

static void test_a_loss_keeps_the_modules_that_are_still_mapped(void **state)
{
    (void)state;
    SCOPED(process_table_deinit) struct process_table table;
    process_table_init(&table, (struct process_filter){.everything = true}, true);
    process_table_load(&table, getpid(), true);
    uint64_t opened = table.modules.last_serial, pc = (uintptr_t)process_table_load;
    struct thread *thread = process_table_thread(&table, getpid(), getpid());
    const struct module *before = address_space_find(&thread->process->space, pc)->module;

    module_key_map_deinit(&table.modules.keys);
    process_table_distrust(&table);
    process_table_prepare(&table, thread, pc, clock_monotonic());
    assert_int_equal(table.modules.last_serial, opened);
    assert_ptr_equal(address_space_find(&thread->process->space, pc)->module, before);
}

static void test_only_a_file_that_was_missed_asks_for_haste(void **state)
{
    (void)state;
    SCOPED(process_table_deinit) struct process_table table;
    process_table_init(&table, (struct process_filter){.everything = true}, true);
    process_table_load(&table, getpid(), true);
    assert_int_equal(table.modules.fleeting_at, 0);

    int64_t before = clock_monotonic();
    struct module_request gone = {.start = 1 << 20, .end = 2 << 20, .path = "/gone/app", .identity.inode = 1};
    assert_int_equal(module_table_find(&table.modules, &gone)->trouble, MODULE_UNREADABLE);
    assert_true(table.modules.fleeting_at >= before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_another_process_with_the_same_libraries_opens_none),
        cmocka_unit_test(test_a_loss_keeps_the_modules_that_are_still_mapped),
        cmocka_unit_test(test_only_a_file_that_was_missed_asks_for_haste),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
