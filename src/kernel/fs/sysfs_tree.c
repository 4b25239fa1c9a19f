/*
 * Writes a run's sysfs as ordinary files, in Linux's layout. Counters and device nodes are only
 * empty placeholders here, so that directories list them; kernel/fs/vfs.c intercepts opening them.
 */
#include "kernel/fs/sysfs_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/fs/device_node.h"
#include "kernel/fs/host_files.h"
#include "kernel/fs/port_counters.h"
#include "kernel/fs/sysfs_pci.h"
#include "kernel/host/interfaces.h"
#include "util/entropy.h"
#include "util/files.h"

enum {
	COUNTER_LIFESPAN_MS = 12,
};

struct adapter_files {
	const struct nic_config *config;
	struct nic_identity identity;
	char pci_path[SYSFS_TEXT_SIZE]; /* from the root */
	char node_name[NIC_NAME_SIZE];
};

/* GUIDs and GIDs are shown as groups of four hexadecimal digits. Returns the text's length. */
static int format_hex_groups(char text[SYSFS_TEXT_SIZE], const void *bytes, size_t size)
{
	const uint8_t *byte = bytes;
	int used = 0;

	for (size_t i = 0; i < size; i += 2)
		used += snprintf(text + used, SYSFS_TEXT_SIZE - used, "%02x%02x%c", byte[i],
				 byte[i + 1], i + 2 < size ? ':' : '\n');
	return used;
}

static void put_guid(struct sysfs_directory directory, const char *name, uint64_t guid)
{
	char text[SYSFS_TEXT_SIZE];

	guid = htobe64(guid);
	format_hex_groups(text, &guid, sizeof(guid));
	sysfs_put(directory, name, "%s", text);
}

const char *const gid_file_directories[GID_FILE_COUNT] = {
	[GID_FILE_VALUE] = "gids",
	[GID_FILE_TYPE] = "gid_attrs/types",
	[GID_FILE_NETDEV] = "gid_attrs/ndevs",
};

