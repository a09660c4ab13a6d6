#include "lib/collect/stack_capture.h"

#include <unistd.h>

#include "lib/base/scope.h"

static struct error *check_fit(enum capture_choice choice, const struct perf_sampling *sampling)
{
    if (choice == CAPTURE_PERF)
        return error_remedy(error_create("--capture perf was chosen"), "Leave it out to let Smolder choose.");
    if (sampling->type != PERF_TYPE_SOFTWARE)
        return error_remedy(error_usage("BPF capture takes only clocks and other software events"),
                            "Leave out --capture, or -e.");
    if (!sampling->copy_stack)
        return error_remedy(error_usage("--call-graph fp copies no stack, so it has no use for BPF capture"),
                            "Leave out --call-graph fp.");
    return NULL;
}

struct error *stack_capture_choose(struct stack_capture *capture, enum capture_choice choice,
                                   const struct perf_sampling *sampling, struct kernel_access kernel,
                                   struct merge *merge)
{
    struct capture_options options = {sampling->rate, (size_t)sysconf(_SC_NPROCESSORS_ONLN), kernel, merge,
                                      &capture->readers};
    capture->fallback = check_fit(choice, sampling);
    if (!capture->fallback)
        capture->fallback = capture_create(&options, &capture->bpf);
    if (choice == CAPTURE_BPF)
        return TAKE(capture->fallback);
    capture->readers.refusal = capture->fallback;
    return NULL;
}

void stack_capture_deinit(struct stack_capture *capture)
{
    readers_deinit(&capture->readers);
    capture_destroy(capture->bpf);
    error_destroy(capture->fallback);
}

void stack_capture_tend(struct stack_capture *capture, int64_t now)
{
    readers_load(&capture->readers);
    if (capture->bpf)
        capture_tend(capture->bpf, now);
}
