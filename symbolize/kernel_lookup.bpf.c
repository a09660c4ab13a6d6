/* Run by hand, once for each address, and attached to nothing. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

char answer[768];

SEC("raw_tp")
int describe(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%pK %pS";
    __u64 addresses[] = {context->args[0], context->args[0]};
    long size = bpf_snprintf(answer, sizeof(answer), format, addresses, sizeof(addresses));
    return size > 0 && size <= sizeof(answer);
}
