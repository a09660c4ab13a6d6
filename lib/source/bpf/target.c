#include "lib/source/bpf/target.h"

void bpf_target_deinit(struct bpf_target *target)
{
    id_list_deinit(&target->pids);
    id_list_deinit(&target->tids);
}

#if HAVE_BPF

#include <bpf/bpf.h>
#include <errno.h>

#include "lib/base/scope.h"
#include "lib/source/bpf/access.h"

enum {
    BYTES_PER_BATCH = 128
};

uint32_t bpf_target_size(const struct bpf_target *target)
{
    return (uint32_t)(target->pids.count + target->tids.count) + 1;
}

struct target_rules bpf_target_rules(const struct bpf_target *target)
{
    return (struct target_rules){.everything = !target->pids.count && !target->tids.count,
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

struct error *bpf_target_list(const struct bpf_target *target, int chosen_ids_fd, int list_threads_fd)
{
    choose_ids(chosen_ids_fd, &target->pids, CHOSEN_PROCESS);
    choose_ids(chosen_ids_fd, &target->tids, CHOSEN_THREAD);
    return bpf_visit_threads(list_threads_fd, NULL, NULL);
}

struct error *bpf_visit_threads(int link_fd, void (*pause)(void *context), void *context)
{
    SCOPED_FD int fd = bpf_iter_create(link_fd);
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
