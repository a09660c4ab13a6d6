/*
 * A loader puts one built-in BPF program into the kernel, and returns the descriptors that keep it there.
 * It may run in another process, with privileges that its caller lacks, so it trusts nothing in its order.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "lib/source/kernel_access.h"

enum {
    BPF_MAX_FDS = 10,
    BPF_SETTINGS_BYTES = 64,
};

struct bpf_fds {
    size_t count;
    int items[BPF_MAX_FDS];
};

struct bpf_order {
    uint64_t settings[BPF_SETTINGS_BYTES / sizeof(uint64_t)]; /* A struct of the loader's own. */
    struct bpf_fds lent;                                      /* Maps to share. */
};

struct bpf_loader {
    struct error *(*load)(const struct bpf_loader *loader, const struct bpf_order *order,
                          struct bpf_fds *made);
};

/* @made starts empty. Close it even after an error. */
struct error *bpf_load(struct kernel_access kernel, const struct bpf_loader *loader,
                       const struct bpf_order *order, struct bpf_fds *made);

/* For loaders: adds copies of @count descriptors, so that libbpf's object can go. */
struct error *bpf_fds_keep(struct bpf_fds *fds, const int *originals, size_t count);
void bpf_fds_close(struct bpf_fds *fds);

/* Maps the first @size bytes of an array map. */
struct error *bpf_share_map(int fd, size_t size, void **memory);

/* Puts the program or map @fd in an array of such, or with -1 empties the slot. It takes no privilege. */
struct error *bpf_set_slot(int array_fd, uint32_t slot, int fd);

/* An order with the struct @value as its settings, and the reverse. */
#define BPF_ORDER(value)                                                          \
    ({                                                                            \
        struct bpf_order order_ = {0};                                            \
        _Static_assert(sizeof(value) <= BPF_SETTINGS_BYTES, "too many settings"); \
        memcpy(order_.settings, &(value), sizeof(value));                         \
        order_;                                                                   \
    })
#define BPF_READ_SETTINGS(order, value) memcpy(&(value), (order)->settings, sizeof(value))
