/*
 * Walks and names Java frames in HotSpot, with no help from the JVM.
 *
 *     vm        the JVM's tables of its own structures, and reads that use them
 *     blobs     what generated code is at an address
 *     methods   the names and lines of methods
 *     records   what the compiler recorded about a method's safepoints
 *     flow      what those show about the instructions between them
 *     sites     the inlined methods and the state of the frame at an address
 *     step      from a frame to its caller
 */
#pragma once

#include "lib/unwind/runtime/runtime.h"

extern const struct runtime hotspot_runtime;
