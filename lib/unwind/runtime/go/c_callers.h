/*
 * When C code uses the frame pointer for something else, a sample holds nothing of the goroutine that
 * called it but its address and the depth of its stack. By the time that it is read, that stack is another.
 *
 * So each goroutine that is caught inside a call of C leaves a sighting: its whole stack, filed under the
 * C function and the depth. A sample gets the sighting that matches it. Where two sightings differ, or the
 * code holds another path of that depth, the sighting ends with the last frame that they share.
 */
#pragma once

#include "lib/unwind/runtime/go/binary.h"

struct sighting {
    uint64_t *return_addresses; /* At run time, innermost first. */
    size_t count;
};

DEFINE_HASH_MAP(sighting_map, struct sighting)
DEFINE_HASH_MAP(c_function_map, uint64_t)

/* For one process. Zeroed, it has seen nothing. */
struct c_callers {
    uint64_t module_serial;
    uint64_t saved_goroutine;
    struct sighting_map sightings;
    struct c_function_map entered; /* By the return address of a call of runtime.cgocall. */
    struct c_function_map starts;  /* By an address in C code. */
    size_t frame_count;
};

/*
 * @walk is at runtime.asmcgocall in @binary, which has these @facts. The result may be empty or stop short of
 * the root, and lasts until the next call.
 */
struct call_chain c_callers_find(struct c_callers *callers, struct go_binary *binary, struct walk *walk,
                                 struct go_facts facts);

size_t c_callers_memory(const struct c_callers *callers);
void c_callers_deinit(struct c_callers *callers);
