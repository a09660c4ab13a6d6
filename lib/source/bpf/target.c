#include "lib/source/bpf/target.h"

void bpf_target_deinit(struct bpf_target *target)
{
    id_list_deinit(&target->pids);
    id_list_deinit(&target->tids);
}

#if HAVE_BPF

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"

enum {
    BYTES_PER_BATCH = 128
};

struct target_rules bpf_target_prepare(const struct bpf_target *target, struct bpf_map *chosen_ids)
{
    size_t count = target->pids.count + target->tids.count;
    bpf_map__set_max_entries(chosen_ids, (uint32_t)count + 1);
    return (struct target_rules){.everything = !count,
                                 .follow_children = target->follow_children,
                                 .pid_namespace = bpf_access_pid_namespace(),
                                 .own_pid = getpid()};
}

static void choose_ids(int map, const struct id_list *ids, uint8_t role)
{
    vector_for_each (id, ids) {
        uint8_t roles = 0;
        bpf_map_lookup_elem(map, id, &roles);
        roles |= role;
        bpf_map_update_elem(map, id, &roles, BPF_ANY);
    }
}

struct error *bpf_target_list(const struct bpf_target *target, struct bpf_map *chosen_ids,
                              struct bpf_link *list_threads)
{
    choose_ids(bpf_map__fd(chosen_ids), &target->pids, CHOSEN_PROCESS);
    choose_ids(bpf_map__fd(chosen_ids), &target->tids, CHOSEN_THREAD);
    return bpf_visit_threads(list_threads, NULL, NULL);
}

struct error *bpf_visit_threads(struct bpf_link *iterator, void (*pause)(void *context), void *context)
{
    SCOPED_FD int fd = bpf_iter_create(bpf_link__fd(iterator));
    while (fd >= 0) {
        char output[BYTES_PER_BATCH];
        ssize_t count = read(fd, output, sizeof(output));
        if (count == 0)
            return NULL;
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            break;
        if (pause)
            pause(context);
    }
    return error_from_errno(errno, "cannot list the target's threads");
}

#endif
