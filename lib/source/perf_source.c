#include "lib/source/perf_source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/source/lua_probe.h"
#include "lib/source/perf_record.h"
#include "lib/source/perf_ring.h"
#include "lib/source/stand_ins.h"

#define SHORTEST_INTERVAL (50 * MILLISECOND)
#define LONGEST_INTERVAL (300 * MILLISECOND)

enum {
    SAMPLE_BYTES_WITHOUT_STACK = 1024
};

struct cpu {
    int number;
    int fd; /* The event that owns the ring, or -1 while the CPU is offline. */
    struct perf_ring ring;
    ino_t incarnation;
};

DEFINE_HASH_MAP(sender_map, uint64_t)

struct perf_source {
    struct perf_source_options options;
    struct perf_event_attr attributes;
    struct perf_record_layout layout;
    size_t ring_size;
    int epoll_fd;
    VECTOR(struct cpu) cpus;
    VECTOR(int) thread_fds;
    uint64_t lost; /* Reported so far, by the events that are still open. */

    bool may_sample_twice;
    struct sender_map senders; /* For each thread and CPU, the one event whose samples count. */
    struct perf_ring_reader reader;

    struct lua_probe *lua_probe;
    int program_fd; /* The probe's, once CPU-wide events carry it. Or -1. */
    struct stand_ins stand_ins;
    bool stopped;
};

static bool samples_cpu(const struct perf_source *source, int cpu)
{
    return !source->options.cpus->count || id_list_has(source->options.cpus, cpu);
}

/* CPUs that are not sampled still report mappings, since a process may move between the two. */
static struct perf_request request_for(const struct perf_source *source, pid_t tid, int cpu)
{
    struct perf_request request = {source->attributes, tid, cpu, source->options.cgroup_fd};
    request.attributes.wakeup_watermark =
        (uint32_t)(source->ring_size / (source->options.sampling.is_bursty ? 16 : 2));
    if (!samples_cpu(source, cpu))
        perf_attributes_mute(&request.attributes);
    return request;
}

/* sysfs makes this folder anew whenever the CPU comes online, which reveals even a brief absence. */
static ino_t read_incarnation(int cpu)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology", cpu);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void close_cpu(struct perf_source *source, struct cpu *cpu)
{
    if (cpu->fd >= 0)
        epoll_ctl(source->epoll_fd, EPOLL_CTL_DEL, cpu->fd, NULL);
    perf_ring_unmap(&cpu->ring);
    scope_close(&cpu->fd);
}

