#pragma once

#include <sys/syscall.h>

#include "preload/wrapper.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* Forgets `fd` if it is one of verbsim's files. False if it is private and must stay open. */
bool prepare_to_close(int fd);
