#pragma once

#include <sys/syscall.h>

#include "preload/wrapper.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* Returns whether the descriptor is to be closed. */
bool prepare_to_close(int fd);
