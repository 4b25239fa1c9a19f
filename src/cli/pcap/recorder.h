/*
 * The process that writes the `--pcap` file. It is in a session of its own and takes no signals, so
 * whatever ends the run, even SIGKILL to its process group, the recorder finishes the file and
 * exits.
 */
#pragma once

#include "config/run_config.h"

/* Returns a descriptor for recorder_finish(), or -errno with a complaint. */
int recorder_start(const char *path, const struct run_config *config, struct complaint *complaint);

/* Returns once the file is complete. */
void recorder_finish(int leash);
