/*
 * What a program is told about its host. This runs on host1 of three, which has a roce at
 * 127.67.0.12 and an hfi1 at 127.67.1.12.
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "support/suite.h"

#define ROCE "/sys/class/infiniband/roce_0/"
#define OWN_ADDRESS "127.67.0.12"

enum {
	TEXT_SIZE = 1024
};

static const char *first_line(const char *path)
{
	char *line = suite_alloc(TEXT_SIZE);
	FILE *file = fopen(path, "re");

	assert_non_null(file);
	assert_non_null(fgets(line, TEXT_SIZE, file));
	fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

static const char *text_of(const void *ipv4)
{
	return inet_ntop(AF_INET, ipv4, suite_alloc(TEXT_SIZE), TEXT_SIZE);
}

static const char *address_in(const struct sockaddr *address)
{
	assert_int_equal(address->sa_family, AF_INET);
	return text_of(&((const struct sockaddr_in *)address)->sin_addr);
}

TEST_CASE(every_way_of_asking_gives_the_same_name)
{
	char name[HOST_NAME_MAX];
	struct utsname names;

	assert_int_equal(gethostname(name, sizeof(name)), 0);
	assert_string_equal(name, "host1");
	assert_fails(gethostname(name, strlen("host1")), ENAMETOOLONG);
	assert_int_equal(uname(&names), 0);
	assert_string_equal(names.nodename, "host1");
	assert_string_equal(names.sysname, "Linux");
	assert_string_equal(first_line("/proc/sys/kernel/hostname"), "host1");
	assert_string_equal(first_line("/etc/hostname"), "host1");
}

TEST_CASE(a_name_resolves_to_the_first_adapters_address)
{
	const struct addrinfo hints = { .ai_flags = AI_CANONNAME | AI_ADDRCONFIG };
	struct addrinfo *found;
	struct hostent *entry;

	assert_int_equal(getaddrinfo("host2", "7471", &hints, &found), 0);
	assert_string_equal(address_in(found->ai_addr), "127.67.0.13");
	assert_int_equal(ntohs(((struct sockaddr_in *)found->ai_addr)->sin_port), 7471);
	assert_string_equal(found->ai_canonname, "host2");
	freeaddrinfo(found);

	entry = gethostbyname("host0");
	assert_non_null(entry);
	assert_string_equal(entry->h_name, "host0");
	assert_string_equal(text_of(entry->h_addr_list[0]), "127.67.0.11");

	assert_int_equal(gethostbyname_r("host1", suite_alloc(sizeof(*entry)),
					 suite_alloc(TEXT_SIZE), TEXT_SIZE, &entry, &(int){ 0 }),
			 0);
	assert_string_equal(text_of(entry->h_addr_list[0]), OWN_ADDRESS);
}

TEST_CASE(other_look_ups_are_libcs)
{
	struct addrinfo hints = { .ai_family = AF_INET };
	struct addrinfo *found;

	assert_int_equal(getaddrinfo("localhost", NULL, &hints, &found), 0);
	assert_string_equal(address_in(found->ai_addr), "127.0.0.1");
	freeaddrinfo(found);
	hints.ai_flags = AI_NUMERICHOST;
	assert_int_equal(getaddrinfo("host0", NULL, &hints, &found), EAI_NONAME);
}

TEST_CASE(each_adapters_address_resolves_to_its_hosts_name)
{
	const struct sockaddr_in address = { AF_INET, htons(7471),
					     .sin_addr = { inet_addr("127.67.1.13") } };
	const struct sockaddr *any = (const struct sockaddr *)&address;
	struct hostent *entry = gethostbyaddr(&address.sin_addr, sizeof(address.sin_addr), AF_INET);
	char service[NI_MAXSERV];
	char name[NI_MAXHOST];

	assert_non_null(entry);
	assert_string_equal(entry->h_name, "host2");
	assert_int_equal(getnameinfo(any, sizeof(address), name, sizeof(name), service,
				     sizeof(service), NI_NAMEREQD | NI_NUMERICSERV),
			 0);
	assert_string_equal(name, "host2");
	assert_string_equal(service, "7471");
	assert_int_equal(getnameinfo(any, sizeof(address), name, 3, NULL, 0, 0), EAI_OVERFLOW);
	assert_int_equal(
		getnameinfo(any, sizeof(address), name, sizeof(name), NULL, 0, NI_NUMERICHOST), 0);
	assert_string_equal(name, "127.67.1.13");
}

TEST_CASE(the_interfaces_are_loopback_and_one_for_each_address)
{
	const unsigned flags = IFF_UP | IFF_RUNNING | IFF_LOOPBACK;
	char *listed = suite_alloc(TEXT_SIZE);
	struct ifaddrs *list;
	int used = 0;

	assert_int_equal(getifaddrs(&list), 0);
	for (const struct ifaddrs *node = list; node; node = node->ifa_next) {
		if (strcmp(node->ifa_name, "lo") == 0 || node->ifa_addr->sa_family == AF_PACKET)
			continue;
		assert_int_equal(node->ifa_flags & flags, IFF_UP | IFF_RUNNING);
		assert_string_equal(address_in(node->ifa_netmask), "255.255.255.0");
		used += snprintf(listed + used, TEXT_SIZE - used, "%s=%s ", node->ifa_name,
				 address_in(node->ifa_addr));
	}
	freeifaddrs(list);
	assert_string_equal(listed, "vsim0=" OWN_ADDRESS " vsim1=127.67.1.12 ");
}

TEST_CASE(names_and_indices_of_interfaces_agree)
{
	struct if_nameindex *rows = if_nameindex();
	char name[IF_NAMESIZE];
	size_t count = 0;

	for (; rows[count].if_name; count++) {
		char path[PATH_MAX];

		assert_int_equal(if_nametoindex(rows[count].if_name), rows[count].if_index);
		assert_string_equal(if_indextoname(rows[count].if_index, name),
				    rows[count].if_name);
		snprintf(path, sizeof(path), "/sys/class/net/%s/ifindex", name);
		assert_int_equal(strtoul(first_line(path), NULL, 10), rows[count].if_index);
	}
	if_freenameindex(rows);
	assert_int_equal(count, 3);
}

TEST_CASE(ioctls_describe_the_same_interfaces)
{
	struct ifreq request = { .ifr_name = "vsim0" };
	struct ifreq rows[TEXT_SIZE / sizeof(request)];
	struct ifconf all = { .ifc_len = sizeof(rows), .ifc_req = rows };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	assert_int_equal(ioctl(fd, SIOCGIFCONF, &all), 0);
	assert_string_equal(rows[0].ifr_name, "lo");
	assert_string_equal(rows[all.ifc_len / sizeof(request) - 1].ifr_name, "vsim1");
	assert_int_equal(ioctl(fd, SIOCGIFADDR, &request), 0);
	assert_string_equal(address_in(&request.ifr_addr), OWN_ADDRESS);
	assert_int_equal(ioctl(fd, SIOCGIFFLAGS, &request), 0);
	assert_int_equal(request.ifr_flags & (IFF_UP | IFF_LOOPBACK), IFF_UP);
	assert_int_equal(ioctl(fd, SIOCGIFMTU, &request), 0);
	assert_int_equal(request.ifr_mtu, strtol(first_line("/sys/class/net/vsim0/mtu"), NULL, 10));
	assert_fails(ioctl(fd, SIOCGIFFLAGS, &(struct ifreq){ .ifr_name = "eth0" }), ENODEV);
	close(fd);
}

TEST_CASE(sysfs_ties_each_adapter_to_its_interface)
{
	assert_int_equal(access(ROCE "device/net/vsim0", F_OK), 0);
	assert_int_equal(access("/sys/class/infiniband/hfi1_0/device/net/vsim1", F_OK), 0);
	assert_int_equal(access("/sys/class/net/vsim0/device/infiniband/roce_0", F_OK), 0);
	assert_string_equal(first_line(ROCE "ports/1/gid_attrs/ndevs/1"), "vsim0");
	assert_string_equal(first_line(ROCE "ports/1/gid_attrs/types/1"), "RoCE v2");
	assert_string_equal(first_line(ROCE "ports/1/gids/1"),
			    "0000:0000:0000:0000:0000:ffff:7f43:000c");
}

TEST_CASE(the_gid_has_the_hosts_address_and_interface)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context =
		ibv_open_device(devices[strcmp(devices[0]->name, "roce_0") != 0]);
	struct ibv_gid_entry entry;

	ibv_free_device_list(devices);
	assert_non_null(context);
	assert_int_equal(ibv_query_gid_ex(context, 1, 1, &entry, 0), 0);
	assert_int_equal(ibv_close_device(context), 0);
	assert_string_equal(text_of(&entry.gid.raw[12]), OWN_ADDRESS);
	assert_int_equal(entry.ndev_ifindex, if_nametoindex("vsim0"));
}