int sysfs_describe_gid(const struct nic_gid *gid, enum gid_file kind, char text[SYSFS_TEXT_SIZE])
{
	static const struct nic_gid zero;

	if (kind == GID_FILE_VALUE)
		return format_hex_groups(text, gid ? gid->raw : zero.raw, sizeof(zero.raw));
	if (!gid || (kind == GID_FILE_NETDEV && !gid->netdev[0]))
		return -EINVAL;
	if (kind == GID_FILE_NETDEV)
		return snprintf(text, SYSFS_TEXT_SIZE, "%s\n", gid->netdev);
	return snprintf(text, SYSFS_TEXT_SIZE, "%s\n",
			gid->type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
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

static void put_counters(struct sysfs_directory device, const struct nic_model *model,
			 enum nic_counter_place place)
{
	struct sysfs_directory counters = sysfs_enter(device, sysfs_counter_directory(place));

	sysfs_put(counters, "lifespan", "%d\n", COUNTER_LIFESPAN_MS);
	for (size_t i = 0; i < model->counter_count; i++)
		if (model->counters[i].place == place)
			sysfs_put_placeholder(counters, model->counters[i].name, 0444);
	sysfs_leave(counters);
}

/* On RoCE these show the table without faults, and kernel/fs/vfs.c intercepts opening them. */
static void put_gids(struct sysfs_directory port, const struct adapter_files *files,
		     enum gid_file kind)
{
	struct sysfs_directory directory = sysfs_enter(port, gid_file_directories[kind]);
	char unused[NIC_NAME_SIZE] = "";

	for (unsigned i = 0; i < files->identity.gid_table_length; i++) {
		char text[SYSFS_TEXT_SIZE] = "";
		char name[NIC_NAME_SIZE];
		struct nic_gid gid;
		bool is_used = files->config->model->read_gid(files->config, i, &gid);

		(void)snprintf(name, sizeof(name), "%u", i);
		/* Hundreds of entries may be unused, and a link is quicker to make than a file. */
		if (!is_used && unused[0] &&
		    linkat(directory.fd, unused, directory.fd, name, 0) == 0)
			continue;
		if (sysfs_describe_gid(is_used ? &gid : NULL, kind, text) > 0 || !is_used)
			sysfs_put(directory, name, "%s", text);
		if (!is_used)
			memcpy(unused, name, sizeof(unused));
	}
	sysfs_leave(directory);
}

static void put_pkeys(struct sysfs_directory port, const struct nic_identity *identity)
{
	struct sysfs_directory pkeys = sysfs_enter(port, "pkeys");

	for (unsigned i = 0; i <= identity->empty_pkeys; i++) {
		char name[NIC_NAME_SIZE];

		(void)snprintf(name, sizeof(name), "%u", i);
		sysfs_put(pkeys, name, "0x%04x\n", i ? 0 : identity->pkey);
	}
	sysfs_leave(pkeys);
}

static void put_port_counters(struct sysfs_directory port)
{
	struct sysfs_directory counters = sysfs_enter(port, "counters");

	for (size_t i = 0; port_counter_name(i); i++)
		sysfs_put_placeholder(counters, port_counter_name(i), 0444);
	sysfs_leave(counters);
}

static void put_port(struct sysfs_directory device, const struct adapter_files *files)
{
	const struct nic_identity *identity = &files->identity;
	struct sysfs_directory port = sysfs_enter(device, "ports/1");

	sysfs_put(port, "state", "4: ACTIVE\n");
	sysfs_put(port, "phys_state", "5: LinkUp\n");
	sysfs_put(port, "rate", "%s\n", identity->rate);
	sysfs_put(port, "link_layer", "%s\n", link_layer_name(identity->link_layer));
	sysfs_put(port, "lid", "0x%x\n", identity->lid);
	sysfs_put(port, "lid_mask_count", "%u\n", identity->lmc);
	sysfs_put(port, "sm_lid", "0x0\n");
	sysfs_put(port, "sm_sl", "0\n");
	sysfs_put(port, "cap_mask", "0x%08x\n", identity->port_capabilities);
	put_pkeys(port, identity);
	if (port_counters_exist(identity))
		put_port_counters(port);
	for (enum gid_file kind = 0; kind < GID_FILE_COUNT; kind++)
		put_gids(port, files, kind);
	sysfs_leave(port);
}

/*
 * Makes the directory PCI_FUNCTION/CLASS/NAME, its `device` and `subsystem` links, and the link to
 * it from class/CLASS.
 */
static struct sysfs_directory enter_class_device(struct sysfs_directory root,
						 const struct adapter_files *files,
						 const char *class, const char *name)
{
	char path[2 * SYSFS_TEXT_SIZE];
	char class_path[SYSFS_TEXT_SIZE];
	struct sysfs_directory device;

	(void)snprintf(path, sizeof(path), "%s/%s/%s", files->pci_path, class, name);
	(void)snprintf(class_path, sizeof(class_path), "class/%s/%s", class, name);
	device = sysfs_enter(root, path);
	sysfs_put_link(device, "device", "../../../%s", strrchr(files->pci_path, '/') + 1);
	sysfs_put_link(device, "subsystem", "../../../../../class/%s", class);
	sysfs_put_link(root, class_path, "../../%s", path);
	return device;
}

static void put_rdma_device(struct sysfs_directory root, const struct adapter_files *files)
{
	const struct nic_identity *identity = &files->identity;
	struct sysfs_directory device =
		enter_class_device(root, files, "infiniband", files->config->name);

	sysfs_put(device, "node_type", "%u: %s\n", identity->node_type,
		  node_type_name(identity->node_type));
	put_guid(device, "node_guid", identity->node_guid);
	put_guid(device, "sys_image_guid", identity->system_guid);
	sysfs_put(device, "node_desc", "%s\n",
		  identity->node_description ? identity->node_description : "");
	if (identity->has_parent_file)
		sysfs_put(device, "parent", "%s\n", identity->netdev);
	sysfs_put(device, "fw_ver", "%s\n", identity->firmware_version);
	put_port(device, files);
	put_counters(device, files->config->model, NIC_COUNTER_DEVICE);
	put_counters(device, files->config->model, NIC_COUNTER_PORT);
	sysfs_leave(device);
}

static void put_verbs_device(struct sysfs_directory root, const struct adapter_files *files)
{
	struct sysfs_directory device =
		enter_class_device(root, files, "infiniband_verbs", files->node_name);
	struct sysfs_directory nodes = sysfs_enter(root, &DEVICE_NODE_DIRECTORY[1]);
	dev_t number = device_node_number(files->config);

	sysfs_put(device, "ibdev", "%s\n", files->config->name);
	sysfs_put(device, "dev", "%u:%u\n", major(number), minor(number));
	sysfs_put(device, "abi_version", "%u\n", files->identity.driver_abi_version);
	sysfs_put_placeholder(nodes, files->node_name, 0666);
	sysfs_leave(nodes);
	sysfs_leave(device);
}

/* For an interface that belongs to the machine, or to an earlier adapter. */
static void link_to_netdev(struct sysfs_directory root, const struct adapter_files *files)
{
	struct sysfs_directory function = sysfs_enter(root, files->pci_path);
	struct sysfs_directory netdevs = sysfs_enter(function, "net");

	sysfs_put_link(netdevs, files->identity.netdev, "%s/class/net/%s",
		       files->config->netdev[0] ? "../../../.." : "/sys", files->identity.netdev);
	sysfs_leave(netdevs);
	sysfs_leave(function);
}

static void put_adapter(struct sysfs_directory root, const struct run_config *run,
			unsigned position)
{
	struct adapter_files files = { .config = &run->devices[position] };

	files.config->model->identify(files.config, &files.identity);
	(void)snprintf(files.node_name, sizeof(files.node_name), DEVICE_NODE_FORMAT,
		       files.config->position);
	sysfs_put_pci_function(root, &files.identity, position, files.pci_path);
	if (interface_at(run, position, &(struct interface){ 0 }))
		host_files_put_interface(root, run, position,
					 files.identity.netdev ? files.pci_path : NULL);
	else if (files.identity.netdev)
		link_to_netdev(root, &files);
	put_rdma_device(root, &files);
	put_verbs_device(root, &files);
}

static void put_connection_manager(struct sysfs_directory root)
{
	struct sysfs_directory device = sysfs_enter(root, "class/misc/" CM_NODE_NAME);
	struct sysfs_directory nodes = sysfs_enter(root, &DEVICE_NODE_DIRECTORY[1]);

	sysfs_put(device, "abi_version", "%d\n", RDMA_USER_CM_ABI_VERSION);
	sysfs_put(device, "dev", "%u:%u\n", major(CM_NODE_NUMBER), minor(CM_NODE_NUMBER));
	sysfs_put_placeholder(nodes, CM_NODE_NAME, 0666);
	sysfs_leave(nodes);
	sysfs_leave(device);
}

static int write_tree(const struct run_config *config, const char *path)
{
	int err = 0;
	struct sysfs_directory root = { .error = &err };
	struct sysfs_directory verbs_class;
	/* A process that becomes another user must still be able to read it all. */
	mode_t mask = umask(022);

	if (mkdir(path, 0755))
		err = -errno;
	root.fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	sysfs_check(root, root.fd);
	sysfs_leave(sysfs_enter(root, "class/infiniband"));
	verbs_class = sysfs_enter(root, "class/infiniband_verbs");
	sysfs_put(verbs_class, "abi_version", "%d\n", IB_USER_VERBS_ABI_VERSION);
	sysfs_leave(verbs_class);
	put_connection_manager(root);
	for (unsigned i = 0; i < config->device_count; i++)
		put_adapter(root, config, i);
	if (config->fabric.host_count)
		host_files_put_identity(root, config);
	sysfs_leave(root);
	umask(mask);
	return err;
}

/* Several processes may reach a host at once, so each writes a draft, and the first one counts. */
int sysfs_tree_create(const struct run_config *config)
{
	char draft[PATH_MAX];
	int err;

	if (access(config->sysfs_root, F_OK) == 0)
		return 0;
	err = files_path(draft, "%s.%016" PRIx64, config->sysfs_root, entropy_draw());
	if (!err)
		err = write_tree(config, draft);
	if (!err && rename(draft, config->sysfs_root))
		err = -errno;
	if (err)
		files_remove(AT_FDCWD, draft);
	return err == -ENOTEMPTY || err == -EEXIST ? 0 : err;
}
