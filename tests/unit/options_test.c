#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/scope.h"
#include "lib/base/units.h"
#include "tests/unit/check.h"

struct settings {
    bool all, inverted;
    int64_t duration;
    const char *title;
};

static const struct option_spec own[] = {
    {"all", 'a', NULL, "Everything", option_set_flag, offsetof(struct settings, all)},
    {"duration", 'd', "TIME", "How long\nto run", option_set_duration, offsetof(struct settings, duration)},
    {0},
};

static const struct option_spec borrowed[] = {
    {"inverted", 0, NULL, NULL, option_set_flag, offsetof(struct settings, inverted)},
    {"title", 0, "TEXT", NULL, option_set_string, offsetof(struct settings, title)},
    {"total", 0, "N", NULL, option_ignore, 0},
    {0},
};

static struct settings settings;
static const struct option_group groups[] = {
    {"Own", own, &settings, false}, {NULL, borrowed, &settings, true}, {0}};
static struct command_line line;

static struct error *parse(bool stop_at_operand, char **words)
{
    int count = 0;
    while (words[count])
        count++;
    command_line_deinit(&line);
    line = (struct command_line){.groups = groups, .stop_at_operand = stop_at_operand};
    settings = (struct settings){0};
    return command_line_parse(&line, count, words);
}

#define PARSE(...) parse(false, (char *[]){"program", __VA_ARGS__, NULL})

TEST(takes_every_spelling_of_a_value)
{
    assert_succeeds(PARSE("-ad5m", "file", "--title", "-x", "-"));
    assert_true(settings.all);
    assert_int_equal(settings.duration, 300 * SECOND);
    assert_string_equal(settings.title, "-x");
    assert_int_equal(line.operands.count, 2);
    assert_succeeds(PARSE("--title=a=b", "--", "--all"));
    assert_string_equal(settings.title, "a=b");
    assert_false(settings.all);
}

TEST(leaves_the_options_of_a_command_alone)
{
    assert_succeeds(parse(true, (char *[]){"program", "-d", "1", "ls", "-a", NULL}));
    assert_false(settings.all);
    assert_string_equal(line.operands.items[1], "-a");
    assert_null(line.operands.items[2]);
}

TEST(abbreviates_only_where_a_group_allows_it)
{
    assert_succeeds(PARSE("--invert"));
    assert_true(settings.inverted);
    assert_fails_with(PARSE("--dur=1"), "unknown option --dur");
    assert_fails_with(PARSE("--t=1"), "ambiguous");
    assert_fails_with(options_set(groups, "invert", NULL), "unknown option");
}

TEST(names_the_option_at_fault)
{
    assert_fails_with(PARSE("-d"), "-d needs a value");
    assert_fails_with(PARSE("--duration=0"), "--duration: ");
    assert_fails_with(PARSE("--all=perhaps"), "--all: 'perhaps'");
    assert_fails_with(PARSE("-az"), "unknown option -z");
}

TEST(help_is_aligned_and_hides_options_without_text)
{
    struct sink sink;
    sink_init_memory(&sink);
    options_write_help(groups, &sink);
    SCOPED_FREE char *help = sink_take(&sink, NULL);
    assert_string_equal(help, "\nOwn:\n"
                              "  -a, --all                   Everything\n"
                              "  -d, --duration TIME         How long\n"
                              "                              to run\n");
}

TEST(durations)
{
    static const struct {
        const char *text;
        int64_t value;
    } good[] = {{"30", 30 * SECOND},        {"0.5", SECOND / 2},      {"250us", 250000},
                {"500ms", SECOND / 2},      {"1h30m", 5400 * SECOND}, {"7d", 604800 * SECOND},
                {"2 minutes", 120 * SECOND}};
    static const char *const bad[] = {"", "s", "-1", "1x", "1h30", "inf", "0x10", "1e3", "99999999999d"};
    int64_t value;
    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        assert_succeeds(parse_duration(good[i].text, &value));
        assert_int_equal(value, good[i].value);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_fails_with(parse_duration(bad[i], &value), "is not a duration");
}

TEST(sizes_and_integers)
{
    static const char *const bad[] = {"", "M", "-1", "1X", "1MM", "99999999999T"};
    uint64_t size;
    assert_succeeds(parse_size("2GiB", &size));
    assert_int_equal(size, 2ULL << 30);
    assert_succeeds(parse_size("1.5k", &size));
    assert_int_equal(size, 1536);
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_fails_with(parse_size(bad[i], &size), "is not a size");
    int64_t number;
    assert_fails_with(parse_integer("11", 1, 10, &number), "from 1 to 10");
    assert_fails_with(parse_integer("99999999999999999999", 0, INT64_MAX, &number), "whole number");
}

TEST(formats_for_people)
{
    assert_string_equal(format_duration(250 * MILLISECOND).text, "250 ms");
    assert_string_equal(format_duration(5400 * SECOND).text, "1h30m");
    assert_string_equal(format_size(1536 * 1024).text, "1.5 MiB");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_every_spelling_of_a_value),
        cmocka_unit_test(leaves_the_options_of_a_command_alone),
        cmocka_unit_test(abbreviates_only_where_a_group_allows_it),
        cmocka_unit_test(names_the_option_at_fault),
        cmocka_unit_test(help_is_aligned_and_hides_options_without_text),
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes_and_integers),
        cmocka_unit_test(formats_for_people),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
