#include "nic/rocev2/gids.h"

#include <errno.h>
#include <stdio.h>

#include "fault/set.h"
#include "nic/rocev2/address.h"
#include "nic/rocev2/machine.h"
#include "text/values.h"
#include "util/ip.h"
#include "util/log.h"

static struct gid_table {
	struct roce_address entries[ROCE_ADDRESS_LIMIT];
	struct in6_addr host; /* all zero until the table is first used */
	char netdev[NIC_NAME_SIZE];
	bool is_on_machine; /* the host's address was then one of the machine's */
} tables[NIC_POSITION_LIMIT];

static bool is_used(const struct roce_address *entry)
{
	return entry->netdev[0];
}

static int find(const struct gid_table *table, const struct in6_addr *ip)
{
	for (int i = 0; i < ROCE_ADDRESS_LIMIT; i++)
		if (is_used(&table->entries[i]) && IN6_ARE_ADDR_EQUAL(&table->entries[i].ip, ip))
			return i;
	return -1;
}

static struct in6_addr link_local_of(const struct nic_config *config)
{
	return roce_link_local(roce_host_number(&config->host), config->index);
}

/* Whether the port's interface has the address, faults aside. */
static bool interface_has(const struct nic_config *config, const struct in6_addr *ip)
{
	const struct gid_table *table = &tables[config->position];
	const struct roce_address *listed = roce_find_on_machine(ip);
	const struct in6_addr link_local = link_local_of(config);
	bool is_default_host = IN6_ARE_ADDR_EQUAL(&config->host, &roce_default_host.ip);

	if (IN6_ARE_ADDR_EQUAL(ip, &link_local))
		return true;
	if (IN6_ARE_ADDR_EQUAL(ip, &config->host))
		return listed || !table->is_on_machine;
	if (!listed || !table->is_on_machine)
		return false;
	if (is_default_host && config->fabric->link == FABRIC_LINK_LOCAL)
		return true;
	return !ip_is_loopback(ip) && strcmp(listed->netdev, table->netdev) == 0;
}

struct update {
	const struct nic_config *config;
	const struct fault_set *faults;
	nic_address_fn *on_change; /* may be NULL */
};

static bool is_wanted(const struct update *update, const struct in6_addr *ip)
{
	const struct fault_rule *rule = fault_set_address_rule(update->faults, ip);

	return rule ? rule->kind == FAULT_ADD_ADDR : interface_has(update->config, ip);
}

static void announce(const struct update *update, const struct in6_addr *ip, bool is_present)
{
	roce_advertise(update->config, ip, is_present);
	if (update->on_change)
		update->on_change(update->config, ip);
}

/* A full table takes no more addresses. */
static void add_if_wanted(const struct update *update, const struct in6_addr *ip)
{
	struct gid_table *table = &tables[update->config->position];
	const struct roce_address *listed = roce_find_on_machine(ip);

	if (find(table, ip) >= 0 || !is_wanted(update, ip))
		return;
	for (struct roce_address *entry = table->entries;
	     entry < table->entries + ROCE_ADDRESS_LIMIT; entry++) {
		if (is_used(entry))
			continue;
		entry->ip = *ip;
		memcpy(entry->netdev, listed ? listed->netdev : table->netdev,
		       sizeof(entry->netdev));
		announce(update, ip, true);
		return;
	}
}

static void apply(const struct update *update)
{
	struct gid_table *table = &tables[update->config->position];
	const struct in6_addr link_local = link_local_of(update->config);

	for (struct roce_address *entry = table->entries;
	     entry < table->entries + ROCE_ADDRESS_LIMIT; entry++) {
		if (!is_used(entry) || is_wanted(update, &entry->ip))
			continue;
		entry->netdev[0] = '\0';
		announce(update, &entry->ip, false);
	}
	add_if_wanted(update, &link_local);
	add_if_wanted(update, &update->config->host);
	for (unsigned i = 0; roce_machine_address(i); i++)
		add_if_wanted(update, &roce_machine_address(i)->ip);
	fault_set_for_each(rule, update->faults)
		if (rule->kind == FAULT_ADD_ADDR)
			add_if_wanted(update, &rule->address);
}

static const struct gid_table *table_of(const struct nic_config *config)
{
	static const struct fault_set no_faults;
	struct gid_table *table = &tables[config->position];

	if (!IN6_ARE_ADDR_EQUAL(&table->host, &config->host)) {
		memset(table, 0, sizeof(*table));
		table->host = config->host;
		(void)snprintf(table->netdev, sizeof(table->netdev), "%s", roce_netdev(config));
		table->is_on_machine = roce_find_on_machine(&config->host);
		apply(&(struct update){ config, &no_faults, NULL });
	}
	return table;
}

void roce_update_gids(const struct nic_config *config, const struct fault_set *faults,
		      nic_address_fn *on_change)
{
	table_of(config);
	apply(&(struct update){ config, faults, on_change });
}

bool roce_has_v1_gids(const struct nic_config *config)
{
	return config->key_values[ROCE_KEY_GIDS] > 0;
}

static unsigned entries_per_address(const struct nic_config *config)
{
	return roce_has_v1_gids(config) ? 2 : 1;
}

