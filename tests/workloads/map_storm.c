/* After a byte on its input, it maps code again and again on one CPU, and then spins in a new library. */
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROOM (2000 << 10) /* The library will take its place. */

volatile double angle = 1;

int main(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0 || read(0, &(char){0}, 1) != 1)
        return 1;
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, ROOM, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ROOM);
    double (*bessel)(int, double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "jn");
    if (write(1, "\n", 1) != 1)
        return 1;
    for (;;)
        angle = 1000 + bessel(500, angle);
}
