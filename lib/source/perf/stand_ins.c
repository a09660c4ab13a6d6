#include "lib/source/perf/stand_ins.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void close_events(struct stand_in *thread)
{
    vector_for_each (event, &thread->events)
        close(event->fd);
    vector_deinit(&thread->events);
}

static void remove_events(struct stand_ins *set, struct stand_in *thread)
{
    vector_for_each (event, &thread->events)
        stand_in_owner_map_remove(&set->owners, event->id);
    close_events(thread);
}

void stand_ins_add(struct stand_ins *set, pid_t tid, int fd, int ring_fd, int program_fd)
{
    struct stand_in *thread = stand_in_map_put(&set->threads, (uint64_t)tid);
    uint64_t id;
    if (fd >= 0 && !thread->failure && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0 && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0) {
        vector_push(&thread->events, (struct stand_in_event){fd, id});
        *stand_in_owner_map_put(&set->owners, id) = tid;
        return;
    }
    if (!thread->failure)
        thread->failure = fd < 0 ? -fd : errno;
    if (fd >= 0)
        close(fd);
    remove_events(set, thread);
}

enum stand_in_verdict stand_ins_judge(struct stand_ins *set, const struct event *event, uint64_t sender)
{
    struct stand_in *thread = stand_in_map_get(&set->threads, (uint64_t)event->tid);
    if (event->type == EVENT_EXIT && thread) {
        remove_events(set, thread);
        stand_in_map_remove(&set->threads, (uint64_t)event->tid);
    }
    if (event->type != EVENT_SAMPLE)
        return STAND_IN_UNRELATED;
    const pid_t *owner = stand_in_owner_map_get(&set->owners, sender);
    if (!owner)
        return thread && thread->has_sampled ? STAND_IN_DROP : STAND_IN_UNRELATED;
    /* A thread that calls exec takes over the id of its leader. */
    if (!thread || *owner != event->tid)
        return STAND_IN_DROP;
    thread->has_sampled = true;
    return STAND_IN_KEEP;
}

void stand_ins_stop(const struct stand_ins *set)
{
    hash_map_for_each (entry, &set->threads)
        vector_for_each (event, &entry->value.events)
            ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void stand_ins_deinit(struct stand_ins *set)
{
    hash_map_for_each (entry, &set->threads)
        close_events(&entry->value);
    stand_in_map_deinit(&set->threads);
    stand_in_owner_map_deinit(&set->owners);
}
