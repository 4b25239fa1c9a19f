/*
 * Under --hosts: this host's name, and the resolution of all their names. libc resolves a host's
 * address in place of its name, which needs no look-up, and so makes the result in its usual way.
 */
#include <netdb.h>
#include <string.h>
#include <sys/utsname.h>

#include "config/hosts.h"
#include "preload/wrapper.h"
#include "util/ip.h"

struct host {
	char *name; /* lasts as long as the process */
	char address[VALUE_TEXT_SIZE];
};

static const struct run_config *run_with_hosts(void)
{
	const struct run_config *run = run_config_get();

	return run && run->fabric.host_count ? run : NULL;
}

static bool describe(const struct run_config *run, int number, struct host *host)
{
	static char names[RUN_HOST_LIMIT][sizeof(HOST_PREFIX "254")];
	char name[VALUE_TEXT_SIZE] = "";
	struct nic_config device;

	if (number < 0 || (unsigned)number >= run->fabric.host_count)
		return false;
	device = device_on_host(&run->devices[0], (unsigned)number);
	format_host(&device.host, host->address);
	/* Threads that race here store the same bytes. */
	host->name = memcpy(names[number], hosts_describe(&device, name), sizeof(names[0]));
	return true;
}

static bool find_own(struct host *host)
{
	const struct run_config *run = run_with_hosts();

	return run && describe(run, (int)hosts_own_number(run), host);
}

static bool find_by_name(const char *name, struct host *host)
{
	int number = name ? host_number(word_from(name)) : -1;
	const struct run_config *run = number < 0 ? NULL : run_with_hosts();

	return run && describe(run, number, host);
}

static bool find_by_address(int family, const void *bytes, struct host *host)
{
	const struct run_config *run = run_with_hosts();
	struct in6_addr ip = ip_from_v4(0);

	if (!run || !bytes || (family != AF_INET && family != AF_INET6))
		return false;
	if (family == AF_INET)
		memcpy(&ip.s6_addr[IPV4_MAPPED_OFFSET], bytes, sizeof(struct in_addr));
	else
		memcpy(&ip, bytes, sizeof(ip));
	return describe(run, hosts_find(run, &ip), host);
}

int uname(struct utsname *names)
{
	int result = NEXT(uname)(names);
	struct host host;

	if (result == 0 && find_own(&host))
		strncpy(names->nodename, host.name, sizeof(names->nodename) - 1);
	return result;
}

int gethostname(char *name, size_t size)
{
	struct host host;

	if (!find_own(&host))
		return NEXT(gethostname)(name, size);
	memcpy(name, host.name, MIN_OF(size, strlen(host.name) + 1));
	return strlen(host.name) < size ? 0 : (int)libc_result(-ENAMETOOLONG);
}

int __gethostname_chk(char *name, size_t size, size_t room)
{
	return size > room ? NEXT(__gethostname_chk)(name, size, room) : gethostname(name, size);
}

long gethostid(void)
{
	const struct run_config *run = run_with_hosts();
	uint32_t ip = run ? run->devices[0].host.s6_addr32[3] : 0;

	/* As libc makes it from the host's address. */
	return run ? (int32_t)(ip << 16 | ip >> 16) : NEXT(gethostid)();
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	struct addrinfo wanted = hints ? *hints : (struct addrinfo){ 0 };
	struct host host;
	char *canonical;
	int error;

	if ((wanted.ai_flags & AI_NUMERICHOST) || !find_by_name(name, &host))
		return NEXT(getaddrinfo)(name, service, hints, found);
	/* The host has an IPv4 address even if the machine has none. */
	wanted.ai_flags &= ~AI_ADDRCONFIG;
	error = NEXT(getaddrinfo)(host.address, service, &wanted, found);
	canonical = error ? NULL : (*found)->ai_canonname;
	/* Every address is longer than every name. */
	if (canonical)
		memcpy(canonical, host.name, strlen(host.name) + 1);
	return error;
}

int getnameinfo(const struct sockaddr *address, socklen_t address_size, char *name,
		socklen_t name_size, char *service, socklen_t service_size, int flags)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
	bool is_v4 = address && address_size >= sizeof(*v4) && v4->sin_family == AF_INET;
	bool is_v6 = address && address_size >= sizeof(*v6) && v6->sin6_family == AF_INET6;
	struct host host;

	if (!name || !name_size || (flags & NI_NUMERICHOST) || !(is_v4 || is_v6) ||
	    !find_by_address(address->sa_family,
			     is_v4 ? (const void *)&v4->sin_addr : &v6->sin6_addr, &host))
		return NEXT(getnameinfo)(address, address_size, name, name_size, service,
					 service_size, flags);
	if ((size_t)snprintf(name, name_size, "%s", host.name) >= name_size)
		return EAI_OVERFLOW;
	return service ? NEXT(getnameinfo)(address, address_size, NULL, 0, service, service_size,
					   flags & ~NI_NAMEREQD)
		       : 0;
}

static struct hostent *give_name(struct hostent *entry, const struct host *host)
{
	if (entry)
		entry->h_name = host->name;
	return entry;
}

struct hostent *gethostbyname2(const char *name, int family)
{
	struct host host;

	if (!find_by_name(name, &host))
		return NEXT(gethostbyname2)(name, family);
	return give_name(NEXT(gethostbyname2)(host.address, family), &host);
}

struct hostent *gethostbyname(const char *name)
{
	struct host host;

	return find_by_name(name, &host) ? gethostbyname2(name, AF_INET)
					 : NEXT(gethostbyname)(name);
}

struct hostent *gethostbyaddr(const void *address, socklen_t size, int family)
{
	struct host host;

	if (size != sizeof(struct in_addr) || family != AF_INET ||
	    !find_by_address(family, address, &host))
		return NEXT(gethostbyaddr)(address, size, family);
	return gethostbyname2(host.name, family);
}

int gethostbyname2_r(const char *name, int family, struct hostent *entry, char *buffer, size_t size,
		     struct hostent **found, int *host_error)
{
	struct host host;
	bool is_ours = find_by_name(name, &host);
	int error = NEXT(gethostbyname2_r)(is_ours ? host.address : name, family, entry, buffer,
					   size, found, host_error);

	if (is_ours && !error)
		give_name(*found, &host);
	return error;
}

int gethostbyname_r(const char *name, struct hostent *entry, char *buffer, size_t size,
		    struct hostent **found, int *host_error)
{
	struct host host;

	if (!find_by_name(name, &host))
		return NEXT(gethostbyname_r)(name, entry, buffer, size, found, host_error);
	return gethostbyname2_r(name, AF_INET, entry, buffer, size, found, host_error);
}

int gethostbyaddr_r(const void *address, socklen_t address_size, int family, struct hostent *entry,
		    char *buffer, size_t size, struct hostent **found, int *host_error)
{
	struct host host;

	if (address_size != sizeof(struct in_addr) || family != AF_INET ||
	    !find_by_address(family, address, &host))
		return NEXT(gethostbyaddr_r)(address, address_size, family, entry, buffer, size,
					     found, host_error);
	return gethostbyname2_r(host.name, family, entry, buffer, size, found, host_error);
}
