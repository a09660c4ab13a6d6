/* usage: bpf_lookups MILLISECONDS. Reads a large BPF map of its own. No BPF program may interrupt that. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char **argv)
{
    static char value[256 << 10];
    static uint32_t key;
    static union bpf_attr lookup, map = {.map_type = BPF_MAP_TYPE_ARRAY,
                                         .key_size = sizeof(key),
                                         .value_size = sizeof(value),
                                         .max_entries = 1};
    lookup.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
    lookup.key = (uintptr_t)&key;
    lookup.value = (uintptr_t)value;
    FOR_MILLISECONDS (argc > 1 ? atoi(argv[1]) : 0) {
        if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)) < 0)
            return 1;
    }
    return 0;
}
