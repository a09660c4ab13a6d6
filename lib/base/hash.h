/* Hash functions for tables in memory. Their values may change between releases: never store them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size);

/* For a table that trusts hashes of what others choose. */
uint64_t hash_random_seed(void);
uint64_t hash_bytes_seeded(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t hash_integer(uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_integer(hash_integer(first) + second);
}
