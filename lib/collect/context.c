#include "lib/collect/context.h"

#include <fnmatch.h>

enum role {
    ROLE_NONE,
    ROLE_ENTERS_SOFTIRQ,
    ROLE_ENTERS_HARDIRQ,
    ROLE_IDLES,
    ROLE_RESUMES_TASK,     /* The interrupt is over, and the task itself runs on its way back. */
    ROLE_LACKS_USER_STACK, /* The task may have no user stack any more, or none yet. */
    ROLE_FIRST_HANDLER,    /* Plus the softirq's vector. */
};

enum vector {
    HI,
    TIMER,
    NET_TX,
    NET_RX,
    BLOCK,
    IRQ_POLL,
    TASKLET,
    SCHED,
    HRTIMER,
    RCU
};

static const char *const vector_names[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

/* Handlers often end in a tail call, so the functions that they pass on to are listed too. */
static const struct {
    const char *glob;
    uint8_t role;
} roles[] = {
    {"handle_softirqs", ROLE_ENTERS_SOFTIRQ},
    {"__do_softirq", ROLE_ENTERS_SOFTIRQ},
    {"__softirqentry_text_start", ROLE_ENTERS_SOFTIRQ},
    {"asm_common_interrupt", ROLE_ENTERS_HARDIRQ},
    {"asm_sysvec_*", ROLE_ENTERS_HARDIRQ},
    {"do_IRQ", ROLE_ENTERS_HARDIRQ},
    {"apic_timer_interrupt", ROLE_ENTERS_HARDIRQ},
    {"el[01]*_irq", ROLE_ENTERS_HARDIRQ},
    {"irqentry_exit*", ROLE_RESUMES_TASK},
    {"exit_to_user_mode*", ROLE_RESUMES_TASK},
    {"do_notify_resume", ROLE_RESUMES_TASK},
    {"do_idle", ROLE_IDLES},
    {"cpu_startup_entry", ROLE_IDLES},
    {"default_idle_call", ROLE_IDLES},
    {"cpuidle_enter", ROLE_IDLES},
    {"ret_from_fork", ROLE_LACKS_USER_STACK},
    {"do_exit", ROLE_LACKS_USER_STACK},
    {"load_elf_binary", ROLE_LACKS_USER_STACK},
    {"bprm_execve", ROLE_LACKS_USER_STACK},
    {"do_execveat_common", ROLE_LACKS_USER_STACK},
    {"tasklet_hi_action", ROLE_FIRST_HANDLER + HI},
    {"run_timer_softirq", ROLE_FIRST_HANDLER + TIMER},
    {"__run_timers", ROLE_FIRST_HANDLER + TIMER},
    {"__run_timer_base", ROLE_FIRST_HANDLER + TIMER},
    {"tmigr_handle_remote", ROLE_FIRST_HANDLER + TIMER},
    {"net_tx_action", ROLE_FIRST_HANDLER + NET_TX},
    {"net_rx_action", ROLE_FIRST_HANDLER + NET_RX},
    {"blk_done_softirq", ROLE_FIRST_HANDLER + BLOCK},
    {"blk_complete_reqs", ROLE_FIRST_HANDLER + BLOCK},
    {"irq_poll_softirq", ROLE_FIRST_HANDLER + IRQ_POLL},
    {"tasklet_action", ROLE_FIRST_HANDLER + TASKLET},
    {"tasklet_action_common", ROLE_FIRST_HANDLER + TASKLET},
    {"run_rebalance_domains", ROLE_FIRST_HANDLER + SCHED},
    {"rebalance_domains", ROLE_FIRST_HANDLER + SCHED},
    {"sched_balance_softirq", ROLE_FIRST_HANDLER + SCHED},
    {"sched_balance_domains", ROLE_FIRST_HANDLER + SCHED},
    {"_nohz_idle_balance", ROLE_FIRST_HANDLER + SCHED},
    {"hrtimer_run_softirq", ROLE_FIRST_HANDLER + HRTIMER},
    {"rcu_core_si", ROLE_FIRST_HANDLER + RCU},
    {"rcu_core", ROLE_FIRST_HANDLER + RCU},
    {"rcu_process_callbacks", ROLE_FIRST_HANDLER + RCU},
};

static uint8_t role_of(const char *name)
{
    /* Without clone suffixes such as .constprop.0. */
    char plain[64];
    size_t length = strcspn(name, ".");
    if (length >= sizeof(plain))
        return ROLE_NONE;
    *(char *)mempcpy(plain, name, length) = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++)
        if (roles[i].glob[0] == plain[0] && fnmatch(roles[i].glob, plain, 0) == 0)
            return roles[i].role;
    return ROLE_NONE;
}

struct context context_enter(struct context context, uint8_t role)
{
    if (context.kind == CONTEXT_USER)
        context.kind = CONTEXT_KERNEL;
    if (role == ROLE_ENTERS_SOFTIRQ || role == ROLE_ENTERS_HARDIRQ) {
        context.kind = role == ROLE_ENTERS_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_HARDIRQ;
        context.softirq = 0;
    } else if (role == ROLE_IDLES) {
        context.kind = CONTEXT_IDLE;
    } else if (role == ROLE_RESUMES_TASK && context.kind == CONTEXT_HARDIRQ) {
        context.kind = CONTEXT_KERNEL;
    } else if (role == ROLE_LACKS_USER_STACK) {
        context.user_stack_gone = true;
    } else if (role >= ROLE_FIRST_HANDLER && context.kind == CONTEXT_SOFTIRQ && !context.softirq) {
        context.softirq = role - ROLE_FIRST_HANDLER + 1;
    }
    return context;
}

uint8_t *context_find_roles(const struct profile *profile)
{
    uint8_t *frame_roles = memory_allocate(profile->frames.count, 1);
    for (size_t id = 1; id < profile->frames.count; id++)
        if (profile->frames.items[id].kind == FRAME_KERNEL)
            frame_roles[id] = role_of(profile_string(profile, profile->frames.items[id].name));
    return frame_roles;
}

const char *context_name(struct context context)
{
    static const char *const names[] = {"user", "kernel", "softirq", "hardirq", "idle"};
    return names[context.kind];
}

const char *context_softirq_name(struct context context)
{
    return context.softirq ? vector_names[context.softirq - 1] : "";
}
