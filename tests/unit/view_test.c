#include "lib/base/scope.h"
#include "tests/unit/check.h"
#include "tests/unit/output_fixture.h"

static void assert_view(const char *options, const char *expected)
{
    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    fixture_add(&profile, "comm=web,cpu=0,context=user", "main;parse_[i];scan", 1);
    fixture_add(&profile, "comm=web,cpu=1,context=kernel", "main;read;sys_read_[k]", 2);
    fixture_add(&profile, "comm=db,cpu=1,context=user", "main;read", 4);
    fixture_add(&profile, "comm=swapper,cpu=1,context=softirq,softirq=NET_RX", "idle_[k];rx_[k]", 8);
    fixture_add(&profile, "comm=swapper,cpu=0,context=idle", "idle_[k]", 16);
    SCOPED_FREE char *folded = fixture_export(&profile, "folded", options);
    assert_string_equal(folded, expected);
}

#define DB "db;main;read 4\n"
#define IDLE "swapper;idle_[k] 16\n"
#define SOFTIRQ "swapper;idle_[k];rx_[k] 8\n"
#define WEB_PARSE "web;main;parse_[i];scan 1\n"
#define WEB_READ "web;main;read;sys_read_[k] 2\n"

TEST(idle_samples_are_hidden_until_asked_for)
{
    assert_view("", DB SOFTIRQ WEB_PARSE WEB_READ);
    assert_view("idle", DB IDLE SOFTIRQ WEB_PARSE WEB_READ);
    assert_view("only=context=idle", IDLE);
    assert_view("only=comm=swapper", SOFTIRQ);
}

TEST(one_key_means_either_and_two_mean_both)
{
    assert_view("only=comm=w*&only=comm=db", DB WEB_PARSE WEB_READ);
    assert_view("only=comm=web&only=cpu=1&only=comm=db", DB WEB_READ);
    assert_view("only=comm!=web&only=comm!=db", SOFTIRQ);
    assert_view("only=softirq=*", SOFTIRQ);
    assert_view("only=softirq!=NET_RX", DB WEB_PARSE WEB_READ);
    assert_view("only=unit=x", "");
}

TEST(cpu_takes_a_list)
{
    assert_view("only=cpu=0-1", DB SOFTIRQ WEB_PARSE WEB_READ);
    assert_view("only=cpu=0,2-7", WEB_PARSE);
    assert_view("only=cpu!=1-3", WEB_PARSE);
    assert_view("only=cpu=[1-3]&only=comm=db", DB);
    assert_view("only=cpu=0-1x", "");
}

TEST(labels_become_roots)
{
    assert_view("only=context=softirq&by=softirq,cpu", "NET_RX;1;idle_[k];rx_[k] 8\n");
    assert_view("only=comm=db&by=softirq", "[no softirq];main;read 4\n");
    assert_view("only=comm=db&by=none", "main;read 4\n");
}

TEST(patterns_see_frames_that_are_then_left_out)
{
    assert_view("focus=^read$", DB WEB_READ);
    assert_view("focus=scan&focus=rx", SOFTIRQ WEB_PARSE);
    assert_view("focus=main&ignore=sys_", DB WEB_PARSE);
    assert_view("focus=sys_read&stacks=user", "web;main;read 2\n");
    assert_view("focus=parse&no-inline", "web;main;scan 1\n");
}

TEST(cutting_stacks_keeps_the_total)
{
    assert_view("stacks=kernel", "db 4\n" SOFTIRQ "web 1\nweb;sys_read_[k] 2\n");
    assert_view("stacks=user&by=none", "[kernel] 8\nmain;parse_[i];scan 1\nmain;read 6\n");
}

TEST(another_value_can_be_drawn)
{
    assert_view("only=comm=db&value=cpu", "db;main;read 4000\n");
}

TEST(mistakes_are_usage_errors)
{
    SCOPED(view_deinit) struct view view = {0};
    const struct option_group groups[] = {{.specs = view_option_specs, .settings = &view}, {0}};
    assert_fails_with(options_set(groups, "only", "comm"), "is not KEY=GLOB");
    assert_fails_with(options_set(groups, "only", "process=x"), "no label 'process'");
    assert_fails_with(options_set(groups, "by", "comm,"), "no label ''");
    assert_fails_with(options_set(groups, "focus", "a("), "not a regular expression");
    assert_fails_with(options_set(groups, "stacks", "both"), "not user or kernel");

    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    view.any_label = true;
    assert_succeeds(options_set(groups, "by", "tenant"));
    assert_fails_with(view_check(&view, &profile), "no label 'tenant'");
    fixture_add(&profile, "tenant=a", "main", 1);
    assert_succeeds(view_check(&view, &profile));
    view.value = "bytes";
    assert_fails_with(view_check(&view, &profile), "no value 'bytes'");
}

static void add_sample(struct profile *profile, const char *build_id, uint64_t address, uint32_t line,
                       int64_t time)
{
    struct frame frame = {.address = address, .line = line, .name = profile_intern(profile, line ? "f" : "")};
    frame.file = profile_intern(profile, "/src/f.c");
    frame.module = profile_add_module(profile, "/bin/app", build_id);
    struct label label = {profile_intern(profile, "pid"), profile_intern(profile, "7")};
    struct row row = {stack_trie_push(&profile->stacks, STACK_EMPTY, profile_add_frame(profile, &frame)),
                      profile_add_labels(profile, &label, 1), time};
    profile_add_row(profile, row, (double[]){1, 1});
    profile_add_span(profile, (struct span){time, time + 10});
}

TEST(display_merges_frames_and_filtering_keeps_them)
{
    SCOPED(profile_deinit) struct profile profile;
    fixture_profile_init(&profile);
    add_sample(&profile, "aa", 0x10, 1, 100);
    add_sample(&profile, "aa", 0x14, 1, 110);
    add_sample(&profile, "bb", 0x20, 2, 120);
    add_sample(&profile, "bb", 0x30, 0, 130);
    SCOPED_FREE char *lines = fixture_export(&profile, "folded", "lines");
    assert_string_equal(lines, "app+0x30 1\nf (f.c:1) 2\nf (f.c:2) 1\n");

    struct view view = {.range = {115, 130}};
    SCOPED(view_result_deinit) struct view_result shown = {0};
    assert_succeeds(view_display(&view, &profile, &shown));
    assert_int_equal(shown.profile.rows.count, 1);
    assert_true(profile_total(&shown.profile, 0) == 2);

    SCOPED(view_result_deinit) struct view_result kept = {0};
    assert_succeeds(view_filter(&view, &profile, &kept));
    assert_int_equal(kept.profile.rows.count, 2);
    assert_int_equal(profile_extent(&kept.profile).start, 110);
    assert_int_equal(profile_extent(&kept.profile).end, 130);
    const struct row *row = &kept.profile.rows.items[1];
    assert_int_equal(row->time, 120);
    assert_int_equal(profile_leaf(&kept.profile, row->stack)->address, 0x20);
    assert_int_not_equal(row->labels, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_samples_are_hidden_until_asked_for),
        cmocka_unit_test(one_key_means_either_and_two_mean_both),
        cmocka_unit_test(cpu_takes_a_list),
        cmocka_unit_test(labels_become_roots),
        cmocka_unit_test(patterns_see_frames_that_are_then_left_out),
        cmocka_unit_test(cutting_stacks_keeps_the_total),
        cmocka_unit_test(another_value_can_be_drawn),
        cmocka_unit_test(mistakes_are_usage_errors),
        cmocka_unit_test(display_merges_frames_and_filtering_keeps_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
