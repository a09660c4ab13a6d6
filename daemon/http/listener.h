/* The sockets that the daemon listens on. */
#pragma once

#include <netinet/in.h>

#include "lib/base/error.h"

struct tcp_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* "127.0.0.1:80", "[::1]:80", "localhost:80", or ":80" for every IPv4 address. Looks no name up. */
struct error *tcp_address_parse(const char *text, struct tcp_address *address);
bool tcp_address_is_loopback(const struct tcp_address *address);

/* Whether a Host header can only mean this machine. Any other name may be a web page's, by DNS rebinding. */
bool host_is_loopback(const char *host);

struct error *listen_on_tcp(const struct tcp_address *address, int *fd);

/* The address that @fd is bound to, with the port that the kernel chose. The caller frees it. */
char *listener_describe(int fd);

/*
 * Admits root, our own user and, where we may give it away, the group "smolder". Replaces a socket that
 * nobody listens on, and nothing else. It changes the umask for a moment, so call it before threads start.
 */
struct error *listen_on_unix(const char *path, int *fd);
