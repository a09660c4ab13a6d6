#include "lib/source/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/source/perf_record.h"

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

/* Records are aligned to 8, so no word of one wraps around. */
static const void *word_at(const struct perf_ring *ring, size_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

/* Notes the time of the ring's next record. Returns false if it has none up to @horizon. */
static bool peek(struct perf_ring *ring, int64_t horizon)
{
    if (ring->tail == ring->head)
        return false;
    const struct perf_event_header *header = word_at(ring, 0);
    if (!header->size || header->size % sizeof(uint64_t) || header->size > ring->head - ring->tail) {
        ring->tail = ring->head;
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
        return false;
    }
    ring->next_time = *(const int64_t *)word_at(ring, perf_record_time_offset(*header));
    return ring->next_time <= horizon;
}

static void read_record(struct perf_ring *ring, struct perf_ring_reader *reader)
{
    const void *record = word_at(ring, 0);
    size_t size = ((const struct perf_event_header *)record)->size;
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (size > before_end) {
        memcpy(mempcpy(reader->joined, record, before_end), ring->data, size - before_end);
        record = reader->joined;
    }
    reader->read(reader->context, record, size);
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static void sift_down(struct perf_ring **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && heap[child + 1]->next_time < heap[child]->next_time)
            child++;
        if (heap[at]->next_time <= heap[child]->next_time)
            return;
        struct perf_ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

void perf_rings_drain(struct perf_ring **rings, size_t count, int64_t horizon,
                      struct perf_ring_reader *reader)
{
    size_t ready = 0;
    for (size_t i = 0; i < count; i++) {
        rings[i]->head = __atomic_load_n(&rings[i]->control->data_head, __ATOMIC_ACQUIRE);
        if (peek(rings[i], horizon))
            rings[ready++] = rings[i];
    }
    for (size_t at = ready / 2; at-- > 0;)
        sift_down(rings, ready, at);
    while (ready) {
        read_record(rings[0], reader);
        if (!peek(rings[0], horizon))
            rings[0] = rings[--ready];
        sift_down(rings, ready, 0);
    }
}
