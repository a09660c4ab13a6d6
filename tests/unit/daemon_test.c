/* The parts of the daemon whose limits a live test cannot reach in good time. */
#include "daemon/broker/broker.h"
#include "daemon/http/admission.h"
#include "daemon/pipeline/slice_queue.h"
#include "daemon/pipeline/watchdog.h"
#include "daemon/push/pyroscope.h"
#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/collect/cpu_time.h"
#include "tests/unit/check.h"

static void test_broker_opens_only_plain_sampling_events(void **state)
{
    (void)state;
    const struct perf_request usual = {.attributes = {.size = sizeof(struct perf_event_attr),
                                                      .type = PERF_TYPE_SOFTWARE,
                                                      .config = PERF_COUNT_SW_CPU_CLOCK,
                                                      .sample_period = SECOND / 99,
                                                      .sample_type = PERF_SAMPLE_CALLCHAIN}};
    assert_true(broker_allows(&usual));
    struct perf_request odd[7] = {usual, usual, usual, usual, usual, usual, usual};
    odd[0].attributes.type = PERF_TYPE_TRACEPOINT;
    odd[1].attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
    odd[2].attributes.sample_type |= PERF_SAMPLE_PHYS_ADDR;
    odd[3].attributes.sigtrap = 1;
    odd[4].attributes.sample_period = 1;
    odd[5].attributes.size += 8;
    odd[6].attributes.config1 = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(odd); i++)
        assert_false(broker_allows(&odd[i]));
}

static void test_a_full_queue_keeps_a_count_and_a_closed_one_drains(void **state)
{
    (void)state;
    struct slice_queue queue = {0};
    struct collector *collector = collector_create(&(struct collector_options){0});
    struct stream *stream = collector_add_stream(collector, &cpu_time_schema);
    for (int64_t i = 0; i < SLICE_QUEUE_LENGTH + 9; i++) {
        collector_header(stream)->quality[QUALITY_SAMPLES] = 7;
        struct window *window = collector_seal(stream, (struct span){i + 1, i + 2});
        slice_queue_add(&queue, (struct slice){.windows = {window}, .sealed_at = i});
    }
    collector_destroy(collector);
    struct slice slice;
    slice_queue_close(&queue);
    for (int64_t i = 0; slice_queue_take(&queue, &slice) && slice.windows[0]; i++) {
        assert_int_equal(slice.sealed_at, i);
        window_destroy(slice.windows[0]);
    }
    assert_int_equal(slice.write_off->quality[QUALITY_LOST], 10 * 7);
    assert_int_equal(profile_extent(slice.write_off).start, SLICE_QUEUE_LENGTH);
    assert_int_equal(profile_extent(slice.write_off).end, SLICE_QUEUE_LENGTH + 10);
    profile_destroy(slice.write_off);
    assert_false(slice_queue_take(&queue, &slice));
    assert_int_equal(queue.bytes, 0);
}

static void test_work_waits_for_a_turn_and_for_unread_answers(void **state)
{
    (void)state;
    struct admission admission = {0};
    struct ticket tickets[MAX_WORKING_REQUESTS] = {0}, late = {0};
    for (size_t i = 0; i < MAX_WORKING_REQUESTS; i++)
        assert_true(admission_begin_work(&admission, &tickets[i], 0));
    assert_false(admission_begin_work(&admission, &late, 0));
    admission_end_work(&admission, &tickets[0], MAX_UNSENT_BYTES);
    assert_false(admission_begin_work(&admission, &late, 0));
    admission_leave(&admission, &tickets[0]);
    assert_true(admission_begin_work(&admission, &late, 0));
}

/* Returns how many uploads a window of @rows distinct functions takes, or 0 if it does not all fit. */
static size_t count_uploads(size_t rows, int name_length)
{
    SCOPED(profile_deinit) struct profile window;
    profile_init(&window);
    profile_add_value_type(&window, "samples", "count");
    profile_add_span(&window, (struct span){SECOND, 11 * SECOND});
    for (size_t i = 0; i < rows; i++) {
        SCOPED_FREE char *name = string_format("%0*zu", name_length, i);
        frame_id frame = profile_add_named_frame(&window, FRAME_USER, name);
        profile_add_row(&window, (struct row){.stack = stack_trie_push(&window.stacks, STACK_EMPTY, frame)},
                        (double[]){1});
    }
    struct upload_list uploads = {0};
    size_t count = pyroscope_encode(&window, NULL, &uploads) ? uploads.count : 0;
    vector_for_each (upload, &uploads) {
        uint32_t plain_size; /* gzip ends with it. */
        memcpy(&plain_size, upload->body + upload->size - sizeof(plain_size), sizeof(plain_size));
        assert_in_range(plain_size, 1, PYROSCOPE_MAX_BYTES);
        assert_true(upload == uploads.items || upload->span.start > upload[-1].span.start);
        upload_deinit(upload);
    }
    vector_deinit(&uploads);
    return count;
}

