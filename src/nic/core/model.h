/*
 * A kind of adapter, as the command line and sysfs see it. Nothing here needs an open device.
 *
 * A new adapter is a folder with one struct nic_model, and a row in models.c.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fault/requests.h"
#include "link/udp/network.h"
#include "nic/core/feature.h"
#include "nic/core/resource.h"
#include "observe/counters.h"
#include "rundir/address.h"
#include "rundir/config.h"
#include "util/user_error.h"

enum {
	NIC_NAME_SIZE = 16,
	NIC_KEY_LIMIT = 16,
	NIC_POSITION_LIMIT = 32, /* no run has more devices */
	NIC_GID_LIMIT = 64,      /* no entry from here on is ever in use */
	NIC_KEY_UNSET = -1,
};

/* A KEY of `--device MODEL,KEY=VALUE`. Its value is an index into `choices`, or a number. */
struct nic_key {
	const char *name;
	const char *const *choices; /* a NULL-terminated list, or NULL for a numeric key */
	const char *help;
	uint32_t minimum;
	uint32_t maximum;
};

/* The names of simulated network interfaces are this and a number. */
#define NETDEV_PREFIX "vsim"

/* One `--device`, on one host. */
struct nic_config {
	const struct nic_model *model;
	const struct fabric_config *fabric;
	char name[NIC_NAME_SIZE];          /* such as efa_0 */
	unsigned index;                    /* among the run's devices of this model */
	unsigned position;                 /* among all the run's devices */
	struct in6_addr host;              /* an IPv4 address is mapped: ::ffff:a.b.c.d */
	struct in6_addr first_host;        /* the host of the run's first device of this model */
	unsigned host_number;              /* N on hostN; 0 without --hosts */
	char netdev[NIC_NAME_SIZE];        /* the host's simulated interface, or empty for none */
	int64_t key_values[NIC_KEY_LIMIT]; /* in the order of model->keys, or NIC_KEY_UNSET */
	uint64_t raised_limits[NIC_RESOURCE_COUNT]; /* 0 where no key raises the model's */
};

struct nic_gid {
	uint8_t raw[16];
	uint32_t type;              /* enum ibv_gid_type */
	char netdev[NIC_NAME_SIZE]; /* empty unless it is an interface's address */
};

enum {
	PCI_CLASS_ETHERNET = 0x020000
};

/* What Linux would show of the adapter before anyone opens it. */
struct nic_identity {
	struct fabric_address address;
	uint64_t node_guid; /* in host order */
	uint64_t system_guid;
	uint8_t node_type;  /* enum ibv_node_type */
	uint32_t driver_id; /* enum rdma_driver_id */
	uint32_t driver_abi_version;
	const char *driver_name;
	const char *firmware_version;
	uint16_t pci_vendor;
	uint16_t pci_device;
	uint32_t pci_class;
	const char *netdev; /* the interface that carries IP over the adapter, if any */
	uint8_t link_layer; /* IBV_LINK_LAYER_* */
	uint16_t lid;
	uint8_t lmc;
	const char *rate;           /* in the format of sysfs's `rate` file */
	uint32_t port_capabilities; /* enum ibv_port_cap_flags */
	uint16_t pkey;
	unsigned empty_pkeys; /* how many empty P_Key entries follow `pkey` */
	unsigned gid_table_length;
	bool has_parent_file; /* sysfs names `netdev` in a file of that name */
	bool has_p2p_file;    /* its PCI function has a file that names a provider of GPU memory */
	const char *node_description; /* may be NULL */
};

enum nic_counter_place {
	NIC_COUNTER_STATS_ONLY, /* verbsim's own: the real adapter has no such file */
	NIC_COUNTER_DEVICE,     /* also in hw_counters/ */
	NIC_COUNTER_PORT,       /* also in ports/1/hw_counters/ */
};

struct nic_counter {
	const char *name;
	enum nic_counter_place place;
	uint8_t shown; /* if not 0, the row is another name for counter `shown` - 1 */
};

#define NIC_COUNTER_ALIAS(name, place, counter)                                                    \
	{                                                                                          \
		name, place, (counter) + 1                                                         \
	}

/* A row of `verbsim devices`. */
struct nic_fact {
	const char *name;
	uint32_t value;
	enum {
		NIC_FACT_NUMBER,
		NIC_FACT_HEX,
		NIC_FACT_YES_NO
	} form;
};

enum {
	NIC_FACT_LIMIT = 32
};

struct fault_set;

typedef void nic_address_fn(const struct nic_config *config, const struct in6_addr *address);

struct nic_model {
	const char *name;
	const char *summary;
	const char *provider_library; /* the SONAME of the built-in provider */
	const char *hooks_library;    /* preloaded for a library that writes its rings itself */
	const struct nic_key *keys;
	size_t key_count;
	const struct nic_counter
		*counters; /* indexed as struct counters is, common ones included */
	size_t counter_count;
	uint64_t limits[NIC_RESOURCE_COUNT]; /* see nic_limit() */
	const struct nic_driver *driver;
	const struct fault_traits *faults; /* NULL if the model does not support --fault */
	const struct udp_network *network; /* for --link udp */

	/*
	 * For rdma_cm; NULL if the model does not support it. Returns the host of the adapter that
	 * `from` reaches at `ip`. Calling identify() for that host gives its fabric address.
	 */
	struct in6_addr (*host_at)(const struct nic_config *from, const struct in6_addr *ip);
	uint32_t features; /* NIC_HAS() of each */

	/* Rejects an impossible configuration with -EINVAL and a user_error. May be NULL. */
	int (*check)(const struct nic_config *config, struct user_error *user_error);
	void (*identify)(const struct nic_config *config, struct nic_identity *identity);
	/* False if the entry is unused. If the model has update_gids(), this needs the engine's
	 * lock. */
	bool (*read_gid)(const struct nic_config *config, unsigned index, struct nic_gid *gid);
	/*
	 * NULL if the GID table never changes. Makes the table match the machine's addresses and
	 * the faults in force, and calls `on_change` for each address that has come or gone.
	 */
	void (*update_gids)(const struct nic_config *config, const struct fault_set *faults,
			    nic_address_fn *on_change);
	/* An enum ibv_mtu if the port drops packets with a longer payload, or 0. May be NULL. */
	uint8_t (*mtu_limit)(const struct nic_config *config);
	/* Lists capabilities and limits. Returns their count, which no configuration changes. */
	size_t (*describe)(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT]);
};

/* The index in struct counters of the value that a row of model->counters shows. */
static inline size_t nic_counter_index(const struct nic_model *model, size_t row)
{
	return model->counters[row].shown ? model->counters[row].shown - 1U : row;
}

/* Ends with NULL. The first is the one that a run gets if it names none. */
extern const struct nic_model *const nic_models[];
