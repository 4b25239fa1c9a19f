/*
 * A host's simulated network interfaces: one for each address of its adapters that the machine
 * lacks. They exist only in what a program is told. Its sockets use the machine's loopback
 * interface, which takes all of 127.0.0.0/8.
 *
 * Under --hosts, they hide all of the machine's interfaces but the loopback one. Nothing here needs
 * a lock.
 */
#pragma once

#include <ifaddrs.h>
#include <net/ethernet.h>
#include <net/if.h>

#include "config/run_config.h"

enum {
	INTERFACE_MTU = 9000,
	INTERFACE_ORDINARY = 1, /* from interfaces_ioctl(): the request is for the kernel */
};

struct interface {
	const struct nic_config *device; /* the first that has it */
	unsigned index;
	unsigned flags; /* IFF_RUNNING only if the machine's sockets can use the address */
	uint8_t mac[ETH_ALEN];
};

/* The run's settings if its hosts have simulated interfaces, or else NULL. */
const struct run_config *interfaces_run(void);

/* False unless the device at that position is the first to have a simulated interface. */
bool interface_at(const struct run_config *run, unsigned position, struct interface *interface);

/* Finds an interface by its name, or by its index if `name` is NULL. */
bool interface_find(const struct run_config *run, const char *name, unsigned index,
		    struct interface *interface);

bool interface_is_hidden(const struct run_config *run, const char *name);

/* The list for getifaddrs(), made from the machine's, in one block for free(). NULL without memory.
 */
struct ifaddrs *interfaces_list(const struct run_config *run, const struct ifaddrs *machine);

/* Answers SIOCGIFCONF from such a list. Returns 0 or -errno. */
int interfaces_configuration(const struct ifaddrs *list, struct ifconf *user);

/* Answers an ioctl() that takes a struct ifreq. Returns 0, -errno or INTERFACE_ORDINARY. */
int interfaces_ioctl(const struct run_config *run, unsigned long request, struct ifreq *user);
