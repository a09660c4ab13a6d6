#include "tests/unit/host_simulator.h"

#include <fcntl.h>
#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/collect/cpu_time.h"
#include "lib/profile/merge.h"
#include "lib/unwind/arch/arch.h"
#include "tests/unit/symbol_fixture.h"

#define USER UINT64_C(0x555555555000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define WINDOW (10 * SECOND)

enum {
    RATE = 99,
    FUNCTION_BYTES = 16,
    SMALL_FUNCTIONS = 100,
    MAX_DEPTH = 32,
    PERF_IP = 8
};

struct host_simulator {
    struct string_table user, kernel; /* A function's id gives its address. */
    struct mapped_file program;
    char *path;
    struct symbolizer *symbolizer;
    struct profile history;
    unsigned short random[3];
    pid_t last_pid;
};

struct chains {
    uint64_t user[MAX_DEPTH], kernel[MAX_DEPTH]; /* Filled from the end. */
    size_t user_count, kernel_count;
    bool varies;
};

static uint64_t address_of(struct string_table *table, uint64_t base, const char *name, size_t length)
{
    return base + (uint64_t)string_table_intern(table, name, length) * FUNCTION_BYTES + 8;
}

static struct chains parse_stack(struct host_simulator *simulator, const char *stack)
{
    struct chains chains = {0};
    SCOPED_FREE char *names = string_format(
        "%s%s", strstr(stack, "_[k]") == stack + strcspn(stack, ";") - 4 ? "" : "_start;", stack);
    for (char *rest = names, *name; (name = strsep(&rest, ";"));) {
        chains.varies = text_equals(name, "*");
        if (text_ends_with(name, "_[k]"))
            chains.kernel[MAX_DEPTH - ++chains.kernel_count] =
                address_of(&simulator->kernel, KERNEL, name, strlen(name) - 4);
        else
            chains.user[MAX_DEPTH - ++chains.user_count] =
                chains.varies ? 0 : address_of(&simulator->user, USER, name, strlen(name));
    }
    return chains;
}

static void write_program(struct host_simulator *simulator)
{
    SCOPED_FILE FILE *source = fopen("program.s", "w");
    SCOPED_FILE FILE *kallsyms = fopen("kallsyms", "w");
    fprintf(source, ".globl _start\n.skip %d\n", FUNCTION_BYTES);
    for (size_t id = 1; id < simulator->user.entries.count; id++) {
        const char *name = simulator->user.entries.items[id].text;
        fprintf(source, ".type %s,@function\n%s: .cfi_startproc\n%s\n.skip %d\n.cfi_endproc\n.size %s,%d\n",
                name, name, text_equals(name, "_start") ? ".cfi_undefined rip" : "", FUNCTION_BYTES, name,
                FUNCTION_BYTES);
    }
    string_table_intern(&simulator->kernel, "_etext", strlen("_etext"));
    for (size_t id = 1; id < simulator->kernel.entries.count; id++)
        fprintf(kallsyms, "%lx T %s\n", KERNEL + id * FUNCTION_BYTES,
                simulator->kernel.entries.items[id].text);
    fflush(NULL);
    fixture_run("cc -nostdlib -static-pie -Wl,--build-id program.s -o program");

    struct stat status;
    assert_int_equal(stat("program", &status), 0);
    simulator->path = realpath("program", NULL);
    simulator->program =
        (struct mapped_file){USER, USER + 0x1000, 0x1000, simulator->path, .inode = status.st_ino};
    assert_true(simulator->user.entries.count * FUNCTION_BYTES <= 0x1000);
}

struct host_simulator *host_simulator_create(const struct load *loads, size_t count)
{
    struct host_simulator *simulator = memory_allocate(1, sizeof(*simulator));
    string_table_init(&simulator->user);
    string_table_init(&simulator->kernel);
    for (int i = 0; i < SMALL_FUNCTIONS; i++) {
        SCOPED_FREE char *name = string_format("small_%d", i);
        string_table_intern(&simulator->user, name, strlen(name));
    }
    for (size_t i = 0; i < count; i++)
        parse_stack(simulator, loads[i].stack);
    write_program(simulator);
    simulator->symbolizer = fixture_symbolizer((struct symbolizer_options){.kallsyms_path = "kallsyms"});
    profile_init(&simulator->history);
    simulator->last_pid = 100000;
    return simulator;
}

