#include "lib/source/perf/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/source/perf/record.h"
#include "lib/source/perf/ring.h"
#include "lib/source/perf/tally.h"

#define SHORTEST_INTERVAL (50 * MILLISECOND)
#define LONGEST_INTERVAL (300 * MILLISECOND)
#define LONGEST_CALM_INTERVAL (900 * MILLISECOND)

enum {
    SAMPLE_BYTES_WITHOUT_STACK = 1024,
    SIDE_BAND_RING = 128 << 10,
    LOW_RATE_LIMIT = 128, /* Up to it, the side band is light and the rings can wait. */
    CAPTURED_SAMPLES_PER_INTERVAL = 50,
};

struct cpu {
    int number;
    int ring_fd;            /* The event that owns the ring, or -1. */
    struct perf_ring *ring; /* Or NULL. */
    int wide_fd;            /* Its CPU-wide event, or -1. */
    ino_t incarnation;      /* When that was opened, or -1 if it has to be replaced. */
};

struct thread_event {
    int fd;
    bool samples;
};

struct perf_source {
    struct perf_source_options options;
    struct perf_event_attr attributes;
    struct perf_record_layout layout;
    size_t ring_size;
    VECTOR(struct cpu) cpus;
    VECTOR(struct thread_event) thread_events;

    struct perf_tally tally;
    struct perf_totals closed; /* The share of the events that are no more. */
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
        (uint32_t)(source->ring_size / (source->options.sampling.is_bursty ? 16
                                        : source->options.capture          ? 4
                                                                           : 2));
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

static void add_event_totals(int fd, bool samples, struct perf_totals *sum)
{
    struct {
        uint64_t count, running, lost;
    } read_format = {0};
    if (fd < 0 || read(fd, &read_format, sizeof(read_format)) <= 0)
        return;
    sum->running += samples ? read_format.running : 0;
    sum->lost += read_format.lost;
}

static void close_event(struct perf_source *source, int *fd, bool samples)
{
    if (*fd >= 0)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    add_event_totals(*fd, samples, &source->closed);
    scope_close(fd);
}

static void close_wide_event(struct perf_source *source, struct cpu *cpu)
{
    close_event(source, &cpu->wide_fd, samples_cpu(source, cpu->number));
}

static void close_ring(struct perf_source *source, struct cpu *cpu)
{
    if (cpu->ring) {
        merge_remove(source->options.merge, &cpu->ring->source);
        perf_ring_unmap(cpu->ring);
    }
    free(TAKE(cpu->ring));
    scope_close(&cpu->ring_fd);
}

static void stop_inheritance(struct perf_event_attr *attributes)
{
    attributes->inherit = attributes->enable_on_exec = 0;
    perf_attributes_set_inherit_thread(attributes, false);
}

static void read_record(void *context, const void *record, size_t size);

static struct error *open_ring(struct perf_source *source, struct cpu *cpu, bool *ring_refused)
{
    struct perf_request request = request_for(source, getpid(), cpu->number);
    request.cgroup_fd = -1;
    stop_inheritance(&request.attributes);
    perf_attributes_mute(&request.attributes);
    int fd = perf_open(source->options.kernel, &request);
    if (fd < 0)
        return fd == -ENODEV ? NULL : perf_explain_refusal(&request, -fd);
    cpu->ring_fd = fd;
    SCOPED_FREE struct perf_ring *ring = memory_allocate(1, sizeof(*ring));
    int code = perf_ring_map(ring, fd, source->ring_size, &source->layout);
    if (code) {
        close_ring(source, cpu);
        *ring_refused = true;
        return perf_explain_ring_refusal(source->cpus.count, source->ring_size, code);
    }
    ring->has_no_samples = source->options.capture || source->attributes.config == PERF_COUNT_SW_DUMMY ||
                           !samples_cpu(source, cpu->number);
    cpu->ring = TAKE(ring);
    cpu->ring->source.handler = (struct record_handler){read_record, source};
    merge_add(source->options.merge, &cpu->ring->source);
    return NULL;
}

/* Other recordings share the allowance, so even rings that should fit may have to shrink. */
static struct error *open_all_rings(struct perf_source *source)
{
    for (size_t i = 0; i < source->cpus.count;) {
        bool ring_refused = false;
        struct error *error = open_ring(source, &source->cpus.items[i++], &ring_refused);
        if (!error)
            continue;
        if (!ring_refused || source->ring_size <= PERF_RING_SMALLEST)
            return error;
        error_destroy(error);
        while (i)
            close_ring(source, &source->cpus.items[--i]);
        source->ring_size /= 2;
    }
    return NULL;
}

/* Do it before the event is enabled. Threads that inherit the event get the program with it. */
static struct error *connect_event(const struct perf_source *source, const struct perf_request *request,
                                   int fd, const struct cpu *cpu)
{
    const struct capture *capture =
        request->attributes.config == PERF_COUNT_SW_DUMMY ? NULL : source->options.capture;
    if ((capture && ioctl(fd, PERF_EVENT_IOC_SET_BPF, capture_program_fd(capture)) != 0) ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring_fd) != 0)
        return perf_explain_refusal(request, errno);
    return NULL;
}

