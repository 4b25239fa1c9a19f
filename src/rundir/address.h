/* How an adapter is known on a fabric. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Adapters reach each other only within one network. */
enum fabric_network {
	FABRIC_NETWORK_EFA = 1,
	FABRIC_NETWORK_ROCE,
	FABRIC_NETWORK_OMNI_PATH,
};

struct fabric_address {
	uint8_t network;   /* enum fabric_network */
	uint8_t bytes[16]; /* whatever that network routes by, such as a GID */
};

enum {
	FABRIC_ADDRESS_NAME_SIZE = 2 * sizeof(struct fabric_address) + 1
};

/* The address in hexadecimal, which starts the names of the adapter's files. */
void fabric_address_name(const struct fabric_address *address, char name[FABRIC_ADDRESS_NAME_SIZE]);

static inline bool fabric_address_equal(const struct fabric_address *a,
					const struct fabric_address *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Hashes an adapter's address with a slot, which together identify one process on it. */
static inline unsigned fabric_address_hash(const struct fabric_address *address, unsigned slot)
{
	unsigned hash = slot;

	for (size_t i = 0; i < sizeof(address->bytes); i++)
		hash = hash * 31 + address->bytes[i];
	return hash;
}
