#include "serve/listener.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <string.h>

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int listener_parse(const char *text, struct addrinfo **address)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE,
                             .ai_family = AF_INET,
                             .ai_socktype = SOCK_STREAM};
    AUTO_FREE char *copy = xstrdup(text);
    char *colon = strrchr(copy, ':');
    const char *host = copy;
    int64_t port;

    if (colon && parse_integer(colon + 1, 0, UINT16_MAX, &port) == 0) {
        *colon = '\0';
        if (copy[0] == '[' && colon[-1] == ']') {
            colon[-1] = '\0';
            host++;
            hints.ai_family = AF_INET6;
        } else if (strcmp(host, "localhost") == 0) {
            host = "127.0.0.1";
        }
        if (getaddrinfo(*copy ? host : NULL, colon + 1, &hints, address) == 0)
            return 0;
    }
    return fail("'%s' is not a numeric ADDRESS:PORT, such as 127.0.0.1:9753 or [::1]:9753", text);
}

int listener_open(const char *text)
{
    CLEANUP(freeaddrinfo_pointer) struct addrinfo *address = NULL;

    if (listener_parse(text, &address) < 0)
        return -1;

    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail("cannot listen on %s: %m; %s", text,
                    errno == EADDRINUSE ? "stop the other agent, or give --listen another port"
                                        : "give --listen another address or port");
    return TAKE_FD(fd);
}

char *listener_url(int fd, bool *is_loopback)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    *is_loopback = text_starts_with(host, "127.") || strcmp(host, "::1") == 0;
    return xformat(address.ss_family == AF_INET6 ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
}
