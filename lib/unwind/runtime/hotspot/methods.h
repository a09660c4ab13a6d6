/*
 * Names the JVM's Method structures. A method's memory is used again once its class is unloaded,
 * which may happen between a sample and its walk. So the JVM's count of unloaded classes is watched.
 * When it moves, every method is read again, and one that is new to the cache is not believed for
 * the samples from before. Freed memory looks the same until it is used again, which is not counted,
 * so what was read for those samples is read once more for the later ones.
 *
 * A zeroed cache is empty. What it hands out lasts until it is cleared.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/unwind/runtime/hotspot/vm.h"

struct method {
    const char *name, *file; /* "java.util.HashMap.get" and "HashMap.java" */
    uint64_t bytecode;       /* Its address. */
    uint32_t bytecode_size;
    uint32_t lines_size;
    const uint8_t *lines;

    uint64_t identity; /* A hash of where it and its class are. */
    uint64_t epoch;
    int64_t checked_at;
    int64_t known_since; /* Before this, its address may have been another method's. */
};

struct java_class {
    const char *name, *file;
    uint64_t address, loader, epoch;
};

DEFINE_HASH_MAP(method_map, struct method)
DEFINE_HASH_MAP(java_class_map, struct java_class)

struct method_cache {
    struct method_map methods;     /* By address. */
    struct java_class_map classes; /* By the address of the constant pool. */
    struct arena arena;

    uint64_t counter; /* The address of the count of unloaded classes, or 0. */
    bool is_counted;  /* Its last read worked. */
    bool may_hold_unloaded;
    uint64_t unloaded, epoch;
    int64_t checked_at, quiet_since;
};

/*
 * Returns NULL if no method is at @address, or if another may have been there at the sample's time.
 * Redefining a class frees methods too, and is not counted, so a cached one that was last checked against
 * the JVM before @since is checked again. The pointer lasts until the next call.
 */
const struct method *method_cache_find(struct method_cache *cache, struct vm *vm, uint64_t address,
                                       int64_t since);

/* Whether the JVM is known to have unloaded no class between @time and the sample. */
bool method_cache_is_quiet(struct method_cache *cache, struct vm *vm, int64_t time);

uint32_t method_line(const struct method *method, const struct vm *vm, uint32_t bytecode_index);

size_t method_cache_memory(const struct method_cache *cache);

/* Frees everything, but remembers when classes were last unloaded. */
void method_cache_clear(struct method_cache *cache);
