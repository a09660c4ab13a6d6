/* Injects one cause at a time into a replayed host, and asks what changed. */
#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/explain/subsystem.h"
#include "tests/unit/host_simulator.h"
#include "tests/unit/symbol_fixture.h"

#define SYSCALL ";do_syscall_64_[k];"
#define IN_KSOFTIRQD "kthread_[k];run_ksoftirqd_[k];handle_softirqs_[k];"
#define INTERRUPT "asm_common_interrupt_[k];handle_softirqs_[k];"
#define NETFILTER "net_rx_action_[k];br_handle_frame_[k];nf_hook_slow_[k];nft_do_chain_[k]"
#define NEW(name, frames, level, ...)                                     \
    {                                                                     \
        .comm = name, .stack = frames, .after = level, .cpu = __VA_ARGS__ \
    }

enum {
    MAX_INJECTED = 4,
    WINDOWS = 24
};

static const struct load usual_loads[] = {
    {"web", "main;serve;parse;*", 0.15, 0.15, 0, LOAD_STEP},
    {"web", "main;serve;render;escape", 0.2, 0.2, 0, LOAD_STEP},
    {"web", "main;serve;send" SYSCALL "tcp_sendmsg_[k]", 0.1, 0.1, 0, LOAD_STEP},
    {"web", "main;serve;parse;" INTERRUPT "net_rx_action_[k];tcp_v4_rcv_[k]", 0.03, 0.03, 0, LOAD_STEP},
    {"database", "main;query;scan;compare", 0.25, 0.25, 1, LOAD_STEP},
    {"database", "main;query;plan;*", 0.1, 0.1, 1, LOAD_STEP},
    {"agent", "main;collect;*", 0.01, 0.01, 2, LOAD_STEP},
    {"swapper", "do_idle_[k];native_safe_halt_[k]", 0.2, 0.2, 3, LOAD_STEP},
};

