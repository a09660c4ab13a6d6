/* Looks at threads' states become samples, and kernel frames give each wait its reason. */
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/sleepers.h"
#include "lib/collect/wait_reason.h"
#include "lib/collect/window_tables.h"
#include "tests/unit/check.h"

static const struct sample_schema schema = {
    .values = {{"microseconds", "microseconds"}, {"switches", "count"}}, .label = "state"};

struct rig {
    struct collector *collector;
    struct sleepers sleepers;
    struct id_list forgotten, all_cpus;
};

static void note_forgotten(void *rig, pid_t tid)
{
    id_list_add(&((struct rig *)rig)->forgotten, tid);
}

static void rig_init(struct rig *rig)
{
    *rig =
        (struct rig){.collector = collector_create(&(struct collector_options){.filter.everything = true})};
    rig->sleepers = (struct sleepers){.stream = collector_add_stream(rig->collector, &schema),
                                      .cpus = &rig->all_cpus,
                                      .period = SECOND,
                                      .requests = {.forget = note_forgotten, .context = rig}};
    sleepers_start(&rig->sleepers);
}

static void rig_deinit(struct rig *rig)
{
    sleepers_deinit(&rig->sleepers);
    collector_destroy(rig->collector);
    id_list_deinit(&rig->forgotten);
}

static void copy(struct rig *rig, pid_t tid, uint64_t leaf, struct states_detail detail)
{
    struct event event = {.pid = 10, .tid = tid, .sample.kernel = {(uint64_t[]){leaf, 0x9000}, 2}};
    detail.weight = detail.switches = 1;
    detail.copy_one_in += !detail.copy_one_in;
    sleepers_add_copy(&rig->sleepers, &event, &detail);
}

static void roll(struct rig *rig, uint32_t look, struct thread_state thread)
{
    sleepers_add_roll(&rig->sleepers, &thread,
                      &(struct states_detail){.look = look, .weight = 1, .roll_length = 1});
}

/* Seals, and checks the window's rows: each one's thread, innermost address, reason and seconds. */
static void assert_window(struct rig *rig, const char *expected)
{
    struct window *window = collector_seal(rig->sleepers.stream, (struct span){1, 2});
    SCOPED(sink_deinit) struct sink rows;
    sink_init_memory(&rows);
    for (size_t i = 0; i < window->rows.count; i++) {
        const struct raw_row *row = &window->rows.items[i];
        const struct raw_labels *labels = &window->labels.items[row->labels];
        const struct stack_node *nodes = window->stacks.nodes.items;
        assert_int_equal(window->frames.items[nodes[nodes[row->stack].parent].frame].address, 0x9000 - 1);
        sink_printf(&rows, "%d %d %s %g; ", labels->tid,
                    (int)window->frames.items[nodes[row->stack].frame].address,
                    wait_reason_name(wait_reason_settle(labels->reason, REASON_LOCK)),
                    window->values.items[2 * i] / 1e6);
    }
    window_destroy(window);
    SCOPED_FREE char *text = sink_take(&rows, NULL);
    assert_string_equal(text, expected);
}

TEST(a_stack_outlasts_windows_and_changes_of_state_until_its_thread_is_gone)
{
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    copy(&rig, 11, 100, (struct states_detail){.look = 1});
    copy(&rig, 12, 200, (struct states_detail){.look = 1, .copy_one_in = 4});
    roll(&rig, 1, (struct thread_state){.tid = 11}); /* The same look met it twice. */
    roll(&rig, 2, (struct thread_state){.tid = 12});
    assert_window(&rig, "11 100 lock 1; 12 200 lock 5; ");
    assert_window(&rig, "");
    roll(&rig, 3, (struct thread_state){.tid = 12});
    roll(&rig, 4, (struct thread_state){12, WAIT_RUNNABLE, false});
    roll(&rig, 5, (struct thread_state){12, WAIT_RUNNABLE, true});
    roll(&rig, 99, (struct thread_state){12, WAIT_RUNNABLE, true});
    assert_window(&rig, "12 200 lock 1; 12 200 cpu 1; 12 200 throttled 2; ");
    assert_true(rig.forgotten.count == 1 && id_list_has(&rig.forgotten, 11));
}

TEST(a_torn_copy_borrows_only_from_its_own_thread_and_site)
{
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    copy(&rig, 11, 100, (struct states_detail){.look = 1, .site = 1});
    copy(&rig, 11, 200, (struct states_detail){.look = 2, .site = 2});
    assert_window(&rig, "11 100 lock 1; 11 200 lock 1; ");
    copy(&rig, 11, 300, (struct states_detail){.look = 3, .site = 1, .outcome = COPY_TORN});
    copy(&rig, 12, 400, (struct states_detail){.look = 3, .site = 1, .outcome = COPY_TORN});
    copy(&rig, 11, 500, (struct states_detail){.look = 4, .site = 3, .outcome = COPY_TORN});
    assert_window(&rig, "11 100 lock 1; 12 400 lock 1; 11 500 lock 1; ");
}

static const char *reason_of(enum wait_reason state, const char *stack)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    SCOPED_FREE char *names = string_copy(stack);
    for (char *rest = names, *name; (name = strsep(&rest, ";"));)
        profile_add_named_frame(&profile, FRAME_KERNEL, name);
    SCOPED_FREE uint8_t *reasons = wait_reason_of_frames(&profile);
    enum wait_reason reason = REASON_NONE;
    for (size_t frame = 1; frame < profile.frames.count; frame++)
        reason = wait_reason_enter(reason, reasons[frame]);
    return wait_reason_name(wait_reason_settle(state, reason));
}

TEST(the_frames_that_tell_most_give_the_reason)
{
    static const char *const
        asleep[][2] =
            {
                {"socket", "ksys_read;vfs_read;sock_read_iter;tcp_recvmsg;sk_wait_data"},
                {"lock", "__do_sys_restart_syscall;futex_wait_restart;futex_wait"},
                {"poll", "__do_sys_restart_syscall;do_restart_poll;do_sys_poll"},
                {"timer", "__do_sys_restart_syscall"},
                {"lock", "__arm64_sys_semtimedop;__do_semtimedop"},
                {"other", "ksys_read;vfs_read;tty_read;n_tty_read"},
            },
        *const uninterruptible[][2] = {
            {"io", "__x64_sys_fdatasync;ext4_sync_file;jbd2_log_wait_commit"},
            {"io", "ksys_write;vfs_write;ext4_buffered_write_iter;down_write;rwsem_down_write_slowpath"},
            {"io", "asm_exc_page_fault;filemap_fault;folio_wait_bit_common"},
            {"memory", "asm_exc_page_fault;do_swap_page;__folio_lock_or_retry;io_schedule"},
            {"memory", "vfs_write;__alloc_pages_slowpath.constprop.0;shrink_node;submit_bio"},
            {"other", "[unknown]"},
        };
    for (size_t i = 0; i < ARRAY_LENGTH(asleep); i++)
        assert_string_equal(reason_of(REASON_ASLEEP, asleep[i][1]), asleep[i][0]);
    for (size_t i = 0; i < ARRAY_LENGTH(uninterruptible); i++)
        assert_string_equal(reason_of(REASON_UNINTERRUPTIBLE, uninterruptible[i][1]), uninterruptible[i][0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_outlasts_windows_and_changes_of_state_until_its_thread_is_gone),
        cmocka_unit_test(a_torn_copy_borrows_only_from_its_own_thread_and_site),
        cmocka_unit_test(the_frames_that_tell_most_give_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
