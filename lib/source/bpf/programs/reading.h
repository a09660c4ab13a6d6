/* For BPF programs: finds what a runtime has posted for a thread, and runs its reader. */
#pragma once

#include "lib/source/bpf/programs/processor.h"
#include "lib/source/bpf/programs/task.h"
#include "lib/source/bpf/programs/walker.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, WATCH_BUCKETS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct watch_bucket));
} watches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, READINGS_PER_CPU);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct reading));
} readings SEC(".maps");

/* @return_to is as in struct capture. */
static __always_inline void begin_reading(struct reading *reading, struct task_struct *task, __u64 return_to)
{
    reading->size = 0;
    reading->space = task_space(task);
    reading->thread_pointer = thread_pointer(task);
    save_registers(reading->registers, task);
    if (return_to) {
        reading->registers[RECORD_PC] = return_to;
        reading->registers[RECORD_SP] += sizeof(__u64);
    }
}

static __noinline bool copy_watch(struct reading *reading, __u64 key)
{
    struct watch_bucket *bucket = bpf_map_lookup_elem(&watches, &(__u32){watch_bucket_of(key)});
    const volatile __u64 *keys = bucket ? bucket->keys : NULL;
    __u64 way = 0;
    while (keys && way < WATCH_WAYS && keys[way] != key)
        way++;
    if (!keys || way >= WATCH_WAYS)
        return false;
    bpf_probe_read_kernel(reading->watch, sizeof(reading->watch), bucket->watches[way]);
    return keys[way] == key;
}

static __always_inline bool find_watch(struct reading *reading, const char *name)
{
    __u64 reader = 0, region = reading->registers[RECORD_SP] >> WATCH_REGION_SHIFT;
    __builtin_memcpy(&reader, name, sizeof(reader));
    return reading->space && (copy_watch(reading, watch_key(reading->space, reader, 0)) ||
                              copy_watch(reading, watch_key(reading->space, reader, region)));
}

/* Sets the reading's size, unless an earlier reader has. */
#define RUN_READER(name, walker)                                                           \
    if (!(walker)->reading->size && find_watch((walker)->reading, #name "\0\0\0\0\0\0\0")) \
    (walker)->reading->size = name##_read(walker) & -sizeof(__u64)
