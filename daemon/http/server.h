/* The HTTP server: its sockets, who may ask, and how much. Each connection has a thread. */
#pragma once

#include "daemon/settings.h"

struct server;
struct service;

/* Binds the sockets. Call it before any thread starts. */
struct error *server_create(struct service *service, const struct settings *settings, struct server **server);
struct error *server_start(struct server *server);

/* Ends the requests that are waiting, and removes the unix socket. @server may be NULL. */
void server_destroy(struct server *server);

/* Call it every few seconds. */
void server_end_slow_clients(struct server *server);

/* The bearer token that TCP requests need, or NULL for none. It is copied. */
void server_set_token(struct server *server, const char *token);
