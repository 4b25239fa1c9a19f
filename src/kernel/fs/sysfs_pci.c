#include "kernel/fs/sysfs_pci.h"

#include <linux/pci_regs.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "kernel/fs/sysfs_tree.h"
#include "util/bits.h"

enum {
	RESOURCE_COUNT = 7, /* six BARs and a ROM, all unassigned */
	CPUS_PER_WORD = 32,
	CPU_LIMIT = 8192,
};

static void put_config_space(struct sysfs_directory function, const struct nic_identity *id)
{
	uint32_t words[PCI_CFG_SPACE_SIZE / sizeof(uint32_t)] = { 0 };
	uint32_t ids = id->pci_vendor | (uint32_t)id->pci_device << 16;

	words[PCI_VENDOR_ID / sizeof(uint32_t)] = ids;
	words[PCI_COMMAND / sizeof(uint32_t)] = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;
	words[PCI_CLASS_REVISION / sizeof(uint32_t)] = id->pci_class << 8;
	words[PCI_SUBSYSTEM_VENDOR_ID / sizeof(uint32_t)] = ids;
	sysfs_put_bytes(function, "config", words, sizeof(words));
}

static void put_resources(struct sysfs_directory function)
{
	static const char line[] = "0x0000000000000000 0x0000000000000000 0x0000000000000000\n";
	char text[RESOURCE_COUNT * sizeof(line)];
	char *end = text;

	for (int i = 0; i < RESOURCE_COUNT; i++)
		end = stpcpy(end, line);
	sysfs_put(function, "resource", "%s", text);
	sysfs_put(function, "irq", "0\n");
}

/* The adapter has no NUMA affinity: every CPU is local to it. */
static void put_locality(struct sysfs_directory function)
{
	int cpus = MIN_OF(get_nprocs_conf(), CPU_LIMIT);
	char mask[CPU_LIMIT / CPUS_PER_WORD * sizeof(",ffffffff")];
	char *end = mask + sprintf(mask, "%x", UINT32_MAX >> (-(unsigned)cpus % CPUS_PER_WORD));

	for (int left = cpus; left > CPUS_PER_WORD; left -= CPUS_PER_WORD)
		end = stpcpy(end, ",ffffffff");
	sysfs_put(function, "local_cpus", "%s\n", mask);
	sysfs_put(function, "local_cpulist", "0-%d\n", cpus - 1);
	sysfs_put(function, "numa_node", "-1\n");
}

static void put_ids(struct sysfs_directory function, const struct nic_identity *id,
		    const char *name)
{
	sysfs_put(function, "vendor", "0x%04x\n", id->pci_vendor);
	sysfs_put(function, "device", "0x%04x\n", id->pci_device);
	sysfs_put(function, "subsystem_vendor", "0x%04x\n", id->pci_vendor);
	sysfs_put(function, "subsystem_device", "0x%04x\n", id->pci_device);
	sysfs_put(function, "class", "0x%06x\n", id->pci_class);
	sysfs_put(function, "revision", "0x00\n");
	sysfs_put(function, "modalias", "pci:v%08Xd%08Xsv%08Xsd%08Xbc%02Xsc%02Xi%02X\n",
		  id->pci_vendor, id->pci_device, id->pci_vendor, id->pci_device,
		  field_get(0xff0000, id->pci_class), field_get(0xff00, id->pci_class),
		  field_get(0xff, id->pci_class));
	sysfs_put(function, "uevent",
		  "DRIVER=%s\nPCI_CLASS=%X\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n", id->driver_name,
		  id->pci_class, id->pci_vendor, id->pci_device, name);
}

/* Collective libraries size their transfers by the link, and find the function by its bus. */
static void put_link_and_bus(struct sysfs_directory root, struct sysfs_directory function,
			     unsigned bus)
{
	char name[sizeof(SYSFS_PCI_DOMAIN ":ffffffff")];
	char path[SYSFS_TEXT_SIZE];
	struct sysfs_directory buses = sysfs_enter(root, "class/pci_bus");
	struct sysfs_directory own;

	sysfs_put(function, "max_link_speed", "16.0 GT/s PCIe\n");
	sysfs_put(function, "current_link_speed", "16.0 GT/s PCIe\n");
	sysfs_put(function, "max_link_width", "16\n");
	sysfs_put(function, "current_link_width", "16\n");
	(void)snprintf(name, sizeof(name), SYSFS_PCI_DOMAIN ":%02x", bus);
	(void)snprintf(path, sizeof(path), "devices/pci%s/pci_bus/%s", name, name);
	own = sysfs_enter(root, path);
	sysfs_put_link(own, "device", "../../../pci%s", name);
	sysfs_put_link(buses, name, "../../%s", path);
	sysfs_leave(own);
	sysfs_leave(buses);
}

void sysfs_put_pci_function(struct sysfs_directory root, const struct nic_identity *identity,
			    unsigned bus, char path[SYSFS_TEXT_SIZE])
{
	struct sysfs_directory devices = sysfs_enter(root, "bus/pci/devices");
	struct sysfs_directory drivers = sysfs_enter(root, "bus/pci/drivers");
	struct sysfs_directory function;
	const char *name;

	(void)snprintf(path, SYSFS_TEXT_SIZE,
		       "devices/pci" SYSFS_PCI_DOMAIN ":%02x/" SYSFS_PCI_DOMAIN ":%02x:00.0", bus,
		       bus);
	name = strrchr(path, '/') + 1;
	function = sysfs_enter(root, path);
	sysfs_put_link(devices, name, "../../../%s", path);
	sysfs_leave(sysfs_enter(drivers, identity->driver_name));
	sysfs_put_link(function, "driver", "../../../bus/pci/drivers/%s", identity->driver_name);
	sysfs_put_link(function, "subsystem", "../../../bus/pci");
	sysfs_put(function, "enable", "1\n");
	put_ids(function, identity, name);
	put_config_space(function, identity);
	put_resources(function);
	put_locality(function);
	put_link_and_bus(root, function, bus);
	sysfs_leave(function);
	sysfs_leave(drivers);
	sysfs_leave(devices);
}
