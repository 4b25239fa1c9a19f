/*
 * Writes a run's sysfs as ordinary files, in Linux's layout. Counters and device nodes are only
 * placeholders here, so that directories list them; kernel/vfs.c brings them to life when opened.
 */
#include "kernel/sysfs_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/device_node.h"
#include "util/bits.h"

enum {
	FIRST_PCI_BUS = 0xe0, /* far from where a laptop's or a guest's own devices sit */
	COUNTER_LIFESPAN_MS = 12,
	SHORT_TEXT_SIZE = 128,
};

/* A directory being filled. The first error sticks, and every later step does nothing. */
struct directory {
	int fd;
	int *error;
};

struct adapter_files {
	const char *root;
	const struct nic_config *config;
	struct nic_identity identity;
	char pci_path[SHORT_TEXT_SIZE]; /* from the root */
	char node_name[NIC_NAME_SIZE];
};

static void check(struct directory directory, long result)
{
	if (result < 0 && !*directory.error)
		*directory.error = -errno;
}

/* Makes each missing directory of `path`, and opens the last. */
static struct directory enter(struct directory parent, const char *path)
{
	struct directory directory = { .fd = -1, .error = parent.error };
	char prefix[SHORT_TEXT_SIZE];

	if (*parent.error)
		return directory;
	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] != '/' && path[end] != '\0')
			continue;
		(void)snprintf(prefix, sizeof(prefix), "%.*s", (int)end, path);
		if (mkdirat(parent.fd, prefix, 0755) && errno != EEXIST)
			check(parent, -1);
	}
	directory.fd = openat(parent.fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	check(parent, directory.fd);
	return directory;
}

static void leave(struct directory directory)
{
	if (directory.fd >= 0)
		close(directory.fd);
}

__attribute__((format(printf, 3, 4))) static void put(struct directory directory, const char *name,
						      const char *format, ...)
{
	va_list arguments;
	int fd;

	if (*directory.error)
		return;
	fd = openat(directory.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	check(directory, fd);
	if (fd < 0)
		return;
	va_start(arguments, format);
	check(directory, vdprintf(fd, format, arguments));
	va_end(arguments);
	close(fd);
}

static void put_placeholder(struct directory directory, const char *name, mode_t mode)
{
	if (!*directory.error)
		check(directory, mknodat(directory.fd, name, S_IFREG | mode, 0));
}

/* Links are absolute, so that a program that resolves one by itself stays inside the tree. */
__attribute__((format(printf, 3, 4))) static void
put_link(struct directory directory, const char *name, const char *target_format, ...)
{
	char target[PATH_MAX + SHORT_TEXT_SIZE];
	va_list arguments;

	if (*directory.error)
		return;
	va_start(arguments, target_format);
	(void)vsnprintf(target, sizeof(target), target_format, arguments);
	va_end(arguments);
	check(directory, symlinkat(target, directory.fd, name));
}

/* GUIDs and GIDs are shown as groups of four hexadecimal digits. */
static void put_hex_groups(struct directory directory, const char *name, const void *bytes,
			   size_t size)
{
	const uint8_t *byte = bytes;
	char text[SHORT_TEXT_SIZE];
	size_t used = 0;

	for (size_t i = 0; i < size; i += 2)
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%02x%02x",
					 i ? ":" : "", byte[i], byte[i + 1]);
	put(directory, name, "%s\n", text);
}

static const char *node_type_name(enum ibv_node_type type)
{
	switch (type) {
	case IBV_NODE_CA:
		return "CA";
	case IBV_NODE_RNIC:
		return "RNIC";
	default:
		return "unspecified";
	}
}

static const char *link_layer_name(uint8_t link_layer)
{
	switch (link_layer) {
	case IBV_LINK_LAYER_INFINIBAND:
		return "InfiniBand";
	case IBV_LINK_LAYER_ETHERNET:
		return "Ethernet";
	default:
		return "Unknown";
	}
}

const char *sysfs_counter_directory(enum nic_counter_place place)
{
	switch (place) {
	case NIC_COUNTER_DEVICE:
		return "hw_counters";
	case NIC_COUNTER_PORT:
		return "ports/1/hw_counters";
	default:
		return NULL;
	}
}

