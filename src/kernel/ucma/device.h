/*
 * The adapters that support rdma_cm, and how IP addresses map to them. Everything here needs the
 * engine's lock.
 *
 * A device that has started stays open until the process ends, as librdmacm's contexts do: its
 * connections may still have CM messages to send after their ids are destroyed.
 */
#pragma once

#include "nic/ib/port/port.h"
#include "transport/cm/cm.h"

struct cm_device {
	const struct nic_config *config;
	struct nic_identity identity;
	int claims_fd;
	struct cm_device *next; /* in the order of the command line */

	/* Valid once cm_device_start() has succeeded. */
	struct ib_port *port;
	uint8_t mtu; /* enum ibv_mtu */
	struct ib_manager manager;
	struct cm_agent agent;
};

/* The head of the list of devices, or NULL if there is none. */
extern struct cm_device *cm_devices;

/* Harmless when repeated. Both return 0 or -errno. */
int cm_devices_discover(void);
int cm_device_start(struct cm_device *device, const struct cm_agent_ops *ops);

/* As the process ends: see cm_disconnect_at_exit(). */
void cm_devices_disconnect_at_exit(void);

/* In a forked child. */
void cm_devices_forget_all(void);

/* The first device to which the IP address is local, or NULL. */
struct cm_device *cm_device_owning(const struct in6_addr *ip);

/* The address that the device would use towards `destination`. False if it has none. */
bool cm_device_choose_source(const struct cm_device *device, const struct in6_addr *destination,
			     struct in6_addr *source);

/* The fabric address of the adapter of the same model on the host with that IP address. */
struct fabric_address cm_device_locate(const struct cm_device *device, const struct in6_addr *ip);

/* The path between two addresses, with defaults for the fields that a program can set. */
struct cm_path cm_device_path(const struct cm_device *device, const struct in6_addr *source,
			      const struct in6_addr *destination);

struct ib_uverbs_ah_attr cm_device_address_vector(const struct cm_device *device,
						  const struct cm_path *path);