static const struct scenario {
    const char *name;
    const char *function, *comm, *subsystem; /* What the first finding must say, where given. */
    int change_at;
    struct load injected[MAX_INJECTED];
    const char *scaled_comm; /* Its usual loads are multiplied by @scale. */
    double scale;
} scenarios[] = {
    {"a new hot function", "backtrack", "web", "", 18,
     .injected = {NEW("web", "main;serve;parse;backtrack", 0.8, 0)}},
    {"a small new function", "audit", "database", "", 18,
     .injected = {NEW("database", "main;query;audit", 0.06, 0)}},
    {"a new function, just now", "backtrack", "web", "", 23,
     .injected = {NEW("web", "main;serve;parse;backtrack", 1, 0)}},
    {"a new function, a while ago", "backtrack", "web", "", 10,
     .injected = {NEW("web", "main;serve;parse;backtrack", 0.5, 0)}},
    {"new code that is spread thin", "export", "web", "", 18,
     .injected = {NEW("web", "main;serve;export;*", 0.5, 0)}},
    {"a function that crowds out others", "backtrack", "web", "", 18,
     .injected = {NEW("web", "main;serve;parse;backtrack", 0.36, 0)}, "web", 0.25},
    {"a function that got slower", "compare", "database", "", 18,
     .injected = {NEW("database", "main;query;scan;compare", 0.3, 0)}},
    {"a caller's own time", "serve", "web", "", 18, .injected = {NEW("web", "main;serve", 0.3, 0)}},
    {"a new caller", "escape", "web", "", 18, .injected = {NEW("web", "main;serve;audit;escape", 0.4, 0)}},
    {"a new caller in the database", "compare", "database", "", 16,
     .injected = {NEW("database", "main;vacuum;sort;compare", 0.2, 0)}},
    {"a lock with three callers", "spin", "database", "", 18,
     .injected = {NEW("database", "main;query;scan;spin", 0.3, 0),
                  NEW("database", "main;query;plan;spin", 0.2, 0),
                  NEW("database", "main;vacuum;spin", 0.1, 0)}},
    {"a new process", "deflate", "gzip", "", 18,
     .injected = {NEW("gzip", "main;deflate", 0.9, 0), NEW("gzip", "main;crc", 0.1, 0)}},
    {"a quiet new process", "mine", "miner", "", 19, .injected = {NEW("miner", "main;mine", 0.1, 0)}},
    {"a vanished process", NULL, "database", "", 18, .injected = {{0}}, "database", 0},
    {"a fork storm", NULL, "sh", "process creation", 18,
     .injected = {NEW("sh", "main;fork" SYSCALL "kernel_clone_[k];copy_process_[k]", 0.5, 0, LOAD_FORKS),
                  NEW("sh", "main;parse;*", 0.2, 0, LOAD_FORKS)}},
    {"a storm of compilers", "optimize", "cc1", "", 17,
     .injected = {NEW("cc1", "main;optimize;*", 0.7, 0, LOAD_FORKS),
                  NEW("as", "main;parse;*", 0.1, 0, LOAD_FORKS)}},
    {"twice the requests", NULL, "web", "", 18, .injected = {{0}}, "web", 2},
    {"half as many queries again", NULL, "database", "", 18, .injected = {{0}}, "database", 1.5},
    {"everything grows", NULL, "web", "", 18, .injected = {{0}}, "*", 2},
    {"a slow ramp", "rehash", "web", "", 6, .injected = {NEW("web", "main;serve;rehash", 0.4, 0, LOAD_RAMP)}},
    {"a slow ramp in old code", "compare", "database", "", 2,
     .injected = {NEW("database", "main;query;scan;compare", 0.5, 0, LOAD_RAMP)}},
    {"a flood in ksoftirqd", "nft_do_chain", "ksoftirqd/1", "netfilter", 18,
     .injected = {NEW("ksoftirqd/1", IN_KSOFTIRQD NETFILTER, 0.9, 1),
                  NEW("database", "main;query;" INTERRUPT NETFILTER, 0.05, 1)}},
    {"a flood that hides in other tasks", "nft_do_chain", NULL, "netfilter", 18,
     .injected = {NEW("web", "main;serve;" INTERRUPT NETFILTER, 0.2, 2),
                  NEW("database", "main;query;" INTERRUPT NETFILTER, 0.2, 2),
                  NEW("swapper", "do_idle_[k];" INTERRUPT NETFILTER, 0.2, 2),
                  NEW("gzip", "main;deflate", 0.4, 0)}},
    {"a full conntrack table", "nf_conntrack_in", NULL, "conntrack", 18,
     .injected = {NEW("swapper",
                      "do_idle_[k];" INTERRUPT "net_rx_action_[k];nf_hook_slow_[k];nf_conntrack_in_[k]", 0.4,
                      3)}},
    {"softirq time outside any handler", "handle_softirqs", NULL, "", 18,
     .injected = {NEW("swapper", "do_idle_[k];asm_common_interrupt_[k];handle_softirqs_[k]", 0.3, 3),
                  NEW("swapper", "do_idle_[k];asm_common_interrupt_[k];handle_softirqs_[k]", 0.3, 2)}},
    {"a process that makes many kinds of system call", "pump", "relay", "TCP", 18,
     .injected = {NEW("relay", "main;pump;send" SYSCALL "tcp_sendmsg_[k]", 0.2, 0),
                  NEW("relay", "main;pump;read" SYSCALL "tcp_recvmsg_[k]", 0.2, 0)}},
    {"memory reclaim", "shrink_node", "kswapd0", "memory reclaim", 18,
     .injected = {NEW("kswapd0", "kthread_[k];kswapd_[k];shrink_node_[k]", 0.5, 0)}},
    {"a cause beside a bursty neighbour", "backtrack", "web", "", 18,
     .injected = {NEW("web", "main;serve;parse;backtrack", 0.5, 0),
                  {"cron", "main;rotate", 0.1, 0.1, 2, LOAD_BURSTS}}},
};

typedef VECTOR(struct load) load_list;

static void add_loads(load_list *loads, const struct scenario *scenario)
{
    for (size_t i = 0; i < ARRAY_LENGTH(usual_loads); i++) {
        struct load load = usual_loads[i];
        if (scenario->scaled_comm &&
            (text_equals(scenario->scaled_comm, load.comm) || *scenario->scaled_comm == '*'))
            load.after *= scenario->scale;
        vector_push(loads, load);
    }
    for (size_t i = 0; i < MAX_INJECTED && scenario->injected[i].comm; i++)
        vector_push(loads, scenario->injected[i]);
}

static struct host_simulator *create_host(void)
{
    SCOPED(vector_release) load_list loads = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++)
        add_loads(&loads, &scenarios[i]);
    return host_simulator_create(loads.items, loads.count);
}

