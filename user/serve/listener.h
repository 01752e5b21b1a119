// The socket that the agent listens on.
#pragma once

#include <netdb.h>
#include <stdbool.h>

// From "ADDRESS:PORT", "[IPV6]:PORT", "localhost:PORT" or ":PORT", which is every IPv4 address.
// No name is looked up. Release the result with freeaddrinfo().
int listener_parse(const char *text, struct addrinfo **address);

// Returns the descriptor. Port 0 takes any that is free.
int listener_open(const char *text);

// Returns the malloc'd URL, and says whether only this host can reach it.
char *listener_url(int fd, bool *is_loopback);
