#include "lib/source/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel maps the head's page, and then the data twice over, so that no record wraps. */
static size_t mapping_size(const struct bpf_ring *ring)
{
    return (size_t)getpagesize() + 2 * ring->size;
}

struct error *bpf_ring_map(struct bpf_ring *ring, int fd, size_t size, int epoll_fd)
{
    size_t page = (size_t)getpagesize();
    ring->size = size;
    void *mapping = mmap(NULL, mapping_size(ring), PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (mapping == MAP_FAILED)
        return error_from_errno(errno, "cannot map a BPF ring");
    ring->mapping = mapping;
    void *tail = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (tail == MAP_FAILED)
        return error_from_errno(errno, "cannot map a BPF ring");
    ring->tail = tail;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return NULL;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
    if (ring->mapping)
        munmap(ring->mapping, mapping_size(ring));
    if (ring->tail)
        munmap(ring->tail, (size_t)getpagesize());
    *ring = (struct bpf_ring){0};
}

void bpf_ring_drain(struct bpf_ring *ring, int64_t horizon, void (*read)(void *context, const void *record),
                    void *context)
{
    const uint8_t *data = ring->mapping + getpagesize();
    uint64_t head = __atomic_load_n((const uint64_t *)ring->mapping, __ATOMIC_ACQUIRE);
    for (uint64_t tail = *ring->tail; tail < head;) {
        const uint8_t *header = data + (tail & (ring->size - 1)), *record = header + BPF_RINGBUF_HDR_SZ;
        uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (length & BPF_RINGBUF_BUSY_BIT)
            return;
        if (!(length & BPF_RINGBUF_DISCARD_BIT)) {
            if (*(const int64_t *)record > horizon)
                return;
            read(context, record);
        }
        tail += ((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ + 7) & ~7U;
        __atomic_store_n(ring->tail, tail, __ATOMIC_RELEASE);
    }
}

struct event stack_record_to_event(const struct stack_record *record)
{
    struct sample sample = {
        .period = 1,
        .cgroup = record->cgroup,
        .kernel = {(const uint64_t *)record->kernel, record->kernel_count},
        .user = {(const uint64_t *)record->user, record->user_count},
        .kernel_chain_cut = record->kernel_count == RECORD_CHAIN_LENGTH,
        .registers = record->has_registers ? (const uint64_t *)record->registers : NULL,
        .is_32_bit = record->is_32_bit,
        .stack = record->stack + record->stack_start,
        .stack_size = record->stack_end > record->stack_start ? record->stack_end - record->stack_start : 0,
    };
    return (struct event){.type = EVENT_SAMPLE,
                          .pid = record->pid,
                          .tid = record->tid,
                          .time = (int64_t)record->time,
                          .sample = sample};
}
