/*
 * DWARF is parsed, and names are demangled, in a helper process without privileges. It is started
 * on first use, and again after it has died or has been killed for taking too long.
 */
#pragma once

#include <sys/types.h>

#include "symbolize/debug_search.h"
#include "symbolize/helper/channel.h"
#include "symbolize/problem.h"

/* A zeroed helper is not running. */
struct helper {
    pid_t pid;
    int socket;
};

/*
 * Sends @request and fills in @reply. Returns DEBUG_FINE or one of the helper's own problems.
 * The .dwo files that the helper asks for are looked for in @search.
 */
enum debug_problem helper_call(struct helper *helper, const struct message *request, struct message *reply,
                               struct debug_search *search, int64_t deadline);

void helper_stop(struct helper *helper);
