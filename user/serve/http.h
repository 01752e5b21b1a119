// The agent's routes. Each connection has a thread, so a slow one holds up nobody else.
#pragma once

#include "serve/agent.h"

struct http;

// Takes over `listener`.
int http_start(int listener, struct agent *agent, struct http **http);

// Waits for the connections' threads, so call it after agent_run().
void http_stop(struct http *http);
