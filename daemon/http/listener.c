#include "daemon/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <netdb.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define STREAM_SOCKET (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

enum {
    BACKLOG = 128
};

static bool parse_host(const char *text, size_t length, struct tcp_address *address)
{
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    SCOPED_FREE char *host = memory_copy(text + bracketed, length - 2 * bracketed);
    *address = (struct tcp_address){.v6.sin6_family = bracketed ? AF_INET6 : AF_INET};
    if (bracketed)
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    const char *digits = !*host ? "0.0.0.0" : strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return inet_pton(AF_INET, digits, &address->v4.sin_addr) == 1;
}

struct error *tcp_address_parse(const char *text, struct tcp_address *address)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !parse_host(text, (size_t)(colon - text), address))
        return error_remedy(error_usage("'%s' is not ADDRESS:PORT", text),
                            "Write it like 127.0.0.1:4747, [::1]:4747 or 0.0.0.0:4747.");
    int64_t port;
    TRY(parse_integer(colon + 1, 0, UINT16_MAX, &port));
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons((uint16_t)port);
    return NULL;
}

bool tcp_address_is_loopback(const struct tcp_address *address)
{
    return address->any.sa_family == AF_INET ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                             : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool host_is_loopback(const char *host)
{
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !colon[1 + strspn(colon + 1, "0123456789")];
    struct tcp_address address;
    return parse_host(host, has_port ? (size_t)(colon - host) : strlen(host), &address) &&
           tcp_address_is_loopback(&address);
}

static char *describe(const struct tcp_address *address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo(&address->any, sizeof(*address), host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return string_format(address->any.sa_family == AF_INET ? "%s:%s" : "[%s]:%s", host, port);
}

char *listener_describe(int fd)
{
    struct tcp_address address = {0};
    getsockname(fd, &address.any, &(socklen_t){sizeof(address)});
    return describe(&address);
}

struct error *listen_on_tcp(const struct tcp_address *address, int *fd)
{
    SCOPED_FD int opened = socket(address->any.sa_family, STREAM_SOCKET, 0);
    if (opened < 0 || setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(opened, &address->any, sizeof(*address)) != 0 || listen(opened, BACKLOG) != 0) {
        int code = errno;
        SCOPED_FREE char *name = describe(address);
        return error_remedy(error_from_errno(code, "cannot listen on %s", name),
                            "Give --listen an address of this machine, and a free port above 1023.");
    }
    *fd = take_fd(&opened);
    return NULL;
}

static struct error *remove_stale_socket(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return NULL;
    if (!S_ISSOCK(status.st_mode))
        return error_remedy(error_create("cannot listen on %s: it exists, and is not a socket", path),
                            "Give another --socket.");
    SCOPED_FD int probe = socket(AF_UNIX, STREAM_SOCKET, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno != ECONNREFUSED)
        return error_remedy(error_create("cannot listen on %s: another program is using it", path),
                            "Stop that one, or give another --socket.");
    unlink(path);
    return NULL;
}

struct error *listen_on_unix(const char *path, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return error_remedy(error_usage("the socket's path %s is too long", path),
                            "Give --socket a path of at most %zu bytes.", sizeof(address.sun_path) - 1);
    memcpy(address.sun_path, path, strlen(path));
    TRY(remove_stale_socket(&address));
    SCOPED_FREE char *folder = string_copy(path);
    mkdir(dirname(folder), 0755);

    SCOPED_FD int opened = socket(AF_UNIX, STREAM_SOCKET, 0);
    mode_t usual_mask = umask(0177);
    bool bound = opened >= 0 && bind(opened, (const struct sockaddr *)&address, sizeof(address)) == 0;
    umask(usual_mask);
    if (!bound || listen(opened, BACKLOG) != 0)
        return error_remedy(error_from_errno(errno, "cannot listen on %s", path),
                            "Give --socket a path in a folder that you can write to.");
    const struct group *group = getgrnam("smolder");
    if (group && lchown(path, (uid_t)-1, group->gr_gid) == 0)
        chmod(path, 0660);
    *fd = take_fd(&opened);
    return NULL;
}
