/*
 * Where an adapter's QP numbers and keys have got to, in a file that its processes share. A new
 * process goes on from there, so that traffic for the one that had its slot finds nothing.
 */
#pragma once

#include <stdatomic.h>

#include "rundir/address.h"
#include "rundir/config.h"

enum {
	NUMBERING_SLOTS = 256
};

/* The counts only rise, and any value is as good as another. */
struct numbering {
	/* Random on a network, where peers outlast this machine's fabric and so this file. */
	_Atomic uint32_t origin;
	_Atomic uint32_t registrations;
	_Atomic uint32_t qp_indices[NUMBERING_SLOTS];
};

/* Returns 0 or -errno. */
int numbering_attach(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     struct numbering **numbering);
void numbering_detach(struct numbering *numbering);

/* The first QP index that the slot's earlier processes have not used. */
static inline uint32_t numbering_first_qp_index(const struct numbering *numbering, unsigned slot)
{
	return numbering->origin + numbering->qp_indices[slot];
}

/* For the slot's owner, which has used the index `first + id`. Gives that. */
static inline uint32_t numbering_use_qp_index(struct numbering *numbering, unsigned slot,
					      uint32_t first, uint32_t id)
{
	if (id >= numbering_first_qp_index(numbering, slot) - first)
		numbering->qp_indices[slot] = first + id + 1 - numbering->origin;
	return first + id;
}

/* How many regions were registered before this one. */
static inline uint32_t numbering_count_registration(struct numbering *numbering)
{
	return numbering->origin + numbering->registrations++;
}
