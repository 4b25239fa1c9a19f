/* The adapters that the script `run` makes, each on a host of its own, and checks on their GIDs. */
#pragma once

#include "support/fixture.h"

enum host {
	PLAIN,         /* 127.0.0.2 */
	OTHER_PLAIN,   /* 127.0.0.3 */
	DOUBLED,       /* 127.0.0.4, with gids=v1v2 */
	OTHER_DOUBLED, /* 127.0.0.5, likewise */
	SMALL_MTU,     /* 127.0.0.6, with mtu=1024 */
	ON_ETH0,       /* 10.7.0.2, on an interface with an MTU of 1500 */
	OTHER_ON_ETH0, /* 10.7.0.3, on the same interface */
	IPV6,          /* fd07::2, on eth1, with an MTU of 9000 */
	OTHER_IPV6,    /* fd07::3, likewise */
	DEFAULT_HOST,  /* 127.0.0.1 */
};

bool is_over_udp(void);

union ibv_gid gid_of(const char *ip);

/* An end that uses this entry of its host's table. */
struct end *end_at(enum host host, uint8_t gid_index);

/* These look through ibv_query_gid(), ibv_query_gid_ex() and sysfs. */
void assert_gid(struct ibv_context *context, unsigned index, const char *ip, enum ibv_gid_type type,
		const char *netdev);
void assert_gid_unused(struct ibv_context *context, unsigned index);

/* What the move to RTR gives. On an adapter with UD, ibv_create_ah() must give the same. */
int try_path(struct end *end, struct address peer);

/* Connects the two ends, and sends a message each way. */
void assert_ends_talk(struct end *one, struct end *other);

/* For two connected ends. */
void assert_nothing_arrives(const struct end *from, const struct end *to, uint32_t length);
