/* Calls that list or describe network interfaces: see kernel/host/interfaces.h. */
#include "preload/interfaces.h"

#include <string.h>

#include "kernel/host/interfaces.h"
#include "preload/wrapper.h"

/* libc's freeifaddrs() is free(), so it needs no wrapper. */
int getifaddrs(struct ifaddrs **list)
{
	const struct run_config *run = interfaces_run();
	struct ifaddrs *machine;

	if (likely(!run))
		return NEXT(getifaddrs)(list);
	if (NEXT(getifaddrs)(&machine))
		return -1;
	*list = interfaces_list(run, machine);
	freeifaddrs(machine);
	return *list ? 0 : (int)libc_result(-ENOMEM);
}

unsigned if_nametoindex(const char *name)
{
	const struct run_config *run = interfaces_run();
	struct interface interface;

	if (run && interface_find(run, name, 0, &interface))
		return interface.index;
	if (!run || !interface_is_hidden(run, name))
		return NEXT(if_nametoindex)(name);
	errno = ENODEV;
	return 0;
}

char *if_indextoname(unsigned index, char name[IF_NAMESIZE])
{
	const struct run_config *run = interfaces_run();
	struct interface interface;

	if (run && interface_find(run, NULL, index, &interface))
		return memcpy(name, interface.device->netdev, IF_NAMESIZE);
	name = NEXT(if_indextoname)(index, name);
	if (!run || !name || !interface_is_hidden(run, name))
		return name;
	errno = ENXIO;
	return NULL;
}

/* libc's if_freenameindex() frees each name, and then the array. */
struct if_nameindex *if_nameindex(void)
{
	const struct run_config *run = interfaces_run();
	struct if_nameindex *machine = NEXT(if_nameindex)();
	struct interface interface;
	struct if_nameindex *rows;
	size_t count = 0;

	if (likely(!run) || !machine)
		return machine;
	while (machine[count].if_name)
		count++;
	rows = calloc(count + run->device_count + 1, sizeof(*rows));
	count = 0;
	for (const struct if_nameindex *row = machine; rows && row->if_name; row++)
		if (!interface_is_hidden(run, row->if_name) &&
		    (rows[count].if_name = strdup(row->if_name)))
			rows[count++].if_index = row->if_index;
	for (unsigned i = 0; rows && i < run->device_count; i++)
		if (interface_at(run, i, &interface) &&
		    (rows[count].if_name = strdup(interface.device->netdev)))
			rows[count++].if_index = interface.index;
	if_freenameindex(machine);
	return rows;
}

static int list_addresses(struct ifconf *user)
{
	struct ifaddrs *list;
	int err;

	if (getifaddrs(&list))
		return -errno;
	err = interfaces_configuration(list, user);
	freeifaddrs(list);
	return err;
}

int interface_ioctl(int fd, unsigned long request, void *argument)
{
	const struct run_config *run = interfaces_run();
	int result = INTERFACE_ORDINARY;

	if (run)
		result = request == SIOCGIFCONF ? list_addresses(argument)
						: interfaces_ioctl(run, request, argument);
	return result == INTERFACE_ORDINARY ? NEXT(ioctl)(fd, request, argument)
					    : (int)libc_result(result);
}
