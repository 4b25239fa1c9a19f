/*
 * An adapter's memory regions, and the check that every access to them must pass.
 *
 * A key is an MR's number and a tag. The tag makes it unlikely that a stale key matches a later MR
 * with the same number. Numbers and tags continue from the adapter's earlier registrations, in any
 * process (rundir/numbering.h).
 */
#pragma once

#include "check/check.h"
#include "check/mrs.h"
#include "link/early_write.h"
#include "nic/core/driver.h"
#include "util/bits.h"
#include "util/id_table.h"

struct mr_table {
	struct id_table mrs; /* of struct nic_mr */
	uint32_t limit;      /* a power of two */
	uint8_t tag_bits;
	uint32_t first_number;  /* the number of the MR whose id is 0 */
	uint32_t registrations; /* counts up from first_number */
};

static inline void mr_table_init(struct mr_table *table, uint32_t limit, uint8_t tag_bits)
{
	*table = (struct mr_table){ .limit = limit, .tag_bits = tag_bits };
}

void mr_table_free(struct mr_table *table);

/* The lkey and the rkey are the same, and never 0. Returns 0 or -ENOMEM. */
int mr_table_add(struct mr_table *table, struct nic_pd *pd, const struct nic_mr_attr *attr,
		 struct nic_mr **mr);
void mr_table_remove(struct mr_table *table, struct nic_mr *mr);

/* Gives up the MR's pages for those of `attr`. Returns 0, or -ENOMEM with nothing changed. */
int mr_repin(struct nic_mr *mr, const struct nic_mr_attr *attr);

/* For a range of an on-demand MR: whether the program has it mapped with that access just now. */
bool mr_fault_in(const struct nic_pd *pd, const void *bytes, uint64_t length, bool is_written);

/* A range of registered memory, as a work request or a packet names it. */
struct mr_span {
	uint32_t key;
	uint64_t address;
	uint64_t length;
};

static inline uint32_t mr_id_of_key(const struct mr_table *table, uint32_t key)
{
	return ((key >> table->tag_bits) - table->first_number) & (table->limit - 1);
}

/* Returns NULL unless the key is valid and its MR belongs to `pd`. */
static inline const struct nic_mr *mr_find(const struct mr_table *table, const struct nic_pd *pd,
					   uint32_t key)
{
	const struct nic_mr *mr = id_table_find(&table->mrs, mr_id_of_key(table, key));

	return likely(mr && mr->lkey == key && mr->pd == pd && !mr->is_invalidated) ? mr : NULL;
}

static inline struct write_target mr_as_write_target(const struct nic_mr *mr)
{
	if (!mr)
		return (struct write_target){ 0 };
	return (struct write_target){ mr->attr.iova, mr->attr.length, (uintptr_t)mr->pin.bytes };
}

/* As mr_resolve(), but does not tell the checker. */
static inline void *mr_locate(const struct mr_table *table, const struct nic_pd *pd,
			      struct mr_span span, uint32_t access)
{
	const struct nic_mr *mr = mr_find(table, pd, span.key);
	uint64_t offset;

	if (unlikely(!mr || (mr->attr.access & access) != access))
		return NULL;
	offset = span.address - mr->attr.iova;
	if (unlikely(offset > mr->attr.length || span.length > mr->attr.length - offset))
		return NULL;
	return pointer_from((uintptr_t)mr->pin.bytes + offset);
}

void mr_tell_checker(const struct nic_pd *pd, struct mr_span span, uint32_t access,
		     const void *bytes);

/*
 * Returns the span's address in this process, or NULL unless `pd` may reach all of it with
 * `access`. The address may be indirect, and then cannot be dereferenced (pin/pin.h).
 */
static inline void *mr_resolve(const struct mr_table *table, const struct nic_pd *pd,
			       struct mr_span span, uint32_t access)
{
	void *bytes = mr_locate(table, pd, span, access);

	if (unlikely(check_is_on))
		mr_tell_checker(pd, span, access, bytes);
	return bytes;
}