/* The new event is disabled. A CPU that is offline gets none. */
static struct error *replace_wide_event(struct perf_source *source, struct cpu *cpu)
{
    struct perf_request request = request_for(source, -1, cpu->number);
    stop_inheritance(&request.attributes);
    ino_t incarnation = read_incarnation(cpu->number);
    SCOPED_FD int fd = cpu->ring_fd < 0 ? -ENODEV : perf_open(source->options.kernel, &request);
    if (fd < 0)
        return fd == -ENODEV ? NULL : perf_explain_refusal(&request, -fd);
    TRY(connect_event(source, &request, fd, cpu));
    close_wide_event(source, cpu);
    cpu->wide_fd = take_fd(&fd);
    cpu->incarnation = incarnation;
    return NULL;
}

static void control_wide_events(const struct perf_source *source, unsigned long request)
{
    vector_for_each (cpu, &source->cpus)
        if (cpu->wide_fd >= 0)
            ioctl(cpu->wide_fd, request, 0);
}

static struct error *start_wide_events(struct perf_source *source)
{
    vector_for_each (cpu, &source->cpus)
        TRY(replace_wide_event(source, cpu));
    control_wide_events(source, PERF_EVENT_IOC_ENABLE);
    return NULL;
}

static void add_cpu(struct perf_source *source, int number)
{
    vector_push(&source->cpus, (struct cpu){.number = number, .ring_fd = -1, .wide_fd = -1});
    perf_tally_add_cpu(&source->tally, number);
}

static struct cpu *find_cpu(const struct perf_source *source, int number)
{
    if ((size_t)number < source->cpus.count && source->cpus.items[number].number == number)
        return &source->cpus.items[number];
    vector_for_each (cpu, &source->cpus)
        if (cpu->number == number)
            return cpu;
    return NULL;
}

static uint64_t bytes_per_second(const struct perf_sampling *sampling)
{
    return sampling->rate * (sampling->copy_stack ? STACK_COPY_LIMIT : SAMPLE_BYTES_WITHOUT_STACK);
}

static void read_record(void *context, const void *record, size_t size)
{
    struct perf_source *source = context;
    struct event event;
    uint64_t sender;
    /* A thread may inherit an event before it has the program. It is then given one of its own. */
    if (perf_record_parse(&source->layout, record, size, &event, &sender) &&
        !(source->options.capture && event.type == EVENT_SAMPLE))
        perf_tally_take(&source->tally, &event, sender);
}

static size_t choose_ring_size(const struct perf_source *source)
{
    const struct perf_sampling *sampling = &source->options.sampling;
    if (source->options.capture)
        return sampling->rate <= LOW_RATE_LIMIT ? SIDE_BAND_RING : PERF_RING_SMALLEST;
    return perf_ring_choose_size(source->cpus.count, bytes_per_second(sampling), perf_ring_allowance());
}

static struct error *start(struct perf_source *source)
{
    const struct perf_sampling *sampling = &source->options.sampling;
    TRY(perf_attributes_negotiate(sampling, source->options.kernel, &source->attributes));
    if (source->options.capture) {
        perf_attributes_strip(&source->attributes);
        capture_connect(source->options.capture, (struct capture_handler){perf_tally_take, &source->tally});
    }
    source->layout = (struct perf_record_layout){
        .sample_type = source->attributes.sample_type,
        .register_count = (size_t)__builtin_popcountll(sampling->register_mask),
        .max_chain = perf_longest_chain(),
    };

    /* An event on a thread may wait on a CPU that is offline, so it needs no help with hotplug. */
    SCOPED(id_list_deinit) struct id_list cpus = {0};
    TRY(id_list_read_cpus(&cpus, sampling->cpu_wide ? "online" : "present"));
    vector_for_each (number, &cpus)
        add_cpu(source, *number);
    source->ring_size = choose_ring_size(source);
    TRY(open_all_rings(source));
    return sampling->cpu_wide ? start_wide_events(source) : NULL;
}

