#include "config/hosts.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/ip.h"

int hosts_parse_count(struct word text, unsigned *count, struct user_error *user_error)
{
	uint64_t number;

	if (parse_number(text, "--hosts", &number, user_error) || !number ||
	    number > RUN_HOST_LIMIT)
		return refuse_input(
			user_error,
			"--hosts is '%.*s', but must be a number from 1 to %d; the hosts "
			"are named host0, host1 and so on",
			WORD_ARGS(text), RUN_HOST_LIMIT);
	*count = (unsigned)number;
	return 0;
}

static void advance(struct in6_addr *address, uint32_t steps)
{
	address->s6_addr32[3] = htonl(ntohl(address->s6_addr32[3]) + steps);
}

struct nic_config device_on_host(const struct nic_config *device, unsigned number)
{
	struct nic_config moved = *device;

	advance(&moved.host, number - device->host_number);
	advance(&moved.first_host, number - device->host_number);
	moved.host_number = number;
	return moved;
}

int hosts_resolve(const struct nic_config *device, const struct named_host *host,
		  struct in6_addr *address, struct user_error *user_error)
{
	unsigned count = device->fabric->host_count;

	*address = host->address;
	if (host->number < 0)
		return 0;
	if (!count)
		return refuse_input(
			user_error,
			"there is no host%d, since the run has no --hosts; give an address",
			host->number);
	if ((unsigned)host->number >= count)
		return refuse_input(user_error, "there is no host%d; the run has host0 to host%u",
				    host->number, count - 1);
	*address = device_on_host(device, (unsigned)host->number).host;
	return 0;
}

int hosts_find(const struct run_config *config, const struct in6_addr *address)
{
	for (unsigned i = 0; ip_is_v4(address) && i < config->device_count; i++) {
		const struct nic_config *device = &config->devices[i];
		uint32_t number = ntohl(address->s6_addr32[3]) - ntohl(device->host.s6_addr32[3]) +
				  device->host_number;

		if (number < config->fabric.host_count)
			return (int)number;
	}
	return -1;
}

void hosts_move_to(struct run_config *config, unsigned number)
{
	for (unsigned i = 0; i < config->device_count; i++)
		config->devices[i] = device_on_host(&config->devices[i], number);
	(void)run_config_place_sysfs(config);
}

const char *hosts_describe(const struct nic_config *device, char text[VALUE_TEXT_SIZE])
{
	if (!device->fabric->host_count)
		return format_host(&device->host, text);
	(void)snprintf(text, VALUE_TEXT_SIZE, HOST_PREFIX "%u", device->host_number);
	return text;
}

const char *hosts_variable(unsigned depth, char name[HOST_VARIABLE_SIZE])
{
	(void)snprintf(name, HOST_VARIABLE_SIZE, "VERBSIM_ON_%u", depth);
	return getenv(name);
}

void hosts_follow_environment(struct run_config *config)
{
	char name[HOST_VARIABLE_SIZE];
	const char *value;
	int number = 0;

	for (unsigned depth = 1; config->fabric.host_count && (value = hosts_variable(depth, name));
	     depth++)
		number = host_number(word_from(value));
	if (number > 0 && (unsigned)number < config->fabric.host_count)
		hosts_move_to(config, (unsigned)number);
}
