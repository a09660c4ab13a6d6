/*
 * The kernel counts run-queue delay for each thread, in a file that takes 10 µs to read, and a process may
 * have thousands of threads that sleep. Its CPU clock, which is cheap, says whether any of those ran: so
 * the threads that ran last time are read first, and others only until all of the clock is accounted for.
 *
 * The counts are cumulative, so the delay of a thread that is passed over comes late, but is not lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/vector.h"

struct thread_count {
    pid_t tid;
    uint32_t read_in; /* The number of the reading. */
    uint8_t idle_readings;
    bool is_gone;
    uint64_t running, delay;
};

/* Zeroed, it is that of a process which has not run yet. */
struct run_queue {
    VECTOR(struct thread_count) threads; /* By tid. */
    int64_t unexplained;                 /* CPU time that no thread's count has shown yet. */
    uint32_t readings;
    size_t next, passed; /* Whose turn it is, and how many have had theirs since all was explained. */
    pid_t runner;        /* A thread that ran lately, or 0. */
};

void run_queue_deinit(struct run_queue *queue);

bool run_queue_is_counted(void);

/* Takes the present counts as the start, for a process that ran before it was met. */
void run_queue_skip_past(struct run_queue *queue, pid_t pid);

/*
 * Returns the delay since the last call, in which time the process was @running on a CPU. Reads about
 * *@allowance files at most, and takes those that it read off that.
 */
uint64_t run_queue_read(struct run_queue *queue, pid_t pid, uint64_t running, int64_t *allowance);