static void ask(struct host_simulator *host, const struct scenario *scenario, int windows,
                struct inquiry *inquiry)
{
    SCOPED(vector_release) load_list loads = {0};
    add_loads(&loads, scenario);
    int64_t now = host_simulator_run(host, loads.items, loads.count, windows, scenario->change_at);
    assert_succeeds(inquiry_run(inquiry, &(struct inquiry_options){0}, &(struct view){0},
                                host_simulator_reader(host), now));
}

static char *text_of(const struct report *report)
{
    struct sink sink;
    sink_init_memory(&sink);
    report_write_text(report, &sink);
    return sink_take(&sink, NULL);
}

static bool ranks_first(const struct scenario *scenario, const struct report *report)
{
    const struct finding *first = report->findings.items;
    return report->findings.count &&
           (!scenario->function || text_equals(first->function, scenario->function)) &&
           (!scenario->comm || text_equals(first->comm, scenario->comm)) &&
           text_equals(first->subsystem, scenario->subsystem);
}

TEST(the_injected_cause_ranks_first)
{
    struct host_simulator *host = create_host();
    size_t right = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        SCOPED(inquiry_deinit) struct inquiry inquiry;
        ask(host, &scenarios[i], WINDOWS, &inquiry);
        SCOPED_FREE char *text = text_of(&inquiry.report);
        right += ranks_first(&scenarios[i], &inquiry.report);
        if (!ranks_first(&scenarios[i], &inquiry.report) || getenv("SHOW_REPORTS"))
            printf("--- %s\n%s", scenarios[i].name, text);
    }
    host_simulator_destroy(host);
    print_message("the cause ranks first in %zu of %zu scenarios\n", right, ARRAY_LENGTH(scenarios));
    assert_true(right * 10 >= ARRAY_LENGTH(scenarios) * 9);
}

TEST(an_unchanged_host_gives_no_finding)
{
    struct host_simulator *host = create_host();
    int false_alarms = 0;
    for (int pair = 0; pair < 100; pair++) {
        SCOPED(inquiry_deinit) struct inquiry inquiry;
        ask(host, &(struct scenario){.change_at = 0}, 12 + pair % 3 * 3, &inquiry);
        SCOPED_FREE char *text = text_of(&inquiry.report);
        if (inquiry.report.findings.count)
            false_alarms++;
        else
            assert_contains(text, "Nothing changed");
    }
    host_simulator_destroy(host);
    print_message("%d of 100 unchanged pairs give a finding\n", false_alarms);
    assert_true(false_alarms <= 5);
}

static void ask_about(const char *name, int windows, int change_at, struct inquiry *inquiry)
{
    size_t i = 0;
    while (!text_equals(scenarios[i].name, name))
        i++;
    struct scenario scenario = scenarios[i];
    scenario.change_at = change_at;
    struct host_simulator *host = create_host();
    ask(host, &scenario, windows, inquiry);
    host_simulator_destroy(host);
}

static int64_t window_start(int index)
{
    return SIMULATED_START + 10 * SECOND * index;
}

TEST(one_cause_is_one_finding_with_its_path_and_beginning)
{
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    ask_about("a new caller", 30, 14, &inquiry);
    const struct finding *finding = inquiry.report.findings.items;
    assert_int_equal(inquiry.report.findings.count, 1);
    assert_int_equal(finding->change, CHANGE_NEW);
    assert_string_equal(finding->first_new, "audit");
    assert_int_equal(finding->path.depth, 5);
    assert_string_equal(finding->path.calls[3], "audit");
    assert_true(fabs(finding->level[AFTER] - 0.4) < 0.05);
    assert_int_equal(finding->began, window_start(14));
    assert_true(inquiry.report.extent[BEFORE].end <= window_start(14));
}

TEST(a_function_with_several_callers_is_one_finding)
{
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    ask_about("a lock with three callers", 18, 12, &inquiry);
    assert_int_equal(inquiry.report.findings.count, 1);
    assert_true(fabs(inquiry.report.findings.items->level[AFTER] - 0.6) < 0.06);
}

TEST(softirq_work_is_totalled_and_its_payers_are_named)
{
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    ask_about("a flood that hides in other tasks", 18, 12, &inquiry);
    assert_true(fabs(inquiry.report.softirqs.items->level[AFTER] - 0.6) < 0.06);
    SCOPED_FREE char *text = text_of(&inquiry.report);
    assert_contains(text, "nft_do_chain in softirq NET_RX on CPU 2 (netfilter)");
    assert_contains(text, "idle time 0.");
    assert_contains(text, "database 0.");
    assert_contains(text, "web 0.");
}

