#include "lib/source/perf/event_name.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"

/* From linux/mount.h, which clashes with sys/mount.h in some versions of glibc. */
enum {
    MOUNT_CLOSE_ON_EXEC = 1,
    MOUNT_CREATE = 6
};

enum {
    LONGEST_NAME = 128,
    MAX_SUGGESTIONS = 6,
    UNLIKE = 1000
};

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result)                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct {
    const char *name;
    uint32_t type, config;
} known[] = {
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1-dcache-loads", CACHE(L1D, READ, ACCESS)},
    {"L1-dcache-load-misses", CACHE(L1D, READ, MISS)},
    {"L1-dcache-stores", CACHE(L1D, WRITE, ACCESS)},
    {"L1-icache-load-misses", CACHE(L1I, READ, MISS)},
    {"LLC-loads", CACHE(LL, READ, ACCESS)},
    {"LLC-load-misses", CACHE(LL, READ, MISS)},
    {"LLC-stores", CACHE(LL, WRITE, ACCESS)},
    {"LLC-store-misses", CACHE(LL, WRITE, MISS)},
    {"dTLB-loads", CACHE(DTLB, READ, ACCESS)},
    {"dTLB-load-misses", CACHE(DTLB, READ, MISS)},
    {"dTLB-store-misses", CACHE(DTLB, WRITE, MISS)},
    {"iTLB-load-misses", CACHE(ITLB, READ, MISS)},
};

/* Returns its root, or -1. A mount that is attached nowhere changes nothing for anyone else. */
static int open_tracefs(void)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    SCOPED_FD int context = (int)syscall(SYS_fsopen, "tracefs", MOUNT_CLOSE_ON_EXEC);
    if (context >= 0 && syscall(SYS_fsconfig, context, MOUNT_CREATE, NULL, NULL, 0) == 0) {
        int root = (int)syscall(SYS_fsmount, context, MOUNT_CLOSE_ON_EXEC, 0);
        if (root >= 0)
            return root;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        SCOPED_FD int root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root >= 0 && faccessat(root, "available_events", R_OK, AT_EACCESS) == 0)
            return take_fd(&root);
    }
    return -1;
}

static bool find_tracepoint(int tracefs, const char *name, struct event_code *code)
{
    const char *colon = strchr(name, ':');
    if (!colon || strpbrk(name, "/."))
        return false;
    SCOPED_FREE char *path = string_format("events/%.*s/%s/id", (int)(colon - name), name, colon + 1);
    SCOPED_FD int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    code->type = PERF_TYPE_TRACEPOINT;
    code->config = strtoull(text, NULL, 10);
    return true;
}

static size_t edit_distance(const char *left, const char *right)
{
    size_t row[LONGEST_NAME + 1], length = strnlen(right, LONGEST_NAME);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *left; left++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (tolower((uint8_t)*left) != tolower((uint8_t)right[i - 1]));
            size_t moved = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = changed < moved ? changed : moved;
        }
    }
    return row[length];
}

static const char *without_group(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1] ? colon + 1 : name;
}

/* Near misses come first, then names that hold the wanted one, shortest first. */
static size_t unlikeness(const char *wanted, const char *name)
{
    const char *wanted_end = without_group(wanted), *name_end = without_group(name);
    size_t distance = edit_distance(wanted_end, name_end);
    if (distance <= 1 + strlen(wanted_end) / 8)
        return 2 * distance + (edit_distance(wanted, name) > distance);
    return strcasestr(name, wanted_end) ? LONGEST_NAME + strlen(name_end) : UNLIKE;
}

struct suggestion {
    size_t unlikeness;
    char name[LONGEST_NAME];
};

static void consider(struct suggestion *best, const char *wanted, const char *name)
{
    struct suggestion candidate = {unlikeness(wanted, name), ""};
    snprintf(candidate.name, sizeof(candidate.name), "%s", name);
    for (size_t i = 0; i < MAX_SUGGESTIONS && candidate.unlikeness < UNLIKE; i++)
        if (!*best[i].name || candidate.unlikeness < best[i].unlikeness) {
            memmove(best + i + 1, best + i, (MAX_SUGGESTIONS - i - 1) * sizeof(*best));
            best[i] = candidate;
            return;
        }
}

static struct error *explain_unknown(int tracefs, const char *name)
{
    struct suggestion best[MAX_SUGGESTIONS] = {{0}};
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        consider(best, name, known[i].name);
    int fd = tracefs < 0 ? -1 : openat(tracefs, "available_events", O_RDONLY | O_CLOEXEC);
    SCOPED_FILE FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    for (char line[LONGEST_NAME]; list && fgets(line, sizeof(line), list);) {
        line[strcspn(line, "\n")] = '\0';
        consider(best, name, line);
    }

    struct error *error = error_usage("there is no event '%s'", name);
    if (!*best[0].name)
        return error_remedy(error, "Name one event, such as page-faults, cycles or syscalls:sys_enter_mmap.");
    struct sink names;
    sink_init_memory(&names);
    for (size_t i = 0; i < MAX_SUGGESTIONS && *best[i].name; i++)
        sink_printf(&names, "%s%s", i ? ", " : "", best[i].name);
    SCOPED_FREE char *text = sink_take(&names, NULL);
    return error_remedy(error, "Did you mean %s?", text);
}

struct error *event_name_resolve(const char *name, struct event_code *code)
{
    *code = (struct event_code){.user_only = text_ends_with(name, ":u"),
                                .kernel_only = text_ends_with(name, ":k")};
    SCOPED_FREE char *plain = string_copy(name);
    if (code->user_only || code->kernel_only)
        *strrchr(plain, ':') = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (text_equals(plain, known[i].name)) {
            code->type = known[i].type;
            code->config = known[i].config;
            return NULL;
        }

    SCOPED_FD int tracefs = open_tracefs();
    if (tracefs < 0 && strchr(plain, ':'))
        return error_remedy(
            error_create("cannot look up the tracepoint '%s': tracefs is out of reach", plain),
            "Run with sudo. Software events, such as page-faults, need no privilege.");
    return find_tracepoint(tracefs, plain, code) ? NULL : explain_unknown(tracefs, plain);
}
