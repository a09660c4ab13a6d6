/*
 * Asks a bare `why` about seeded hosts. FIRST_SEED and SEEDS choose other hosts, and SHOW_REPORTS prints
 * the reports that are right too.
 */
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/time_range.h"
#include "lib/profile/counters.h"
#include "tests/unit/check.h"
#include "tests/unit/service_model.h"

static const char *const fault_names[FAULTS] = {"unchanged",  "less traffic", "lock",      "upstream",
                                                "disk",       "quota",        "neighbour", "leak",
                                                "regression", "steal",        "OOM kill"};

static unsigned setting(const char *name, unsigned otherwise)
{
    return getenv(name) ? (unsigned)strtoul(getenv(name), NULL, 10) : otherwise;
}

static bool has_frame(const struct cause *cause, const char *name)
{
    for (size_t i = 0; i < cause->path.depth; i++)
        if (text_starts_with(cause->path.calls[i], name))
            return true;
    return false;
}

static bool is_right(const struct modelled_host *host, enum fault fault, const struct report *report)
{
    const struct cause *first = report->causes.items;
    bool blames_more_than_a_fall = false;
    vector_for_each (cause, &report->causes) {
        assert_string_not_equal(cause->comm, "smolderd");
        assert_null(strchr(cause->path.named, '+'));
        blames_more_than_a_fall |= cause->kind != CAUSE_CPU;
    }
    if (fault == FAULT_NONE)
        return !report->causes.count;
    if (fault == FAULT_LESS_TRAFFIC)
        return !blames_more_than_a_fall;
    return report->causes.count && strstr(host->kinds, cause_kind_name(first->kind)) &&
           (!host->comm || text_equals(first->comm, host->comm)) &&
           (!host->frame || has_frame(first, host->frame));
}

static unsigned count_right(enum fault fault, unsigned seeds)
{
    unsigned right = 0;
    for (unsigned seed = setting("FIRST_SEED", 0), end = seed + seeds; seed < end; seed++) {
        SCOPED(modelled_host_deinit) struct modelled_host host;
        modelled_host_init(&host, fault, seed);
        SCOPED(inquiry_deinit) struct inquiry inquiry;
        assert_succeeds(inquiry_run(&inquiry, &(struct inquiry_options){0}, &(struct view){0},
                                    modelled_host_reader(&host), host.now));
        bool is_good = is_right(&host, fault, &inquiry.report);
        right += is_good;
        if (is_good && !getenv("SHOW_REPORTS"))
            continue;
        SCOPED(sink_deinit) struct sink text;
        sink_init_memory(&text);
        report_write_text(&inquiry.report, &text);
        printf("--- %s, seed %u, at %s: %s\n%.*s", fault_names[fault], seed,
               format_time(host.fault.start).text, host.description, (int)text.length, text.bytes);
    }
    print_message("%s: %u of %u are right\n", fault_names[fault], right, seeds);
    return right;
}

TEST(the_true_cause_ranks_first)
{
    unsigned seeds = setting("SEEDS", 15), right = 0, all = 0;
    for (enum fault fault = FAULT_LOCK; fault < FAULTS; fault++, all += seeds)
        right += count_right(fault, seeds);
    print_message("all faults: %u of %u are right\n", right, all);
    assert_true(right * 100 >= all * 95);
}

TEST(an_unchanged_host_gives_no_cause)
{
    unsigned seeds = setting("SEEDS", 100);
    assert_true(count_right(FAULT_NONE, seeds) * 100 >= seeds * 98);
}

TEST(a_fall_in_traffic_is_not_waiting)
{
    unsigned seeds = setting("SEEDS", 50);
    assert_true(count_right(FAULT_LESS_TRAFFIC, seeds) * 100 >= seeds * 98);
}

/* Scales one of the values of each row from @since on. */
static void scale_rows(struct profile *profile, int64_t since, size_t value, double factor)
{
    for (size_t row = 0; row < profile->rows.count; row++)
        if (profile->rows.items[row].time >= since)
            profile_row_values(profile, row)[value] *= factor;
}

TEST(a_little_steal_does_not_explain_a_target_that_stopped)
{
    for (unsigned seed = 0; seed < 10; seed++) {
        SCOPED(modelled_host_deinit) struct modelled_host host;
        modelled_host_init(&host, FAULT_STEAL, seed);
        struct profile *cpu = &host.streams[HISTORY_CPU];
        profile_set_attribute(cpu, ATTRIBUTE_TARGET, "pid 812");
        for (size_t value = 0; value < cpu->value_count; value++)
            scale_rows(cpu, host.fault.start - 10 * SECOND, value, 0);
        scale_rows(&host.streams[HISTORY_COUNTERS], 0, COUNTER_STEAL, 0.3);
        SCOPED(inquiry_deinit) struct inquiry inquiry;
        assert_succeeds(inquiry_run(&inquiry, &(struct inquiry_options){0}, &(struct view){0},
                                    modelled_host_reader(&host), host.now));
        vector_for_each (cause, &inquiry.report.causes)
            assert_int_not_equal(cause->kind, CAUSE_STALL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_true_cause_ranks_first),
        cmocka_unit_test(an_unchanged_host_gives_no_cause),
        cmocka_unit_test(a_fall_in_traffic_is_not_waiting),
        cmocka_unit_test(a_little_steal_does_not_explain_a_target_that_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
