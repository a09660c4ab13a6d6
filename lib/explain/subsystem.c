#include "lib/explain/subsystem.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* The first match wins. Locks, copies and kmalloc are left out, so that they count for their callers. */
static const struct {
    const char *name, *prefixes;
} subsystems[] = {
    {"conntrack", "nf_conntrack nf_ct_ nf_confirm ctnetlink_ gc_worker early_drop"},
    {"bridge", "br_ netif_receive_skb_bridge fdb_"},
    {"netfilter",
     "nf_ nft_ ipt_ ip6t_ xt_ ip_set iptable_ ip6table_ ebt_ ip_vs_ nf_tables x_tables ip_tables"},
    {"BPF", "bpf_ htab_"},
    {"TCP", "tcp_ inet_csk_ inet_lookup"},
    {"UDP", "udp_ udp4_ udp6_ udpv6_"},
    {"traffic control", "qdisc_ sch_ htb_ fq_ tcf_ tc_run"},
    {"tunnels", "vxlan_ geneve_ wg_ xfrm_ ovs_ ipip_ gre_"},
    {"IP", "ip_ ip6_ ipv6_ fib_ fib6_ icmp_ neigh_ arp_ raw_sendmsg raw_recvmsg raw_rcv raw_local_ raw_v4_"},
    {"network devices",
     "net_rx_ net_tx_ napi_ netif_ dev_queue_xmit dev_hard_ process_backlog veth_ virtnet_"},
    {"block", "blk_ bio_ submit_bio nvme_ scsi_ dm_ virtblk_ md_ raid"},
    {"filesystems", "vfs_ ext4_ xfs_ btrfs_ ovl_ nfs_ jbd2_ filemap_ iomap_ path_openat link_path_walk"},
    {"memory reclaim", "shrink_ kswapd balance_pgdat try_to_free_ compact_ kcompactd swap_ zswap_"},
    {"process creation", "kernel_clone copy_process do_execveat bprm_execve do_exit"},
    {"page faults", "handle_mm_fault do_user_addr_fault exc_page_fault"},
    {"memory mapping", "do_mmap do_munmap do_vmi_munmap vm_munmap do_mprotect do_madvise"},
    {"futexes", "futex_ do_futex"},
    {"RCU", "rcu_core rcu_do_batch rcu_gp_ rcu_nocb_"},
    {"timers", "run_timer run_timers call_timer_fn hrtimer_run expire_timers tmigr_"},
    {"scheduler", "schedule sched_balance load_balance rebalance_domains run_rebalance try_to_wake_up"},
    {"crypto", "crypto_ aesni_ chacha"},
};

static bool has_prefix(const char *name, const char *prefixes)
{
    name += strspn(name, "_[");
    for (const char *prefix = prefixes; *prefix; prefix += strspn(prefix, " ")) {
        size_t length = strcspn(prefix, " ");
        if (strncmp(name, prefix, length) == 0)
            return true;
        prefix += length;
    }
    return false;
}

const char *subsystem_of(const char *function, const char *module)
{
    if (text_equals(module, "[bridge]"))
        return "bridge";
    for (size_t i = 0; i < ARRAY_LENGTH(subsystems); i++)
        if (has_prefix(function, subsystems[i].prefixes) || has_prefix(module, subsystems[i].prefixes))
            return subsystems[i].name;
    return NULL;
}
