/*
 * The process that writes the `--pcap` file. It has a session of its own and blocks all signals. So
 * however the run ends, even by SIGKILL to its process group, the recorder finishes the file and
 * exits.
 */
#pragma once

#include "config/run_config.h"

/* Returns a descriptor for recorder_finish(), or -errno with a user_error. */
int recorder_start(const char *path, const struct run_config *config,
		   struct user_error *user_error);

/* Returns once the file is complete. */
void recorder_finish(int control_fd);
