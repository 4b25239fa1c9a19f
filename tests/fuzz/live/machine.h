/*
 * A run inside the fuzzer's own process: the real kernel layer and adapters, on a fabric in a
 * directory of its own. So that an input can be replayed, the engine has no thread, time passes
 * only as it is read or skipped, and entropy repeats.
 */
#pragma once

#include "config/run_config.h"

/*
 * For each input, always with the same link. When the input ends, every descriptor of the program's
 * is closed, and no object may be left.
 */
const struct run_config *machine_start(enum fabric_link link);

/* The first adapter of the model; or any, which may be on another host or have other keys. */
const struct nic_config *machine_first_adapter(const char *model);
const struct nic_config *machine_any_adapter(const char *model);

/* Takes one of the background thread's turns. Returns whether there was anything to do. */
bool machine_work(void);

/* Takes turns until nothing more happens without time passing, or for a while. */
void machine_settle(void);

/* Skips to the next timer and settles. False if there is none. */
bool machine_wait(void);

/* As the wrappers would. The first returns what the system call does, or -errno. */
ssize_t machine_write(int fd, const void *bytes, size_t size);
void machine_close(int fd);
void machine_close_all(void);
