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
 * Sends @request and fills in @reply. Its files may be handles. Returns DEBUG_FINE, or why there is no
 * reply.
 * The .dwo files that the helper asks for are looked for in @search.
 */
enum debug_problem helper_call(struct helper *helper, const struct message *request, struct message *reply,
                               struct debug_search *search, int64_t deadline);

/* Sends a MESSAGE_KEEP_ONLY, if the helper is running. */
void helper_keep_only(struct helper *helper, const struct message *request, int64_t deadline);

void helper_stop(struct helper *helper);