/* The source keeps its own copy. */
static struct error *keep_cgroup(struct perf_source *source, int cgroup_fd)
{
    int copy = cgroup_fd < 0 ? -1 : fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 0);
    if (cgroup_fd >= 0 && copy < 0)
        return error_from_errno(errno, "cannot keep the cgroup open");
    scope_close(&source->options.cgroup_fd);
    source->options.cgroup_fd = copy;
    return NULL;
}

struct error *perf_source_create(const struct perf_source_options *options, struct perf_source **source)
{
    struct perf_source *created = memory_allocate(1, sizeof(*created));
    created->options = *options;
    created->options.cgroup_fd = -1;
    perf_tally_init(&created->tally, &created->options);
    struct error *error = keep_cgroup(created, options->cgroup_fd);
    if (!error)
        error = start(created);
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
    vector_for_each (event, &source->thread_events)
        close(event->fd);
    vector_for_each (cpu, &source->cpus) {
        scope_close(&cpu->wide_fd);
        close_ring(source, cpu);
    }
    scope_close(&source->options.cgroup_fd);
    vector_deinit(&source->thread_events);
    vector_deinit(&source->cpus);
    perf_tally_deinit(&source->tally);
    free(source);
}

static struct error *open_thread(struct perf_source *source, pid_t tid, bool muted)
{
    vector_for_each (cpu, &source->cpus) {
        if (cpu->ring_fd < 0)
            continue;
        struct perf_request request = request_for(source, tid, cpu->number);
        if (muted) {
            perf_attributes_mute(&request.attributes);
            request.attributes.inherit = 1;
        }
        int fd = perf_open(source->options.kernel, &request);
        if (fd < 0)
            return perf_explain_refusal(&request, -fd);
        vector_push(&source->thread_events,
                    (struct thread_event){fd, !muted && samples_cpu(source, cpu->number)});
        TRY(connect_event(source, &request, fd, cpu));
        if (!request.attributes.enable_on_exec)
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return NULL;
}

struct error *perf_source_add_thread(struct perf_source *source, pid_t tid, bool may_have_inherited)
{
    source->tally.may_sample_twice |= may_have_inherited;
    return open_thread(source, tid, false);
}

bool perf_source_watch_thread(struct perf_source *source, pid_t tid)
{
    struct error *error = open_thread(source, tid, true);
    bool watched = !error || error->code == ESRCH;
    error_destroy(error);
    return watched;
}

/* A little less than it takes to fill half a ring, so that one wake-up serves every CPU. */
int64_t perf_source_interval(const struct perf_source *source, bool is_calm)
{
    const struct perf_sampling *sampling = &source->options.sampling;
    int64_t quiet = source->options.capture ? capture_quiet_time(source->options.capture) : 0;
    if (is_calm && quiet > LONGEST_INTERVAL && sampling->rate <= LOW_RATE_LIMIT)
        return quiet < LONGEST_CALM_INTERVAL ? quiet : LONGEST_CALM_INTERVAL;
    double seconds = source->options.capture
                         ? CAPTURED_SAMPLES_PER_INTERVAL / (double)sampling->rate
                         : 0.45 * (double)source->ring_size / (double)bytes_per_second(sampling);
    int64_t interval = (int64_t)(seconds * SECOND);
    interval = source->options.capture && quiet < interval ? quiet : interval;
    return interval < SHORTEST_INTERVAL  ? SHORTEST_INTERVAL
           : interval > LONGEST_INTERVAL ? LONGEST_INTERVAL
                                         : interval;
}

const struct perf_totals *perf_source_totals(struct perf_source *source)
{
    if (source->options.capture) {
        perf_tally_count_losses(&source->tally, capture_losses(source->options.capture));
        return &source->tally.totals;
    }
    source->tally.totals.overflows = 0;
    vector_for_each (cpu, &source->cpus)
        source->tally.totals.overflows += cpu->ring ? cpu->ring->overflows : 0;
    return &source->tally.totals;
}

void perf_source_read_events(struct perf_source *source)
{
    struct perf_totals sum = source->closed;
    vector_for_each (event, &source->thread_events)
        add_event_totals(event->fd, event->samples, &sum);
    vector_for_each (cpu, &source->cpus)
        add_event_totals(cpu->wide_fd, samples_cpu(source, cpu->number), &sum);
    source->tally.totals.running = sum.running;
    if (!source->options.capture)
        perf_tally_count_losses(&source->tally, sum.lost);
}

int64_t perf_source_catch_up(struct perf_source *source)
{
    /* In this order, a sample that falls between the two makes a surplus, and not a loss. */
    perf_source_read_events(source);
    int64_t horizon = clock_monotonic();
    merge_emit_until(source->options.merge, horizon);
    perf_tally_emit_losses(&source->tally);
    return horizon;
}

void perf_source_stop(struct perf_source *source)
{
    vector_for_each (event, &source->thread_events)
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    control_wide_events(source, PERF_EVENT_IOC_DISABLE);
}

struct error *perf_source_widen(struct perf_source *source, int cgroup_fd)
{
    TRY(keep_cgroup(source, cgroup_fd));
    struct error *error = start_wide_events(source);
    if (error) {
        vector_for_each (cpu, &source->cpus)
            scope_close(&cpu->wide_fd);
        scope_close(&source->options.cgroup_fd);
        return error;
    }
    source->options.sampling.cpu_wide = true;
    vector_for_each (event, &source->thread_events)
        close_event(source, &event->fd, event->samples);
    vector_deinit(&source->thread_events);
    perf_tally_forget_senders(&source->tally);
    return NULL;
}

static struct error *reopen_cpu(struct perf_source *source, struct cpu *cpu)
{
    source->tally.totals.gaps++;
    if (cpu->ring_fd < 0)
        TRY(open_ring(source, cpu, &(bool){false}));
    TRY(replace_wide_event(source, cpu));
    ioctl(cpu->wide_fd, PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

/* Emitting may take seconds, so it waits until every CPU is sampled again. */
static void announce_gap(struct perf_source *source)
{
    merge_emit(source->options.merge);
    struct event gap = {.type = EVENT_GAP, .time = clock_monotonic()};
    perf_tally_take(&source->tally, &gap, 0);
}

struct error *perf_source_repair(struct perf_source *source)
{
    if (!source->options.sampling.cpu_wide)
        return NULL;
    SCOPED(id_list_deinit) struct id_list online = {0};
    TRY(id_list_read_cpus(&online, "online"));
    struct error *first = NULL;
    bool has_reopened = false;
    vector_for_each (number, &online) {
        if (!find_cpu(source, *number))
            add_cpu(source, *number);
        /* An event dies with its CPU, and stays dead when the CPU returns. */
        struct cpu *cpu = find_cpu(source, *number);
        if (cpu->wide_fd >= 0 && cpu->incarnation == read_incarnation(cpu->number))
            continue;
        struct error *error = reopen_cpu(source, cpu);
        has_reopened |= !error;
        if (first)
            error_destroy(error);
        else
            first = error;
    }
    if (has_reopened)
        announce_gap(source);
    return first;
}

struct error *perf_source_change_cgroup(struct perf_source *source, int cgroup_fd)
{
    TRY(keep_cgroup(source, cgroup_fd));
    vector_for_each (cpu, &source->cpus)
        cpu->incarnation = (ino_t)-1;
    return perf_source_repair(source);
}

void perf_source_change_period(struct perf_source *source, uint64_t period)
{
    source->attributes.sample_period = period;
    vector_for_each (cpu, &source->cpus)
        if (cpu->wide_fd >= 0)
            ioctl(cpu->wide_fd, PERF_EVENT_IOC_PERIOD, &period);
}

bool perf_source_is_cpu_wide(const struct perf_source *source)
{
    return source->options.sampling.cpu_wide;
}

bool perf_source_is_captured(const struct perf_source *source)
{
    return source->options.capture;
}

size_t perf_source_cpu_count(const struct perf_source *source)
{
    return source->options.cpus->count ? source->options.cpus->count : source->cpus.count;
}

bool perf_source_may_count_twice(const struct perf_source *source)
{
    return source->tally.may_sample_twice;
}

bool perf_source_sees_kernel(const struct perf_source *source)
{
    return !source->attributes.exclude_kernel || source->options.sampling.user_only;
}

size_t perf_source_ring_bytes(const struct perf_source *source)
{
    size_t bytes = source->options.capture ? capture_ring_bytes(source->options.capture) : 0;
    vector_for_each (cpu, &source->cpus)
        bytes += cpu->ring ? cpu->ring->size : 0;
    return bytes;
}
