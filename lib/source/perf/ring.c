#include "lib/source/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/source/perf/record.h"

/* The kernel stamps records with a fast clock, which may be a little ahead of ours. */
#define MAX_LEAD (10 * MILLISECOND)
/* A record that is interrupted after it was stamped lands behind later ones. */
#define MAX_DISORDER SECOND

enum {
    USUAL_SIZE = 4 << 20,
    LARGEST_SIZE = 32 << 20,
    BUDGET = 128 << 20
};

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    *ring = (struct perf_ring){.control = (void *)memory, .data = memory + page, .size = size};
    return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    *ring = (struct perf_ring){0};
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

struct drain {
    int64_t horizon;
    int64_t latest_time; /* That any record in sight can have. */
    struct perf_ring_reader *reader;
};

/* Records are aligned to 8, so no header wraps around. */
static const struct perf_event_header *next_header(const struct perf_ring *ring)
{
    return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

/* The next record in one piece. */
static const void *next_record(const struct perf_ring *ring, struct perf_ring_reader *reader)
{
    const struct perf_event_header *header = next_header(ring);
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (header->size <= before_end)
        return header;
    memcpy(mempcpy(reader->joined, header, before_end), ring->data, header->size - before_end);
    return reader->joined;
}

/* Notes the time of the ring's next record. Returns false if it has none up to the horizon. */
static bool peek(struct perf_ring *ring, const struct drain *drain)
{
    if (ring->tail == ring->head)
        return false;
    size_t size = next_header(ring)->size;
    if (!size || size % sizeof(uint64_t) || size > ring->head - ring->tail) {
        ring->tail = ring->head;
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
        return false;
    }
    const char *record = next_record(ring, drain->reader);
    size_t offset = perf_record_time_offset(record);
    int64_t time = offset ? *(const int64_t *)(record + offset) : 0;
    ring->is_next_time_odd = time <= 0 || time > drain->latest_time || time < ring->last_time - MAX_DISORDER;
    if (ring->is_next_time_odd) {
        time = ring->last_time > ring->last_horizon ? ring->last_time : ring->last_horizon;
        time = time && time < drain->horizon ? time : drain->horizon;
    }
    ring->next_time = time;
    return time <= drain->horizon;
}

static void read_record(struct perf_ring *ring, struct perf_ring_reader *reader)
{
    const void *record = next_record(ring, reader);
    size_t size = next_header(ring)->size;
    if (!ring->is_next_time_odd) {
        ring->last_time = ring->next_time;
    } else if (perf_record_time_offset(record)) {
        record = memmove(reader->joined, record, size);
        reader->joined[perf_record_time_offset(record) / sizeof(uint64_t)] = (uint64_t)ring->next_time;
    }
    reader->read(reader->context, record, size);
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static void swap(struct perf_ring **left, struct perf_ring **right)
{
    struct perf_ring *former = *left;
    *left = *right;
    *right = former;
}

static void sift_down(struct perf_ring **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && heap[child + 1]->next_time < heap[child]->next_time)
            child++;
        if (heap[at]->next_time <= heap[child]->next_time)
            return;
        swap(&heap[at], &heap[child]);
    }
}

void perf_rings_drain(struct perf_ring **rings, size_t count, int64_t horizon,
                      struct perf_ring_reader *reader)
{
    for (size_t i = 0; i < count; i++)
        rings[i]->head = __atomic_load_n(&rings[i]->control->data_head, __ATOMIC_ACQUIRE);
    const struct drain drain = {horizon, clock_monotonic() + MAX_LEAD, reader};
    size_t ready = 0;
    for (size_t i = 0; i < count; i++)
        if (peek(rings[i], &drain))
            swap(&rings[ready++], &rings[i]);
    for (size_t at = ready / 2; at-- > 0;)
        sift_down(rings, ready, at);
    while (ready) {
        read_record(rings[0], reader);
        if (!peek(rings[0], &drain))
            swap(&rings[0], &rings[--ready]);
        sift_down(rings, ready, 0);
    }
    for (size_t i = 0; i < count; i++)
        rings[i]->last_horizon = horizon;
}
