/*
 * YJIT's code has no unwind entries, but all of it runs in the one small frame that its entry point sets up:
 * it jumps from method to method, and keeps their state on the VM's stack. ZJIT's methods call each other,
 * and keep frame pointers.
 */
#pragma once

#include "lib/unwind/walk.h"

/*
 * The current frame is in anonymous memory. Returns where its return address is, or 0 if it is not Ruby's.
 * @vm is the serial of Ruby's module.
 */
uint64_t ruby_jit_frame_find(struct walk *walk, uint64_t vm, bool has_zjit);

enum step_result ruby_jit_frame_step(struct walk *walk, uint64_t return_slot);
