/* Which answer goes with which path. */
#pragma once

#include "daemon/http/request.h"

struct route {
    const char *path;
    struct error *(*answer)(struct request *request);
    bool costly; /* It may wait or read history, so only so many are open at once. */
};

/* Ends with an entry that has no path. */
extern const struct route routes[];
