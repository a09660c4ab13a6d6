/* The HTTP server: its sockets, who may ask, and how much. Each connection has a thread. */
#pragma once

#include "daemon/settings.h"

struct server;
struct live_history;
struct status_source;

/* Binds the sockets. Call it before any thread starts. @history and @status are not read until it starts. */
struct error *server_create(const struct settings *settings, const struct live_history *history,
                            const struct status_source *status, struct server **server);
struct error *server_start(struct server *server);

/* With the port that it got, or NULL. It lasts as long as @server. */
const char *server_tcp_address(const struct server *server);

/* Ends the requests that are waiting, and removes the unix socket. @server may be NULL. */
void server_destroy(struct server *server);

/* Call it every few seconds. */
void server_end_slow_clients(struct server *server);

/* The bearer token that TCP requests need, or NULL for none. It is copied. */
void server_set_token(struct server *server, const char *token);
