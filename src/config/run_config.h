/* The settings of one `verbsim run`, which its programs inherit through their environment. */
#pragma once

#include "nic/core/model.h"
#include "rundir/config.h"
#include "text/word.h"
#include "util/user_error.h"

#define RUN_CONFIG_VARIABLE "VERBSIM_RUN"

enum {
	RUN_DEVICE_LIMIT = 32
};

/* Not to be copied: each device points at `fabric`. */
struct run_config {
	struct fabric_config fabric;
	char sysfs_root[PATH_MAX]; /* this host's replacement for /sys */
	bool is_checked;
	bool has_call_faults; /* post, poll and arm are wrapped, so that faults can act on them */
	bool is_pair;         /* the command waits to be told that a server listens */
	unsigned device_count;
	struct nic_config devices[RUN_DEVICE_LIMIT];
};

/*
 * This process's settings, read from the environment on the first call, or NULL outside a run.
 * It opens no file and allocates nothing, so a libc wrapper may call it at any time.
 */
const struct run_config *run_config_get(void);

/* False with VERBSIM_SINGLE_COPY=0, which each process reads for itself. */
bool run_config_allows_single_copy(void);

bool run_config_is_under_valgrind(void);

/* From the value of --link. Returns 0, or -EINVAL with a user_error. */
int run_config_set_link(struct run_config *config, struct word name, struct user_error *user_error);

/* Sets sysfs_root from the fabric's directory, the run's name and the host. Returns 0 or -errno. */
int run_config_place_sysfs(struct run_config *config);

/* The value of RUN_CONFIG_VARIABLE, which describes host0, for the caller to free, or NULL without
 * memory. */
char *run_config_encode(const struct run_config *config);

/* Parses what run_config_encode() wrote. Returns 0, or -EINVAL with a user_error. */
int run_config_decode(const char *text, struct run_config *config, struct user_error *user_error);

/* A trace is made from the checker's records, so it runs for that too, without findings. */
static inline bool run_config_has_checker(const struct run_config *config)
{
	return config->is_checked || config->fabric.is_traced;
}