/* For events on threads, the ring belongs to an idle event on this process, which outlives them all. */
static struct error *open_cpu(struct perf_source *source, struct cpu *cpu, bool *ring_refused)
{
    bool cpu_wide = source->options.sampling.cpu_wide;
    struct perf_request request = request_for(source, cpu_wide ? -1 : getpid(), cpu->number);
    request.attributes.inherit = request.attributes.inherit_thread = request.attributes.enable_on_exec = 0;
    if (!cpu_wide)
        perf_attributes_mute(&request.attributes);
    cpu->incarnation = read_incarnation(cpu->number);
    int fd = perf_open(source->options.opener, &request);
    if (fd < 0)
        return fd == -ENODEV ? NULL : perf_explain_refusal(&request, -fd);
    cpu->fd = fd;
    if (source->program_fd >= 0)
        ioctl(fd, PERF_EVENT_IOC_SET_BPF, source->program_fd);
    int code = perf_ring_map(&cpu->ring, fd, source->ring_size);
    if (code) {
        close_cpu(source, cpu);
        *ring_refused = true;
        return perf_explain_ring_refusal(source->cpus.count, source->ring_size, code);
    }
    epoll_ctl(source->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return NULL;
}

static void enable_cpu(const struct perf_source *source, const struct cpu *cpu)
{
    if (source->options.sampling.cpu_wide && cpu->fd >= 0)
        ioctl(cpu->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* Other recordings share the allowance, so even rings that should fit may have to shrink. */
static struct error *open_all_cpus(struct perf_source *source)
{
    for (size_t i = 0; i < source->cpus.count;) {
        bool ring_refused = false;
        struct error *error = open_cpu(source, &source->cpus.items[i++], &ring_refused);
        if (!error)
            continue;
        if (!ring_refused || source->ring_size <= PERF_RING_SMALLEST)
            return error;
        error_destroy(error);
        while (i)
            close_cpu(source, &source->cpus.items[--i]);
        source->ring_size /= 2;
    }
    vector_for_each (cpu, &source->cpus)
        enable_cpu(source, cpu);
    return NULL;
}

static uint64_t bytes_per_second(const struct perf_sampling *sampling)
{
    return sampling->rate * (sampling->copy_stack ? STACK_COPY_LIMIT : SAMPLE_BYTES_WITHOUT_STACK);
}

static bool is_duplicate(struct perf_source *source, const struct event *event, uint64_t sender)
{
    if (event->type == EVENT_EXIT)
        vector_for_each (cpu, &source->cpus)
            sender_map_remove(&source->senders, (uint64_t)event->tid << 32 | (uint32_t)cpu->number);
    if (event->type != EVENT_SAMPLE)
        return false;
    uint64_t *first = sender_map_put(&source->senders, (uint64_t)event->tid << 32 | (uint32_t)event->cpu);
    if (!*first)
        *first = sender;
    return *first != sender;
}

static void read_record(void *context, const void *record, size_t size)
{
    struct perf_source *source = context;
    struct event event;
    uint64_t sender;
    if (!perf_record_parse(&source->layout, record, size, &event, &sender))
        return;
    enum stand_in_verdict verdict = stand_ins_judge(&source->stand_ins, &event, sender);
    if (verdict == STAND_IN_DROP ||
        (verdict == STAND_IN_UNRELATED && source->may_sample_twice && is_duplicate(source, &event, sender)))
        return;
    if (event.type == EVENT_SAMPLE)
        event.sample.lua_probe = source->lua_probe;
    if (event.type == EVENT_LOST)
        source->lost += event.count;
    source->options.handler.handle(source->options.handler.context, &event);
}

static int attach_to_cpus(struct perf_source *source, int program_fd)
{
    if (source->program_fd >= 0)
        return 0;
    vector_for_each (cpu, &source->cpus)
        if (cpu->fd >= 0 && ioctl(cpu->fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0 && errno != EEXIST)
            return errno;
    source->program_fd = program_fd;
    return 0;
}

static void open_stand_in(struct perf_source *source, int program_fd, pid_t tid, const struct cpu *cpu)
{
    struct perf_request request = request_for(source, tid, cpu->number);
    struct perf_event_attr *wanted = &request.attributes;
    wanted->inherit = wanted->inherit_thread = wanted->enable_on_exec = 0;
    wanted->mmap = wanted->mmap2 = wanted->comm = wanted->task = wanted->ksymbol = wanted->cgroup = 0;
    stand_ins_add(&source->stand_ins, tid, perf_open(source->options.opener, &request), cpu->fd, program_fd);
}

static int attach_program(void *context, int program_fd, pid_t tid)
{
    struct perf_source *source = context;
    if (source->options.sampling.cpu_wide)
        return attach_to_cpus(source, program_fd);
    if (!source->stopped && !stand_in_map_get(&source->stand_ins.threads, (uint64_t)tid))
        vector_for_each (cpu, &source->cpus)
            if (cpu->fd >= 0 && samples_cpu(source, cpu->number))
                open_stand_in(source, program_fd, tid, cpu);
    const struct stand_in *stand_in = stand_in_map_get(&source->stand_ins.threads, (uint64_t)tid);
    return stand_in ? stand_in->failure : 0;
}

static struct error *start(struct perf_source *source)
{
    const struct perf_sampling *sampling = &source->options.sampling;
    if (source->epoll_fd < 0)
        return error_from_errno(errno, "cannot wait for samples");
    TRY(perf_attributes_negotiate(sampling, source->options.opener, &source->attributes));
    source->layout = (struct perf_record_layout){
        .sample_type = source->attributes.sample_type,
        .register_count = (size_t)__builtin_popcountll(sampling->register_mask),
        .max_chain = (size_t)file_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH),
    };

    /* An event on a thread may wait on a CPU that is offline, so it needs no help with hotplug. */
    SCOPED(id_list_deinit) struct id_list cpus = {0};
    TRY(id_list_read_cpus(&cpus, sampling->cpu_wide ? "online" : "present"));
    vector_for_each (number, &cpus)
        vector_push(&source->cpus, (struct cpu){.number = *number, .fd = -1});
    source->ring_size = perf_ring_choose_size(cpus.count, bytes_per_second(sampling), perf_ring_allowance());
    return open_all_cpus(source);
}

struct error *perf_source_create(const struct perf_source_options *options, struct perf_source **source)
{
    struct perf_source *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    if (options->cgroup_fd >= 0)
        created->options.cgroup_fd = fcntl(options->cgroup_fd, F_DUPFD_CLOEXEC, 0);
    created->reader.read = read_record;
    created->reader.context = created;
    created->program_fd = -1;
    if (options->probes_lua)
        created->lua_probe =
            lua_probe_create(&(struct lua_probe_options){options->opener, attach_program, created});
    created->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct error *error = options->cgroup_fd >= 0 && created->options.cgroup_fd < 0
                              ? error_from_errno(EMFILE, "cannot keep the cgroup open")
                              : start(created);
    if (error)
        perf_source_destroy(created);
    else
        *source = created;
    return error;
}

void perf_source_destroy(struct perf_source *source)
{
    if (!source)
        return;
    vector_for_each (fd, &source->thread_fds)
        close(*fd);
    vector_for_each (cpu, &source->cpus)
        close_cpu(source, cpu);
    scope_close(&source->epoll_fd);
    scope_close(&source->options.cgroup_fd);
    vector_deinit(&source->thread_fds);
    vector_deinit(&source->cpus);
    sender_map_deinit(&source->senders);
    stand_ins_deinit(&source->stand_ins);
    lua_probe_destroy(source->lua_probe);
    free(source);
}

static struct error *open_thread(struct perf_source *source, pid_t tid, bool muted)
{
    vector_for_each (cpu, &source->cpus) {
        if (cpu->fd < 0)
            continue;
        struct perf_request request = request_for(source, tid, cpu->number);
        if (muted) {
            perf_attributes_mute(&request.attributes);
            request.attributes.inherit = 1;
        }
        int fd = perf_open(source->options.opener, &request);
        if (fd < 0)
            return perf_explain_refusal(&request, -fd);
        vector_push(&source->thread_fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) != 0)
            return perf_explain_refusal(&request, errno);
        if (!request.attributes.enable_on_exec)
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return NULL;
}

struct error *perf_source_add_thread(struct perf_source *source, pid_t tid, bool may_have_inherited)
{
    source->may_sample_twice |= may_have_inherited;
    return open_thread(source, tid, false);
}

bool perf_source_watch_thread(struct perf_source *source, pid_t tid)
{
    struct error *error = open_thread(source, tid, true);
    bool watched = !error || error->code == ESRCH;
    error_destroy(error);
    return watched;
}

int perf_source_fd(const struct perf_source *source)
{
    return source->epoll_fd;
}

/* A little less than it takes to fill half a ring, so that one wake-up serves every CPU. */
int64_t perf_source_interval(const struct perf_source *source)
{
    double seconds = 0.45 * (double)source->ring_size / (double)bytes_per_second(&source->options.sampling);
    int64_t interval = (int64_t)(seconds * SECOND);
    return interval < SHORTEST_INTERVAL  ? SHORTEST_INTERVAL
           : interval > LONGEST_INTERVAL ? LONGEST_INTERVAL
                                         : interval;
}

void perf_source_drain(struct perf_source *source)
{
    struct epoll_event woken[64];
    epoll_wait(source->epoll_fd, woken, ARRAY_LENGTH(woken), 0);

    SCOPED_VECTOR(struct perf_ring *) rings = {0};
    vector_reserve(&rings, source->cpus.count);
    vector_for_each (cpu, &source->cpus)
        if (cpu->ring.control)
            vector_push(&rings, &cpu->ring);
    int64_t horizon = clock_monotonic();
    perf_rings_drain(rings.items, rings.count, horizon, &source->reader);
    if (source->lua_probe)
        lua_probe_advance(source->lua_probe, horizon);
}

struct totals {
    uint64_t counted, lost;
};

uint64_t perf_source_count_threads(const struct perf_source *source)
{
    uint64_t counted = 0;
    vector_for_each (fd, &source->thread_fds) {
        struct totals totals;
        counted += read(*fd, &totals, sizeof(totals)) > 0 ? totals.counted : 0;
    }
    return counted;
}

static void stop_event(int fd, struct totals *sum)
{
    struct totals totals = {0};
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) != 0 || read(fd, &totals, sizeof(totals)) <= 0)
        return;
    sum->counted += totals.counted;
    sum->lost += totals.lost;
}

uint64_t perf_source_stop(struct perf_source *source)
{
    struct totals sum = {0};
    source->stopped = true;
    stand_ins_stop(&source->stand_ins);
    vector_for_each (fd, &source->thread_fds)
        stop_event(*fd, &sum);
    vector_for_each (cpu, &source->cpus)
        stop_event(cpu->fd, &sum);
    perf_source_drain(source);

    /* The kernel announces a loss along with the next record, and there may have been none. */
    if (sum.lost > source->lost) {
        struct event event = {
            .type = EVENT_LOST, .time = clock_monotonic(), .count = sum.lost - source->lost};
        source->lost = sum.lost;
        source->options.handler.handle(source->options.handler.context, &event);
    }
    return sum.counted;
}

static struct error *reopen_cpu(struct perf_source *source, struct cpu *cpu)
{
    bool ring_refused;
    perf_source_drain(source);
    close_cpu(source, cpu);
    TRY(open_cpu(source, cpu, &ring_refused));
    enable_cpu(source, cpu);
    struct event gap = {.type = EVENT_GAP, .cpu = cpu->number, .time = clock_monotonic()};
    source->options.handler.handle(source->options.handler.context, &gap);
    return NULL;
}

struct error *perf_source_follow_hotplug(struct perf_source *source)
{
    if (!source->options.sampling.cpu_wide)
        return NULL;
    SCOPED(id_list_deinit) struct id_list online = {0};
    SCOPED(id_list_deinit) struct id_list known = {0};
    TRY(id_list_read_cpus(&online, "online"));
    vector_for_each (cpu, &source->cpus)
        id_list_add(&known, cpu->number);
    vector_for_each (number, &online)
        if (!id_list_has(&known, *number))
            vector_push(&source->cpus, (struct cpu){.number = *number, .fd = -1});

