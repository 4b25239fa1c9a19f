#include "kernel/fs/host_files.h"

#include <inttypes.h>
#include <net/if_arp.h>
#include <stdio.h>

#include "config/hosts.h"
#include "kernel/host/interfaces.h"
#include "util/random.h"

enum {
	SPEED_MBPS = 100000
};

const char *const host_file_paths[] = {
	"/sys/class/net",
	"/proc/sys/kernel/hostname",
	"/proc/sys/kernel/random/boot_id",
	"/etc/hostname",
	"/etc/machine-id",
	"/proc/net/if_inet6",
	NULL,
};

static void put_attributes(struct sysfs_directory netdev, const struct interface *interface)
{
	const uint8_t *mac = interface->mac;
	bool is_running = interface->flags & IFF_RUNNING;

	sysfs_put(netdev, "address", "%02x:%02x:%02x:%02x:%02x:%02x\n", mac[0], mac[1], mac[2],
		  mac[3], mac[4], mac[5]);
	sysfs_put(netdev, "addr_len", "%d\n", ETH_ALEN);
	sysfs_put(netdev, "type", "%d\n", ARPHRD_ETHER);
	sysfs_put(netdev, "ifindex", "%u\n", interface->index);
	sysfs_put(netdev, "flags", "%#x\n", interface->flags & ~IFF_RUNNING);
	sysfs_put(netdev, "operstate", "%s\n", is_running ? "up" : "dormant");
	sysfs_put(netdev, "carrier", "1\n");
	sysfs_put(netdev, "mtu", "%d\n", INTERFACE_MTU);
	sysfs_put(netdev, "speed", "%d\n", SPEED_MBPS);
	sysfs_put(netdev, "dev_id", "0x0\n");
	sysfs_put(netdev, "dev_port", "0\n");
}

void host_files_put_interface(struct sysfs_directory root, const struct run_config *run,
			      unsigned position, const char *pci_path)
{
	char path[2 * SYSFS_TEXT_SIZE];
	struct sysfs_directory netdev;
	struct sysfs_directory class;
	struct interface interface;

	if (!interface_at(run, position, &interface))
		return;
	(void)snprintf(path, sizeof(path), "%s/net/%s", pci_path ? pci_path : "class",
		       interface.device->netdev);
	class = sysfs_enter(root, "class/net");
	netdev = sysfs_enter(root, path);
	put_attributes(netdev, &interface);
	if (pci_path) {
		sysfs_put_link(netdev, "device", "../../../%s", strrchr(pci_path, '/') + 1);
		sysfs_put_link(class, interface.device->netdev, "../../%s", path);
	}
	sysfs_leave(netdev);
	sysfs_leave(class);
}

/* UCX, NCCL and others take two processes with the same boot_id to be on one machine. */
void host_files_put_identity(struct sysfs_directory root, const struct run_config *run)
{
	struct sysfs_directory kernel = sysfs_enter(root, "proc/sys/kernel");
	struct sysfs_directory random = sysfs_enter(kernel, "random");
	struct sysfs_directory class = sysfs_enter(root, "class/net");
	struct sysfs_directory network = sysfs_enter(root, "proc/net");
	struct sysfs_directory etc = sysfs_enter(root, "etc");
	struct random mixer = { hosts_own_number(run) };
	char name[VALUE_TEXT_SIZE];
	char id[VALUE_TEXT_SIZE];
	uint64_t high;

	for (const char *next = run->fabric.run_name; *next; next++)
		mixer.state = random_mix(mixer.state, (uint8_t)*next);
	high = random_next(&mixer);
	(void)snprintf(id, sizeof(id), "%016" PRIx64 "%016" PRIx64, high, random_next(&mixer));
	sysfs_put(random, "boot_id", "%.8s-%.4s-%.4s-%.4s-%s\n", id, id + 8, id + 12, id + 16,
		  id + 20);
	sysfs_put(etc, "machine-id", "%s\n", id);
	sysfs_put(etc, "hostname", "%s\n", hosts_describe(&run->devices[0], name));
	sysfs_put(kernel, "hostname", "%s\n", name);
	sysfs_put_link(class, "lo", "/sys/devices/virtual/net/lo");
	sysfs_put(network, "if_inet6", "%032x 01 80 10 80       lo\n", 1);
	sysfs_leave(etc);
	sysfs_leave(network);
	sysfs_leave(class);
	sysfs_leave(random);
	sysfs_leave(kernel);
}
