#pragma once

#define POLYSTAT_VERSION "0.1.0"
