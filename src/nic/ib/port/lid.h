/* Addresses on a network that routes by LID. */
#pragma once

#include "rundir/address.h"

static inline struct fabric_address ib_address_of_lid(enum fabric_network network, uint16_t lid)
{
	return (struct fabric_address){ network, { lid >> 8, lid & 0xff } };
}

static inline uint16_t ib_lid_of_address(const struct fabric_address *address)
{
	return (uint16_t)(address->bytes[0] << 8 | address->bytes[1]);
}