TEST(softirq_work_on_several_cpus_is_not_blamed_on_a_process)
{
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    ask_about("softirq time outside any handler", 18, 12, &inquiry);
    SCOPED_FREE char *text = text_of(&inquiry.report);
    assert_contains(text, "handle_softirqs in softirq work on several CPUs");
}

TEST(a_young_history_is_split_where_the_load_changed)
{
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    ask_about("a new process", 5, 3, &inquiry);
    assert_int_equal(inquiry.report.extent[AFTER].start, window_start(3));
    assert_string_equal(inquiry.report.findings.items->comm, "gzip");
    assert_true(inquiry.report.findings.items->whole_process);
}

/* Asks about a host that runs nothing but @loads. */
static char *report_on(const struct load *loads, size_t count, int windows, int change_at)
{
    struct host_simulator *host = host_simulator_create(loads, count);
    int64_t now = host_simulator_run(host, loads, count, windows, change_at);
    SCOPED(inquiry_deinit) struct inquiry inquiry;
    assert_succeeds(inquiry_run(&inquiry, &(struct inquiry_options){0}, &(struct view){0},
                                host_simulator_reader(host), now));
    host_simulator_destroy(host);
    return text_of(&inquiry.report);
}

TEST(a_hot_call_in_a_nearly_idle_server_is_not_a_new_process)
{
    struct load loads[] = {{"web", "main;serve;respond", 0.008, 0.008, 0, LOAD_STEP},
                           {"web", "main;serve;validate;backtrack", 0, 0.9, 0, LOAD_STEP}};
    SCOPED_FREE char *gained = report_on(loads, 2, 18, 12);
    assert_contains(gained, "new code from validate down");

    loads[1].before = 0.9;
    loads[1].after = 0;
    SCOPED_FREE char *lost = report_on(loads, 2, 18, 12);
    assert_contains(lost, "no longer runs");

    loads[0].after = 0.9;
    SCOPED_FREE char *woken = report_on(loads, 1, 18, 12);
    assert_contains(woken, "the process is new, or was idle");
}

TEST(a_baseline_ends_before_a_cause_that_the_totals_hide)
{
    const struct load loads[] = {{"web", "main;serve", 0.9, 0.5, 0, LOAD_STEP},
                                 {"gzip", "main;deflate", 0, 0.4, 0, LOAD_STEP}};
    for (int change_at = 15; change_at <= 17; change_at++) {
        SCOPED_FREE char *text = report_on(loads, 2, 24, change_at);
        assert_contains(text, "deflate in gzip\n   0.00 -> 0.");
        assert_contains(text, "the process is new");
    }
}

TEST(a_long_way_through_the_kernel_keeps_the_code_that_asked_for_it)
{
    const struct load load = {"web",
                              "main;serve;load;stat" SYSCALL "vfs_fstatat_[k];filename_lookup_[k];"
                              "path_lookupat_[k];link_path_walk_[k];walk_component_[k];lookup_fast_[k]",
                              0.2,
                              0.6,
                              0,
                              LOAD_STEP};
    SCOPED_FREE char *text = report_on(&load, 1, 18, 12);
    assert_contains(text, "\n   ... > load > stat > ... > ");
    assert_contains(text, " > walk_component > lookup_fast\n");
}

TEST(a_spin_lock_belongs_to_no_subsystem)
{
    assert_null(subsystem_of("_raw_spin_unlock_irq", "[kernel]"));
    assert_null(subsystem_of("raw_spin_rq_lock_nested", "[kernel]"));
    assert_string_equal(subsystem_of("raw_sendmsg", "[kernel]"), "IP");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spin_lock_belongs_to_no_subsystem),
        SYMBOL_TEST(the_injected_cause_ranks_first),
        SYMBOL_TEST(an_unchanged_host_gives_no_finding),
        SYMBOL_TEST(one_cause_is_one_finding_with_its_path_and_beginning),
        SYMBOL_TEST(a_function_with_several_callers_is_one_finding),
        SYMBOL_TEST(softirq_work_is_totalled_and_its_payers_are_named),
        SYMBOL_TEST(softirq_work_on_several_cpus_is_not_blamed_on_a_process),
        SYMBOL_TEST(a_young_history_is_split_where_the_load_changed),
        SYMBOL_TEST(a_hot_call_in_a_nearly_idle_server_is_not_a_new_process),
        SYMBOL_TEST(a_baseline_ends_before_a_cause_that_the_totals_hide),
        SYMBOL_TEST(a_long_way_through_the_kernel_keeps_the_code_that_asked_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
