/*
 * Where to put a uprobe on an x86-64 function. The kernel emulates a probed push or jump. Any other
 * instruction it single-steps, and that second trap costs more than the probe, above all in a virtual
 * machine.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * How far into the function at @offset of the file @fd its probe is cheapest. The stack pointer and
 * the arguments there are still those of its entry, and every call gets there.
 */
size_t probe_site_offset(int fd, uint64_t offset);
