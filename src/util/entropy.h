/* A random number that differs between processes, even across PID namespaces. */
#pragma once

#include <stdint.h>

uint64_t entropy_draw(void);
