#include "lib/collect/labeller.h"

void labeller_deinit(struct labeller *labeller)
{
    sample_labels_map_deinit(&labeller->known);
}

void labeller_start(struct labeller *labeller, struct profile *profile)
{
    labeller->profile = profile;
    sample_labels_map_deinit(&labeller->known);
}

static struct label text_label(struct profile *profile, const char *key, const char *value)
{
    return (struct label){profile_intern(profile, key), profile_intern(profile, value)};
}

static struct label number_label(struct profile *profile, const char *key, int value)
{
    char text[16];
    snprintf(text, sizeof(text), "%d", value);
    return text_label(profile, key, text);
}

labels_id labeller_label(struct labeller *labeller, const struct thread *thread, const struct event *event)
{
    const char *comm = thread->process->comm, *thread_comm = thread->comm;
    /* The kernel gives pid 0 both to the idle task and to processes outside our pid namespace. */
    if (event->pid == 0 && event->sample.registers)
        comm = thread_comm = "[other namespace]";
    else if (event->pid < 0)
        comm = thread_comm = "[exiting]";

    uint64_t names = hash_pair(hash_bytes(comm, strlen(comm)), hash_bytes(thread_comm, strlen(thread_comm)));
    const char *own = event->sample.label;
    if (own)
        names = hash_pair(names, hash_bytes(own, strlen(own)));
    uint64_t task = hash_pair((uint64_t)(uint32_t)event->pid << 32 | (uint32_t)event->tid, names);
    labels_id *known = sample_labels_map_put(
        &labeller->known, hash_pair(hash_pair(task, event->sample.cgroup), (uint32_t)event->cpu));
    if (*known)
        return *known;

    struct profile *profile = labeller->profile;
    const struct cgroup *cgroup = cgroup_table_find(labeller->cgroups, event->sample.cgroup, event->tid);
    struct label labels[] = {
        text_label(profile, "comm", comm),
        number_label(profile, "pid", event->pid),
        text_label(profile, "thread", thread_comm),
        number_label(profile, "tid", event->tid),
        number_label(profile, "cpu", event->cpu),
        text_label(profile, "cgroup", cgroup ? cgroup->path : NULL),
        text_label(profile, "unit", cgroup ? cgroup->unit : NULL),
        text_label(profile, "container", cgroup ? cgroup->container : NULL),
        text_label(profile, "pod", cgroup ? cgroup->pod : NULL),
        text_label(profile, labeller->own_key, own),
    };
    return *known = profile_add_labels(profile, labels, ARRAY_LENGTH(labels));
}
