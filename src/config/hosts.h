/*
 * The hosts of `--hosts N`. Each has the run's devices, at host0's addresses plus its own number.
 * A run's settings describe host0, and a process moves them to the host that it is on.
 */
#pragma once

#include "config/run_config.h"
#include "text/values.h"

enum {
	RUN_HOST_LIMIT = 254,
	HOST_VARIABLE_SIZE = 32,
};

/* Each of the two returns 0, or -EINVAL with a user_error. */
int hosts_parse_count(struct word text, unsigned *count, struct user_error *user_error);

/* The address that a device like `device` has on `host`. */
int hosts_resolve(const struct nic_config *device, const struct named_host *host,
		  struct in6_addr *address, struct user_error *user_error);

struct nic_config device_on_host(const struct nic_config *device, unsigned number);

/* The number of the host that has an adapter at this address, or -1. */
int hosts_find(const struct run_config *config, const struct in6_addr *address);

void hosts_move_to(struct run_config *config, unsigned number);

/* The device's host as messages show it: by name under --hosts, or by address. Returns `text`. */
const char *hosts_describe(const struct nic_config *device, char text[VALUE_TEXT_SIZE]);

/*
 * Each `verbsim on` that led to this process has left a variable with its host's name:
 * VERBSIM_ON_1, VERBSIM_ON_2 and so on. The last one counts. One variable would not do, since
 * MPICH's launcher copies its own environment over that of each rank.
 */
void hosts_follow_environment(struct run_config *config);

/* Gives the name of the variable for `depth`, from 1 up. Returns its value, or NULL if unset. */
const char *hosts_variable(unsigned depth, char name[HOST_VARIABLE_SIZE]);

static inline unsigned hosts_own_number(const struct run_config *config)
{
	return config->devices[0].host_number;
}

/* A run without --hosts has one. */
static inline unsigned hosts_in(const struct run_config *config)
{
	return config->fabric.host_count ? config->fabric.host_count : 1;
}

/* The adapters of all the run's hosts, numbered from host0's first. */
static inline unsigned hosts_adapter_count(const struct run_config *config)
{
	return hosts_in(config) * config->device_count;
}

static inline struct nic_config hosts_adapter(const struct run_config *config, unsigned index)
{
	return device_on_host(&config->devices[index % config->device_count],
			      index / config->device_count);
}