static bool is_v2_entry(const struct nic_config *config, unsigned index)
{
	return !roce_has_v1_gids(config) || index % 2;
}

bool roce_read_gid(const struct nic_config *config, unsigned index, struct nic_gid *gid)
{
	unsigned width = entries_per_address(config);
	const struct roce_address *entry =
		&table_of(config)->entries[index / width % ROCE_ADDRESS_LIMIT];

	if (index / width >= ROCE_ADDRESS_LIMIT || !is_used(entry))
		return false;
	gid->type = is_v2_entry(config, index) ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
	memcpy(gid->raw, &entry->ip, sizeof(gid->raw));
	memcpy(gid->netdev, entry->netdev, sizeof(gid->netdev));
	return true;
}

enum ib_gid_type roce_gid_type_of(const struct nic_config *config, unsigned index,
				  const uint8_t *gid)
{
	const struct in6_addr ip = ip_from_gid(gid);

	if (find(table_of(config), &ip) < 0)
		return IB_GID_REMOVED;
	return is_v2_entry(config, index) ? IB_GID_USUAL : IB_GID_ROCE_V1;
}

int roce_find_gid(const struct nic_config *config, const struct in6_addr *ip)
{
	int place = find(table_of(config), ip);

	return place < 0 ? -1 : (place + 1) * (int)entries_per_address(config) - 1;
}

static int check_source(const struct nic_config *config, const struct ib_uverbs_qp_dest *dest,
			struct nic_gid *source)
{
	struct nic_identity identity;

	config->model->identify(config, &identity);
	if (!dest->is_global)
		return refuse(EINVAL, "a RoCE address needs is_global and the peer's GID");
	if (dest->sgid_index >= identity.gid_table_length)
		return refuse(EINVAL, "sgid_index is %u, but the GID table of %s has %u entries",
			      dest->sgid_index, config->name, identity.gid_table_length);
	if (!roce_read_gid(config, dest->sgid_index, source))
		return refuse(ENODATA,
			      "sgid_index is %u, but that GID of %s is unused; `ibv_devinfo -v` "
			      "lists the others",
			      dest->sgid_index, config->name);
	return 0;
}

/* A socket is bound to the host's one address, and only IPv4 fits in a link-local GID. */
static int check_udp_ends(const struct nic_config *config, const struct in6_addr *source,
			  const struct in6_addr *host)
{
	const struct in6_addr sender = roce_host_at(config, source);
	char text[VALUE_TEXT_SIZE];

	if (IN6_ARE_ADDR_EQUAL(&sender, &config->host) && !IN6_IS_ADDR_LINKLOCAL(host))
		return 0;
	log_warn("over --link udp, %s reaches other hosts only from %s, and link-local GIDs only "
		 "of verbsim's IPv4 hosts; use GID index %d at both ends",
		 config->name, format_host(&config->host, text),
		 roce_find_gid(config, &config->host));
	return -ENETUNREACH;
}

/*
 * An address in the port's own table is its host's, unless another host has it too, as when two
 * runs take two addresses of one interface. Over UDP there is no telling whether one does, so a
 * packet from the host's own address goes to the network.
 */
static struct in6_addr host_of_peer(const struct nic_config *config, const struct in6_addr *source,
				    const struct in6_addr *peer)
{
	const struct in6_addr host = roce_host_at(config, peer);
	bool is_host_address = IN6_ARE_ADDR_EQUAL(&host, peer) && roce_find_on_machine(peer) &&
			       !IN6_IS_ADDR_LINKLOCAL(peer);
	bool can_reach = config->fabric->link == FABRIC_LINK_LOCAL ||
			 IN6_ARE_ADDR_EQUAL(source, &config->host);

	return roce_find_gid(config, peer) < 0 || (is_host_address && can_reach) ? host
										 : config->host;
}

int roce_resolve(const struct nic *nic, const struct ib_uverbs_qp_dest *dest,
		 struct roce_path *path)
{
	const struct nic_config *config = nic->config;
	const struct in6_addr peer = ip_from_gid(dest->dgid);
	int err = check_source(config, dest, &path->source);
	char text[VALUE_TEXT_SIZE];
	struct in6_addr source;
	struct in6_addr host;

	if (err)
		return err;
	source = ip_from_gid(path->source.raw);
	host = host_of_peer(config, &source, &peer);
	path->address = roce_address_of(&host);
	path->gid_type = roce_gid_type_of(config, dest->sgid_index, path->source.raw);
	path->is_multicast = ip_is_multicast(&peer);
	if (path->is_multicast)
		return 0;
	if (ip_is_v4(&source) != ip_is_v4(&peer))
		return refuse(EINVAL,
			      "GID %u of %s is %s, but the peer's GID is %s; use the same kind of "
			      "GID at both ends",
			      dest->sgid_index, config->name,
			      ip_is_v4(&source) ? "IPv4" : "IPv6 or link-local",
			      format_host(&peer, text));
	if (fault_set_partitions(nic->faults, &path->address))
		return refuse(ETIMEDOUT, "%s does not answer: --fault partition cuts it off",
			      format_host(&host, text));
	if (config->fabric->link == FABRIC_LINK_UDP && !IN6_ARE_ADDR_EQUAL(&host, &config->host))
		return check_udp_ends(config, &source, &host);
	return 0;
}
