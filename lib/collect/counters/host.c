#include "lib/collect/counters/host.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"

enum {
    STEAL_FIELD = 8
};

struct first_line {
    char text[256];
};

/* It is empty if the file cannot be read. */
static struct first_line read_first_line(const char *path)
{
    struct first_line line = {0};
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, line.text, sizeof(line.text) - 1) > 0)
        line.text[strcspn(line.text, "\n")] = '\0';
    return line;
}

static void take(struct host_counters *host, enum counter counter, uint64_t total, double *values)
{
    double added = counter_advance(&host->totals[counter], total);
    values[counter] += host->is_counted[counter] ? added : 0;
    host->is_counted[counter] = true;
}

static void read_pressure(struct host_counters *host, enum counter counter, const char *path, double *values)
{
    struct first_line some = read_first_line(path);
    const char *total = strstr(some.text, "total=");
    if (total)
        take(host, counter, strtoull(total + strlen("total="), NULL, 10) * MICROSECOND, values);
}

static void read_steal(struct host_counters *host, double *values)
{
    struct first_line all_cpus = read_first_line("/proc/stat");
    char *next = strchr(all_cpus.text, ' ');
    if (!next)
        return;
    uint64_t ticks = 0;
    for (int field = 1; field <= STEAL_FIELD; field++)
        ticks = strtoull(next, &next, 10);
    take(host, COUNTER_STEAL, ticks * (uint64_t)(SECOND / sysconf(_SC_CLK_TCK)), values);
}

void host_counters_read(struct host_counters *host, double *values)
{
    read_pressure(host, COUNTER_PRESSURE_CPU, "/proc/pressure/cpu", values);
    read_pressure(host, COUNTER_PRESSURE_IO, "/proc/pressure/io", values);
    read_pressure(host, COUNTER_PRESSURE_MEMORY, "/proc/pressure/memory", values);
    read_steal(host, values);
}