static void put_counters(struct directory device, const struct nic_model *model,
			 enum nic_counter_place place)
{
	struct directory counters = enter(device, sysfs_counter_directory(place));

	put(counters, "lifespan", "%d\n", COUNTER_LIFESPAN_MS);
	for (size_t i = 0; i < model->counter_count; i++)
		if (model->counters[i].place == place)
			put_placeholder(counters, model->counters[i].name, 0444);
	leave(counters);
}

static void put_gids(struct directory port, const struct nic_identity *identity)
{
	struct directory gids = enter(port, "gids");
	struct directory types = enter(port, "gid_attrs/types");
	struct directory netdevs = enter(port, "gid_attrs/ndevs");

	for (unsigned i = 0; i < identity->gid_count + identity->unused_gids; i++) {
		const struct nic_gid *gid = &identity->gids[i];
		char name[NIC_NAME_SIZE];

		(void)snprintf(name, sizeof(name), "%u", i);
		put_hex_groups(gids, name, gid->raw, sizeof(gid->raw));
		put(types, name, "%s\n",
		    gid->type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
		if (gid->netdev[0])
			put(netdevs, name, "%s\n", gid->netdev);
	}
	leave(netdevs);
	leave(types);
	leave(gids);
}

static void put_pkeys(struct directory port, const struct nic_identity *identity)
{
	struct directory pkeys = enter(port, "pkeys");

	for (unsigned i = 0; i <= identity->empty_pkeys; i++) {
		char name[NIC_NAME_SIZE];

		(void)snprintf(name, sizeof(name), "%u", i);
		put(pkeys, name, "0x%04x\n", i ? 0 : identity->pkey);
	}
	leave(pkeys);
}

static void put_port(struct directory device, const struct nic_identity *identity)
{
	struct directory port = enter(device, "ports/1");

	put(port, "state", "4: ACTIVE\n");
	put(port, "phys_state", "5: LinkUp\n");
	put(port, "rate", "%s\n", identity->rate);
	put(port, "link_layer", "%s\n", link_layer_name(identity->link_layer));
	put(port, "lid", "0x%x\n", identity->lid);
	put(port, "lid_mask_count", "%u\n", identity->lmc);
	put(port, "sm_lid", "0x0\n");
	put(port, "sm_sl", "0\n");
	put(port, "cap_mask", "0x%08x\n", identity->port_capabilities);
	put_pkeys(port, identity);
	put_gids(port, identity);
	leave(port);
}

/* Makes PCI_FUNCTION/CLASS/NAME, with the links between it, the function and class/CLASS. */
static struct directory enter_class_device(struct directory root, const struct adapter_files *files,
					   const char *class, const char *name)
{
	char path[2 * SHORT_TEXT_SIZE];
	char class_path[SHORT_TEXT_SIZE];
	struct directory device;

	(void)snprintf(path, sizeof(path), "%s/%s/%s", files->pci_path, class, name);
	(void)snprintf(class_path, sizeof(class_path), "class/%s/%s", class, name);
	device = enter(root, path);
	put_link(device, "device", "%s/%s", files->root, files->pci_path);
	put_link(root, class_path, "%s/%s", files->root, path);
	return device;
}

static void put_rdma_device(struct directory root, const struct adapter_files *files)
{
	const struct nic_identity *identity = &files->identity;
	struct directory device =
		enter_class_device(root, files, "infiniband", files->config->name);
	uint64_t node_guid = htobe64(identity->node_guid);
	uint64_t system_guid = htobe64(identity->system_guid);

	put(device, "node_type", "%u: %s\n", identity->node_type,
	    node_type_name(identity->node_type));
	put_hex_groups(device, "node_guid", &node_guid, sizeof(node_guid));
	put_hex_groups(device, "sys_image_guid", &system_guid, sizeof(system_guid));
	put(device, "node_desc", "\n");
	put(device, "fw_ver", "%s\n", identity->firmware_version);
	put_port(device, identity);
	put_counters(device, files->config->model, NIC_COUNTER_DEVICE);
	put_counters(device, files->config->model, NIC_COUNTER_PORT);
	leave(device);
}

static void put_verbs_device(struct directory root, const struct adapter_files *files)
{
	struct directory device =
		enter_class_device(root, files, "infiniband_verbs", files->node_name);
	struct directory nodes = enter(root, &DEVICE_NODE_DIRECTORY[1]);
	dev_t number = device_node_number(files->config);

	put(device, "ibdev", "%s\n", files->config->name);
	put(device, "dev", "%u:%u\n", major(number), minor(number));
	put(device, "abi_version", "%u\n", files->identity.driver_abi_version);
	put_placeholder(nodes, files->node_name, 0666);
	leave(nodes);
	leave(device);
}

static void put_netdev(struct directory function, const char *name)
{
	struct directory netdevs = enter(function, "net");

	put_link(netdevs, name, "/sys/class/net/%s", name);
	leave(netdevs);
}

static void put_pci_function(struct directory root, const struct adapter_files *files)
{
	const struct nic_identity *id = &files->identity;
	struct directory function = enter(root, files->pci_path);
	struct directory drivers = enter(root, "bus/pci/drivers");

	leave(enter(drivers, id->driver_name));
	put_link(function, "driver", "%s/bus/pci/drivers/%s", files->root, id->driver_name);
	put_link(function, "subsystem", "%s/bus/pci", files->root);
	put(function, "vendor", "0x%04x\n", id->pci_vendor);
	put(function, "device", "0x%04x\n", id->pci_device);
	put(function, "subsystem_vendor", "0x%04x\n", id->pci_vendor);
	put(function, "subsystem_device", "0x%04x\n", id->pci_device);
	put(function, "class", "0x%06x\n", id->pci_class);
	put(function, "modalias", "pci:v%08Xd%08Xsv%08Xsd%08Xbc%02Xsc%02Xi%02X\n", id->pci_vendor,
	    id->pci_device, id->pci_vendor, id->pci_device, field_get(0xff0000, id->pci_class),
	    field_get(0xff00, id->pci_class), field_get(0xff, id->pci_class));
	put(function, "numa_node", "-1\n");
	if (id->netdev)
		put_netdev(function, id->netdev);
	leave(drivers);
	leave(function);
}

static void put_adapter(struct directory root, const char *root_path,
			const struct nic_config *config)
{
	struct adapter_files files = { .root = root_path, .config = config };
	unsigned bus = FIRST_PCI_BUS + config->position;

	config->model->identify(config, &files.identity);
	(void)snprintf(files.pci_path, sizeof(files.pci_path),
		       "devices/pci0000:%02x/0000:%02x:00.0", bus, bus);
	(void)snprintf(files.node_name, sizeof(files.node_name), DEVICE_NODE_FORMAT,
		       config->position);
	put_pci_function(root, &files);
	put_rdma_device(root, &files);
	put_verbs_device(root, &files);
}

static void put_connection_manager(struct directory root)
{
	struct directory device = enter(root, "class/misc/" CM_NODE_NAME);
	struct directory nodes = enter(root, &DEVICE_NODE_DIRECTORY[1]);

	put(device, "abi_version", "%d\n", RDMA_USER_CM_ABI_VERSION);
	put(device, "dev", "%u:%u\n", major(CM_NODE_NUMBER), minor(CM_NODE_NUMBER));
	put_placeholder(nodes, CM_NODE_NAME, 0666);
	leave(nodes);
	leave(device);
}

int sysfs_tree_create(const struct run_config *config)
{
	int err = 0;
	struct directory root = { .error = &err };
	struct directory verbs_class;

	if (mkdir(config->sysfs_root, 0755) && errno != EEXIST)
		return -errno;
	root.fd = open(config->sysfs_root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	check(root, root.fd);
	leave(enter(root, "class/infiniband"));
	verbs_class = enter(root, "class/infiniband_verbs");
	put(verbs_class, "abi_version", "%d\n", IB_USER_VERBS_ABI_VERSION);
	leave(verbs_class);
	put_connection_manager(root);
	for (unsigned i = 0; i < config->device_count; i++)
		put_adapter(root, config->sysfs_root, &config->devices[i]);
	leave(root);
	return err;
}
