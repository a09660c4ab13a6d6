/*
 * Takes its input for the records in a perf ring, and replays them into the collector: the process table,
 * the unwinder and naming. The vDSO is the one module that can be opened.
 */
#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/scope.h"
#include "lib/collect/cpu_time.h"
#include "lib/source/perf/record.h"
#include "lib/source/replay.h"
#include "lib/unwind/arch/arch.h"
#include "tests/fuzz/support.h"

/* The monotonic clock starts at boot. */
#define LATEST_TIME (INT64_C(1) << 60)

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
                               "ffffffff81000100 T do_idle\n"
                               "ffffffff81000200 T asm_common_interrupt\n"
                               "ffffffff81000300 T handle_softirqs\n"
                               "ffffffff81000400 T net_rx_action\n"
                               "ffffffff81000500 T do_exit\n"
                               "ffffffff81000600 T _etext\n";

static void add_record(struct replay *replay, struct perf_event_header header, const void *bytes)
{
    static const struct perf_record_layout layout = {
        .sample_type = PERF_RECORD_IDENTITY | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
        .register_count = ARCH_REGISTER_COUNT,
        .max_chain = 8,
    };
    SCOPED_FREE void *record = memcpy(memory_allocate(header.size, 1), bytes, header.size);
    struct event event;
    uint64_t sender;
    if (!perf_record_parse(&layout, record, header.size, &event, &sender))
        return;
    REQUIRE(perf_record_time_offset(record) + sizeof(event.time) <= header.size);
    event.time &= LATEST_TIME - 1;
    SCOPED_FREE char *path = NULL;
    if (event.type == EVENT_MMAP && event.mmap.path[0] == '/')
        event.mmap.path = path = string_format("/dev/null%s", event.mmap.path);
    replay_add(replay, &event);
}

static void parse_ring(struct cursor ring, struct replay *replay)
{
    struct perf_event_header header;
    while (ring.left >= sizeof(header)) {
        memcpy(&header, ring.next, sizeof(header));
        const void *bytes = header.size >= sizeof(header) ? cursor_bytes(&ring, header.size) : NULL;
        if (!bytes)
            return;
        add_record(replay, header, bytes);
    }
}

static void name_window(const struct window *window, size_t choice)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(kallsyms, strlen(kallsyms));
    struct symbolizer *symbolizer;
    REQUIRE(!symbolizer_create(&(struct symbolizer_options){.kallsyms_path = file.path}, &symbolizer));
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    window_resolve(window, symbolizer, &profile);
    symbolizer_destroy(symbolizer);
    fuzz_use_profile(&profile, choice);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const enum unwind_method methods[] = {UNWIND_CACHED, UNWIND_CACHED, UNWIND_FRAME_POINTERS,
                                                 UNWIND_LIBUNWIND};
    SCOPED(replay_deinit) struct replay replay = {.register_count = ARCH_REGISTER_COUNT};
    parse_ring(cursor_over(bytes, size), &replay);
    struct collector *collector = collector_create(&(struct collector_options){
        .filter = {.everything = size % 5,
                   .children = true,
                   .names = &(struct string_list){(const char *[]){"ng*"}, 1, 1}},
        .method = methods[size % ARRAY_LENGTH(methods)],
    });
    struct cpu_time clock = cpu_time_start(collector, SECOND / 100);
    struct event_handler handler = cpu_time_handler(&clock);
    vector_for_each (event, &replay.events) {
        handler.handle(handler.context, event);
        if (event->cpu == 1)
            collector_sweep(collector, event->time);
    }
    struct window *window = collector_seal(clock.stream, (struct span){SECOND, 2 * SECOND});
    collector_destroy(collector);
    name_window(window, size);
    window_destroy(window);
    return 0;
}
