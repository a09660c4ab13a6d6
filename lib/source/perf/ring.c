#include "lib/source/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"

/* The kernel stamps records with a fast clock, which may be a little ahead of ours. */
#define MAX_LEAD (10 * MILLISECOND)
/* A record that is interrupted after it was stamped lands behind later ones. */
#define MAX_DISORDER SECOND

enum {
    USUAL_SIZE = 4 << 20,
    LARGEST_SIZE = 32 << 20,
    BUDGET = 128 << 20,
    LARGEST_RECORD = UINT16_MAX + 1,
    LARGEST_WITHOUT_STACK = 8192,
    SAMPLE_BYTES_TO_TIME = 64,
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
    uint32_t pid, tid;
    int64_t time;
    uint64_t sender, cpu;
};

/* Records are aligned to 8, so no header wraps around. */
static const struct perf_event_header *next_header(const struct perf_ring *ring)
{
    return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

/* The first @size bytes of the next record in one piece, which is @joined if they wrap around. */
static const void *next_record(const struct perf_ring *ring, size_t size, void *joined)
{
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (size <= before_end)
        return next_header(ring);
    memcpy(mempcpy(joined, next_header(ring), before_end), ring->data, size - before_end);
    return joined;
}

static void move_tail(struct perf_ring *ring, uint64_t tail)
{
    ring->tail = tail;
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

static int64_t read_time(const struct perf_ring *ring)
{
    uint64_t joined[LARGEST_RECORD / sizeof(uint64_t)];
    const struct perf_event_header *header = next_header(ring);
    bool is_early = header->type == PERF_RECORD_SAMPLE && header->size > SAMPLE_BYTES_TO_TIME;
    const char *record = next_record(ring, is_early ? SAMPLE_BYTES_TO_TIME : header->size, joined);
    size_t offset = perf_record_time_offset(record);
    return offset ? (int64_t)(*(const uint64_t *)(record + offset) + (uint64_t)ring->source.clock_offset) : 0;
}

static bool find_record(struct perf_ring *ring, int64_t horizon)
{
    ring->is_next_made_up = ring->full_at && ring->tail >= ring->full_at;
    if (ring->is_next_made_up) {
        ring->source.next_size = sizeof(struct lost_record);
        ring->source.next_time = ring->last_time;
        return true;
    }
    uint64_t waiting = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->tail;
    if (!waiting)
        return false;
    bool has_stacks = ring->layout->sample_type & PERF_SAMPLE_STACK_USER;
    if (waiting + (has_stacks ? LARGEST_RECORD : LARGEST_WITHOUT_STACK) > ring->size) {
        ring->overflows++;
        ring->full_at = ring->has_no_samples ? ring->tail + waiting : 0;
    }
    size_t size = ring->source.next_size = next_header(ring)->size;
    if (!size || size % sizeof(uint64_t) || size > waiting) {
        move_tail(ring, ring->tail + waiting);
        return false;
    }
    int64_t time = read_time(ring);
    if (time > ring->latest_time)
        ring->latest_time = clock_monotonic() + MAX_LEAD;
    ring->is_next_time_odd = time <= 0 || time > ring->latest_time || time < ring->last_time - MAX_DISORDER;
    if (ring->is_next_time_odd) {
        time = ring->last_time > ring->last_horizon ? ring->last_time : ring->last_horizon;
        time = time && time < horizon ? time : horizon;
    }
    ring->source.next_time = time;
    return time <= horizon;
}

static enum source_state peek(struct source *source, int64_t horizon)
{
    struct perf_ring *ring = (struct perf_ring *)source;
    if (find_record(ring, horizon))
        return SOURCE_READY;
    ring->last_horizon = horizon;
    return SOURCE_EMPTY;
}

static size_t make_up_loss(struct perf_ring *ring, void *to)
{
    struct lost_record record = {{PERF_RECORD_LOST, 0, sizeof(record)}, .time = ring->source.next_time};
    memcpy(to, &record, sizeof(record));
    ring->full_at = 0;
    return sizeof(record);
}

static size_t take(struct source *source, void *to)
{
    struct perf_ring *ring = (struct perf_ring *)source;
    if (ring->is_next_made_up)
        return make_up_loss(ring, to);
    size_t size = perf_record_compact(ring->layout, next_record(ring, source->next_size, to), to);
    if (!ring->is_next_time_odd)
        ring->last_time = source->next_time;
    if (perf_record_time_offset(to))
        memcpy((char *)to + perf_record_time_offset(to), &source->next_time, sizeof(source->next_time));
    move_tail(ring, ring->tail + source->next_size);
    return size;
}

void perf_ring_init(struct perf_ring *ring, struct perf_event_mmap_page *control, const void *data,
                    size_t size, const struct perf_record_layout *layout)
{
    *ring = (struct perf_ring){.source = {.fd = -1, .peek = peek, .take = take},
                               .layout = layout,
                               .control = control,
                               .data = data,
                               .size = size,
                               .tail = control->data_tail};
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size, const struct perf_record_layout *layout)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    perf_ring_init(ring, (void *)memory, memory + page, size, layout);
    ring->source.fd = fd;
    return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    munmap(ring->control, (size_t)getpagesize() + ring->size);
}

size_t perf_ring_choose_size(size_t count, uint64_t bytes_per_second, uint64_t allowance)
{
    size_t size = USUAL_SIZE;
    while (size < LARGEST_SIZE && size < bytes_per_second / 4)
        size *= 2;
    while (size > PERF_RING_SMALLEST &&
           (count * size > BUDGET || count * (size + (size_t)getpagesize()) > allowance))
        size /= 2;
    return size;
}