static void test_big_windows_are_split_for_pyroscope(void **state)
{
    (void)state;
    assert_int_equal(count_uploads(PYROSCOPE_MAX_SAMPLES, 8), 1);
    assert_int_equal(count_uploads(PYROSCOPE_MAX_SAMPLES + 1, 8), 2);
    assert_int_equal(count_uploads(1000, 3000), 4);
    assert_int_equal(count_uploads(1, PYROSCOPE_MAX_BYTES), 0);
}

static void test_the_push_url_is_completed_once(void **state)
{
    (void)state;
    static const char *const servers[] = {"http://ingest", "http://ingest/", "http://ingest/ingest"};
    for (size_t i = 0; i < ARRAY_LENGTH(servers); i++) {
        SCOPED_FREE char *url = pyroscope_ingest_url(servers[i]);
        assert_string_equal(url, "http://ingest/ingest");
    }
    SCOPED_FREE char *labels = pyroscope_labels("a,b", &(struct string_list){0});
    assert_string_equal(labels, "host=a_b");
}

static void test_each_service_gets_an_upload_under_a_name_that_pyroscope_takes(void **state)
{
    (void)state;
    static const char *const keys[] = {"container_name", "unit", "comm"};
    static const char *const rows[][3] = {
        {"cart", "cri-1.scope", "java"}, {"", "getty@tty1.service", "agetty"},
        {"", "", "kworker/0:1"},         {"", "", "kworker/1:2"},
        {"", "", "a {b}\xff"},           {"", "", ""},
        {"", "session-4.scope", "make"}, {"", "run-u7.service", "make"}};
    SCOPED(profile_deinit) struct profile window;
    profile_init(&window);
    profile_add_value_type(&window, "samples", "count");
    profile_add_span(&window, (struct span){SECOND, 11 * SECOND});
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++) {
        struct label labels[ARRAY_LENGTH(keys)];
        for (size_t key = 0; key < ARRAY_LENGTH(keys); key++)
            labels[key] =
                (struct label){profile_intern(&window, keys[key]), profile_intern(&window, rows[i][key])};
        struct row row = {.labels = profile_add_labels(&window, labels, ARRAY_LENGTH(labels))};
        profile_add_row(&window, row, (double[]){1});
    }
    static const char *const cases[][2] = {{NULL, "smolder,"},
                                           {"container_name", "smolder,cart,"},
                                           {"auto", "smolder,cart,getty_tty1.service,kworker,a__b__,make,"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct upload_list uploads = {0};
        assert_true(pyroscope_encode(&window, cases[i][0], &uploads));
        struct sink names;
        sink_init_memory(&names);
        vector_for_each (upload, &uploads) {
            sink_printf(&names, "%s,", upload->service);
            upload_deinit(upload);
        }
        vector_deinit(&uploads);
        SCOPED_FREE char *text = sink_take(&names, NULL);
        assert_string_equal(text, cases[i][1]);
    }
}

/* A minute of looks at a thread that gets nothing done, and uses @cpu_time between any two. */
static struct thread_watch watch_for_a_minute(int64_t cpu_time, bool is_runnable)
{
    struct thread_watch watch = {0};
    for (int look = 1; look <= 60; look++)
        thread_watch_update(&watch, (struct thread_look){0, look * cpu_time, is_runnable}, SECOND);
    return watch;
}

static void test_the_watchdog_tells_a_hung_thread_from_a_starved_one(void **state)
{
    (void)state;
    assert_int_equal(watch_for_a_minute(0, false).blocked, 60 * SECOND);
    assert_int_equal(watch_for_a_minute(SECOND, true).spun, 60 * SECOND);
    struct thread_watch starved = watch_for_a_minute(0, true), swapping = watch_for_a_minute(1000, false);
    assert_int_equal(starved.blocked + starved.spun + swapping.blocked, 0);
    assert_true(swapping.spun < MILLISECOND);

    struct thread_watch paused = {0};
    thread_watch_update(&paused, (struct thread_look){0, 600 * SECOND, true}, SECOND);
    assert_int_equal(paused.spun, SECOND);
    thread_watch_update(&paused, (struct thread_look){1, 601 * SECOND, true}, SECOND);
    assert_int_equal(paused.spun, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_broker_opens_only_plain_sampling_events),
        cmocka_unit_test(test_a_full_queue_keeps_a_count_and_a_closed_one_drains),
        cmocka_unit_test(test_work_waits_for_a_turn_and_for_unread_answers),
        cmocka_unit_test(test_big_windows_are_split_for_pyroscope),
        cmocka_unit_test(test_the_push_url_is_completed_once),
        cmocka_unit_test(test_each_service_gets_an_upload_under_a_name_that_pyroscope_takes),
        cmocka_unit_test(test_the_watchdog_tells_a_hung_thread_from_a_starved_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