void host_simulator_destroy(struct host_simulator *simulator)
{
    symbolizer_destroy(simulator->symbolizer);
    profile_deinit(&simulator->history);
    string_table_deinit(&simulator->user);
    string_table_deinit(&simulator->kernel);
    free(simulator->path);
    free(simulator);
}

static void emit(struct cpu_time *clock, struct event event)
{
    struct event_handler handler = cpu_time_handler(clock);
    event.tid = event.pid;
    handler.handle(handler.context, &event);
}

static void start_process(struct host_simulator *simulator, struct cpu_time *clock, pid_t pid,
                          const char *comm)
{
    emit(clock, (struct event){.type = EVENT_EXEC, .pid = pid, .comm = comm});
    emit(clock, (struct event){.type = EVENT_MMAP, .pid = pid, .mmap = simulator->program});
}

static void replay_load(struct host_simulator *simulator, struct cpu_time *clock, const struct load *load,
                        double level)
{
    struct chains chains = parse_stack(simulator, load->stack);
    uint64_t *user = chains.user + MAX_DEPTH - chains.user_count, registers[ARCH_REGISTER_COUNT] = {0};
    struct event event = {
        .type = EVENT_SAMPLE,
        .cpu = load->cpu,
        .pid = text_equals(load->comm, "swapper")
                   ? 0
                   : 2 + (pid_t)(hash_bytes(load->comm, strlen(load->comm)) % 30000),
        .sample = {.period = SECOND / RATE,
                   .kernel = {chains.kernel + MAX_DEPTH - chains.kernel_count, chains.kernel_count},
                   .user = {user, chains.user_count},
                   .registers = chains.user_count ? registers : NULL},
    };
    start_process(simulator, clock, event.pid, load->comm);
    /* The gaps between samples are exponential, so their number is Poisson. */
    double expected = level * RATE * (double)WINDOW / SECOND;
    while ((expected += log(erand48(simulator->random))) > 0) {
        if (chains.varies)
            user[0] =
                USER + (uint64_t)pow(SMALL_FUNCTIONS + 1, erand48(simulator->random)) * FUNCTION_BYTES + 8;
        if (load->style == LOAD_FORKS)
            start_process(simulator, clock, event.pid = ++simulator->last_pid, load->comm);
        registers[PERF_IP] = chains.user_count ? user[0] : 0;
        emit(clock, event);
    }
}

static double level_of(struct host_simulator *simulator, const struct load *load, double progress)
{
    double part = progress <= 0 ? 0 : load->style == LOAD_RAMP ? progress : 1;
    double level = load->before + part * (load->after - load->before);
    if (load->style == LOAD_BURSTS)
        return erand48(simulator->random) < 1.0 / 3 ? 3 * level : 0;
    /* Real load wavers too: by up to a tenth, here. */
    return level * (0.9 + 0.2 * erand48(simulator->random));
}

int64_t host_simulator_run(struct host_simulator *simulator, const struct load *loads, size_t count,
                           int windows, int change_at)
{
    profile_deinit(&simulator->history);
    profile_init(&simulator->history);
    struct collector *collector = collector_create(
        &(struct collector_options){.filter.everything = true, .method = UNWIND_FRAME_POINTERS});
    struct cpu_time clock = cpu_time_start(collector, SECOND / RATE);
    int64_t now = SIMULATED_START;
    for (int index = 0; index < windows; index++, now += WINDOW) {
        double progress = index < change_at ? 0 : (double)(index + 1 - change_at) / (windows - change_at);
        for (size_t i = 0; i < count; i++)
            replay_load(simulator, &clock, &loads[i], level_of(simulator, &loads[i], progress));
        struct window *window = collector_seal(clock.stream, (struct span){now, now + WINDOW});
        SCOPED(profile_deinit) struct profile profile;
        profile_init(&profile);
        window_resolve(window, simulator->symbolizer, &profile);
        window_destroy(window);
        profile_merge(&simulator->history, &profile, true);
    }
    collector_destroy(collector);
    return now;
}

static struct error *read_history(void *context, const struct smol_selection *selection,
                                  struct profile *profile)
{
    if (selection->stream != HISTORY_CPU)
        return NULL;
    SCOPED(view_result_deinit) struct view_result part = {0};
    TRY(view_filter(&(struct view){.range = selection->range, .idle = true},
                    &((struct host_simulator *)context)->history, &part));
    profile_merge(profile, &part.profile, true);
    return NULL;
}

struct stream_reader host_simulator_reader(struct host_simulator *simulator)
{
    return (struct stream_reader){read_history, simulator};
}
