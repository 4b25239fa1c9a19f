/*
 * The next QP numbers and keys of an adapter, in a file that its processes share. A new process
 * continues from there, so that traffic for the previous owner of its slot matches no QP or MR.
 */
#pragma once

#include <stdatomic.h>

#include "rundir/address.h"
#include "rundir/config.h"

enum {
	NUMBERING_SLOTS = 256
};

/* The counts only increase, and may wrap. Every value is valid. */
struct numbering {
	/* Added to the counts. Random with UDP, where remote peers outlive this file. */
	_Atomic uint32_t origin;
	_Atomic uint32_t registrations;
	_Atomic uint32_t qp_indices[NUMBERING_SLOTS];
	_Atomic uint32_t pds;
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

/* Records that the slot's owner has used the QP index `first + id`, and returns that index. */
static inline uint32_t numbering_use_qp_index(struct numbering *numbering, unsigned slot,
					      uint32_t first, uint32_t id)
{
	if (id >= numbering_first_qp_index(numbering, slot) - first)
		numbering->qp_indices[slot] = first + id + 1 - numbering->origin;
	return first + id;
}

/* Counts an MR registration, and returns its serial number on the adapter. */
static inline uint32_t numbering_count_registration(struct numbering *numbering)
{
	return numbering->origin + numbering->registrations++;
}

/* The same for a PD, on an adapter that shows their numbers. */
static inline uint32_t numbering_count_pd(struct numbering *numbering)
{
	return numbering->origin + numbering->pds++;
}
