/* Takes its input for a config file, and its lines for flags. They hold times, sizes and lists. */
#include "daemon/http/listener.h"
#include "daemon/settings.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/kind.h"
#include "lib/explain/inquiry.h"
#include "render/drawing.h"
#include "tests/fuzz/support.h"

#define NOW (1798168320 * SECOND)

struct query {
    struct inquiry_options times;
    struct view view;
    struct drawing drawing;
    struct kind_options kind;
    struct option_group groups[6];
};

static void query_init(struct query *query)
{
    *query = (struct query){.groups = {
                                {NULL, time_range_option_specs, &query->times.period, false},
                                {NULL, baseline_option_specs, &query->times, false},
                                {NULL, view_option_specs, &query->view, false},
                                {NULL, drawing_option_specs, &query->drawing, true},
                                {NULL, kind_option_specs, &query->kind, false},
                            }};
}

static void query_deinit(struct query *query)
{
    view_deinit(&query->view);
}

static void load_config(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file config = fuzz_file_create(bytes, size);
    /* The flag wins, so the input cannot have another file read. */
    SCOPED(fuzz_file_deinit) struct fuzz_file token = fuzz_file_create("secret", strlen("secret"));
    char *arguments[] = {"smolderd", "--config", config.path, "--token-file", token.path, NULL};
    struct settings *settings;
    if (!fuzz_succeeded(settings_load(ARRAY_LENGTH(arguments) - 1, arguments, &settings)))
        return;
    REQUIRE(settings_sample_alike(settings, settings) && !settings_need_restart(settings, settings));
    settings_destroy(settings);
}

static void resolve_times(const struct time_range_options *times)
{
    struct time_range range;
    if (!fuzz_succeeded(time_range_resolve(times, NOW, &range)))
        return;
    int64_t again;
    REQUIRE(range.start > 0 && range.end > range.start);
    REQUIRE(!parse_time(format_epoch_time(range.start).text, NOW, &again) && again == range.start);
}

static void parse_flags(char *text)
{
    SCOPED_VECTOR(char *) arguments = {0};
    vector_push(&arguments, "smolder");
    while (text)
        vector_push(&arguments, strsep(&text, "\n"));
    vector_push(&arguments, NULL);
    SCOPED(query_deinit) struct query query;
    query_init(&query);
    SCOPED(command_line_deinit) struct command_line line = {.groups = query.groups};
    if (fuzz_succeeded(command_line_parse(&line, (int)arguments.count - 1, arguments.items)))
        resolve_times(&query.times.period);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_set_time_zone();
    load_config(bytes, size);
    SCOPED_FREE char *text = memory_copy(bytes, size);
    host_is_loopback(text);
    parse_flags(text);
    return 0;
}
