/*
 * Any call on another process's files or memory can hang for ever, and no signal ends it. A deadline
 * call runs on a worker thread while its caller waits, and is abandoned there if it stays blocked.
 *
 * Each call names the resource that it may hang on: a file system, or a process. While an abandoned
 * call is stuck on a resource, others on it are refused without a wait, so a stall costs one thread and
 * one timeout. Stuck threads are bounded, which is why this state belongs to the whole process.
 *
 * Any thread may call. Each has a worker of its own, which shares its priority.
 *
 * Every close of a FUSE file waits for the server, even the one in a spawned child or at exit. Keep
 * such a file by an O_PATH handle, and open it only for a moment.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/clock.h"

/* For the loader, whose samples pile up meanwhile, and for those that can afford to wait. */
#define DEADLINE_BRIEF (200 * MILLISECOND)
#define DEADLINE_PATIENT (2 * SECOND)

enum {
    DEADLINE_MAX_STUCK = 64
};

/* Resources. Any other hash will do too. */
uint64_t deadline_file_system(dev_t device);
uint64_t deadline_process(pid_t pid);

/* The file system of @fd, as far as the kernel knows without asking a server. */
uint64_t deadline_file_system_of(int fd);

/*
 * Returns true once @run has returned. Otherwise @job is no longer the caller's: it goes to @discard,
 * at once or when @run returns. So it is on the heap, and points to nothing that it does not own.
 * Time spent waiting for a CPU does not count. A call from within a call just runs.
 */
bool deadline_call(uint64_t resource, int64_t timeout, void (*run)(void *job), void (*discard)(void *job),
                   void *job);

/*
 * Within a call: the next step may hang on @resource, and has the whole timeout again. Returns false if
 * the step must be left out, because @resource is stuck or the call has been abandoned.
 */
bool deadline_step(uint64_t resource);

/* Within a call: work is advancing, so the present step has the whole timeout again. */
void deadline_extend(void);

/* How many of this thread's calls have failed. If it grows, what was read meanwhile is incomplete. */
uint64_t deadline_failures(void);

/* As fstat() and file_read_at(). After a stall they return false with ETIMEDOUT in errno. */
bool deadline_stat(uint64_t resource, int64_t timeout, int fd, struct stat *status);
bool deadline_read_at(uint64_t resource, int64_t timeout, int fd, void *bytes, size_t size, uint64_t offset);

/* Closes @fd, which may be -1, now or when @resource answers again. */
void deadline_close(uint64_t resource, int fd);
