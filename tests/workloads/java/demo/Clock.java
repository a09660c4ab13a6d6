package demo;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Counts the calling thread's CPU time, so that a busy machine changes no result. */
final class Clock {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private final long start = THREADS.getCurrentThreadCpuTime();

    long milliseconds() {
        return (THREADS.getCurrentThreadCpuTime() - start) / 1_000_000;
    }
}
