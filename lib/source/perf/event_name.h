/* Events by the names that perf gives them: page-faults, cycles:u, skb:kfree_skb. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

struct event_code {
    uint32_t type; /* As in perf_event_attr. */
    uint64_t config;
    bool user_only, kernel_only;
};

/* An unknown name is a usage error that suggests others. tracefs need not be mounted. */
struct error *event_name_resolve(const char *name, struct event_code *code);