    /* An event dies with its CPU, and stays dead when the CPU returns. */
    vector_for_each (cpu, &source->cpus)
        if (id_list_has(&online, cpu->number) &&
            (cpu->fd < 0 || cpu->incarnation != read_incarnation(cpu->number)))
            TRY(reopen_cpu(source, cpu));
    return NULL;
}

struct error *perf_source_change_cgroup(struct perf_source *source, int cgroup_fd)
{
    if (dup3(cgroup_fd, source->options.cgroup_fd, O_CLOEXEC) < 0)
        return error_from_errno(errno, "cannot keep the cgroup open");
    vector_for_each (cpu, &source->cpus)
        TRY(reopen_cpu(source, cpu));
    return NULL;
}

void perf_source_change_period(struct perf_source *source, uint64_t period)
{
    source->attributes.sample_period = period;
    vector_for_each (cpu, &source->cpus)
        if (cpu->fd >= 0)
            ioctl(cpu->fd, PERF_EVENT_IOC_PERIOD, &period);
}

bool perf_source_sees_kernel(const struct perf_source *source)
{
    return !source->attributes.exclude_kernel || source->options.sampling.user_only;
}

size_t perf_source_ring_bytes(const struct perf_source *source)
{
    size_t bytes = 0;
    vector_for_each (cpu, &source->cpus)
        bytes += cpu->ring.size;
    return bytes;
}
