/* The device list: what sysfs shows, each device bound to the provider named after its driver. */
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/core.h"

#define UVERBS_PREFIX "uverbs"

static struct {
	pthread_mutex_t lock; /* guards the rest until `devices` is set; then nothing changes */
	struct core_device *devices;
	int count;
	int error; /* -errno if discovery failed in a way that a retry might not */
} known = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Returns `result`, after recording the error if the call lacked memory or descriptors. */
static long note_shortage(long result)
{
	if (result < 0 && is_resource_shortage())
		known.error = -errno;
	return result;
}

static bool read_text(const char *directory, const char *file, char *text, size_t size)
{
	return note_shortage(ibv_read_sysfs_file(directory, file, text, size)) > 0;
}

/* The number that a sysfs file starts with, or -1. */
static long read_number(const char *directory, const char *file)
{
	char text[64];

	return read_text(directory, file, text, sizeof(text)) ? strtol(text, NULL, 10) : -1;
}

/* The path of the device's provider library, which the caller frees, or NULL. */
static char *provider_path(const struct ibv_device *device)
{
	char link[IBV_SYSFS_PATH_MAX + sizeof("/device/driver")];
	char driver[IBV_SYSFS_PATH_MAX] = { 0 };
	Dl_info self;
	char *path;

	(void)snprintf(link, sizeof(link), "%s/device/driver", device->ibdev_path);
	if (note_shortage(readlink(link, driver, sizeof(driver) - 1)) < 0 ||
	    !dladdr(&known, &self) ||
	    note_shortage(asprintf(&path, "%.*slib%s.so.1",
				   (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname,
				   basename(driver))) < 0)
		return NULL;
	return path;
}

static const struct provider *load_provider(const struct ibv_device *device, const char *path)
{
	const struct provider *(*describe)(void) = NULL;
	void *library;

	if (!path) {
		if (!known.error)
			log_warn("%s is left out: sysfs does not name its driver", device->name);
		return NULL;
	}
	library = dlopen(path, RTLD_NOW);
	if (library)
		describe = (const struct provider *(*)(void))dlsym(library, "verbsim_provider");
	if (describe)
		return describe();
	if (!library && access(path, R_OK) == 0) {
		log_warn("cannot load the provider of %s: %s", device->name, dlerror());
		known.error = -ELIBACC;
		return NULL;
	}
	log_warn("%s is left out for want of a built-in provider (%s); try --verbs system",
		 device->name, dlerror());
	return NULL;
}

static enum ibv_transport_type transport_of(enum ibv_node_type node_type)
{
	switch (node_type) {
	case IBV_NODE_CA:
		return IBV_TRANSPORT_IB;
	case IBV_NODE_UNSPECIFIED:
		return IBV_TRANSPORT_UNSPECIFIED;
	default:
		return IBV_TRANSPORT_UNKNOWN;
	}
}

static bool class_path(char path[IBV_SYSFS_PATH_MAX], const char *class, const char *name)
{
	const char *root = ibv_get_sysfs_path();

	if (snprintf(path, IBV_SYSFS_PATH_MAX, "%s/class/%s/%s", root, class, name) <
	    IBV_SYSFS_PATH_MAX)
		return true;
	log_warn("%s is left out: its path under %s exceeds the %d bytes that the verbs allow",
		 name, root, IBV_SYSFS_PATH_MAX);
	return false;
}

static bool probe(const char *uverbs_name, struct core_device *device)
{
	struct ibv_device *base = &device->base;
	char guid[sizeof("0000:0000:0000:0000")];
	char *path;

	(void)snprintf(base->dev_name, sizeof(base->dev_name), "%.63s", uverbs_name);
	if (!class_path(base->dev_path, "infiniband_verbs", base->dev_name) ||
	    !read_text(base->dev_path, "ibdev", base->name, sizeof(base->name)) ||
	    !class_path(base->ibdev_path, "infiniband", base->name))
		return false;

	base->node_type = (enum ibv_node_type)read_number(base->ibdev_path, "node_type");
	base->transport_type = transport_of(base->node_type);
	device->index = (int)strtol(uverbs_name + strlen(UVERBS_PREFIX), NULL, 10);
	if (!read_text(base->ibdev_path, "node_guid", guid, sizeof(guid)) ||
	    !parse_hex_groups(guid, &device->guid, sizeof(device->guid)))
		device->guid = 0;

	path = provider_path(base);
	device->provider = load_provider(base, path);
	free(path);
	return device->provider &&
	       device->provider->abi_version == read_number(base->dev_path, "abi_version");
}

static int is_uverbs_entry(const struct dirent *entry)
{
	return strncmp(entry->d_name, UVERBS_PREFIX, strlen(UVERBS_PREFIX)) == 0;
}

static int discover(void)
{
	char directory[IBV_SYSFS_PATH_MAX];
	struct dirent **entries;
	int count;

	if (!class_path(directory, "infiniband_verbs", ""))
		return -ENAMETOOLONG;
	count = scandir(directory, &entries, is_uverbs_entry, versionsort);
	if (count < 0)
		return errno == ENOENT ? -ENOSYS : -errno;

	known.devices = calloc(count + 1, sizeof(*known.devices));
	known.error = known.devices ? 0 : -ENOMEM;
	for (int i = 0; i < count; i++) {
		if (!known.error && probe(entries[i]->d_name, &known.devices[known.count]))
			known.count++;
		free(entries[i]);
	}
	free(entries);
	if (known.error) {
		free(known.devices);
		known.devices = NULL;
		known.count = 0;
	}
	return known.error;
}

EXPORTED struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list;
	int error;

	if (num_devices)
		*num_devices = 0;
	pthread_mutex_lock(&known.lock);
	error = known.devices ? 0 : discover();
	pthread_mutex_unlock(&known.lock);
	if (error)
		return verb_object(error, NULL);

	list = calloc(known.count + 1, sizeof(struct ibv_device *));
	if (!list)
		return NULL;
	for (int i = 0; i < known.count; i++)
		list[i] = &known.devices[i].base;
	if (num_devices)
		*num_devices = known.count;
	return list;
}

EXPORTED void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

EXPORTED const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

EXPORTED __be64 ibv_get_device_guid(struct ibv_device *device)
{
	return to_core_device(device)->guid;
}

EXPORTED int ibv_get_device_index(struct ibv_device *device)
{
	return to_core_device(device)->index;
}
