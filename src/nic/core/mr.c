#include "nic/core/mr.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/core/resource.h"
#include "util/caller_state.h"
#include "util/log.h"

void mr_table_free(struct mr_table *table)
{
	id_table_free(&table->mrs);
}

static int open_pin(struct pin *pin, const struct nic_mr_attr *attr)
{
	const struct address_range range = { attr->start, attr->start + attr->length };

	if (!(attr->access & IBV_ACCESS_ON_DEMAND))
		return pin_open(pin, range, nic_access_writes(attr->access));
	pin_open_on_demand(pin, range);
	return 0;
}

static struct nic_mr *allocate_mr(struct nic *nic, uint64_t length)
{
	struct nic_mr *mr = nic_allocate(nic, NIC_MRS, sizeof(*mr));

	if (!mr || !nic_take(nic, NIC_MR_BYTES, length))
		return mr;
	nic_release(nic, NIC_MRS, mr);
	return NULL;
}

static void release_mr(struct nic *nic, struct nic_mr *mr, uint64_t length)
{
	nic_give_back(nic, NIC_MR_BYTES, length);
	nic_release(nic, NIC_MRS, mr);
}

int mr_table_add(struct mr_table *table, struct nic_pd *pd, const struct nic_mr_attr *attr,
		 struct nic_mr **added)
{
	uint32_t earlier = numbering_count_registration(pd->context->nic->numbering);
	struct nic_mr *mr = allocate_mr(pd->context->nic, attr->length);
	uint32_t number;
	uint32_t tag;
	uint32_t id;

	if (!table->mrs.size)
		table->first_number = table->registrations = earlier;
	if (!mr)
		return -ENOMEM;
	if (id_table_add(&table->mrs, mr, table->limit, &id)) {
		release_mr(pd->context->nic, mr, attr->length);
		return nic_refuse_in_process(NIC_MRS, table->limit);
	}
	number = (table->first_number + id) & (table->limit - 1);
	/*
	 * The number of tags is odd, so that their cycle does not coincide with that of MR numbers.
	 */
	tag = 1 + table->registrations % ((1U << table->tag_bits) - 1);
	*mr = (struct nic_mr){ .pd = pd, .attr = *attr, .lkey = number << table->tag_bits | tag };
	if (open_pin(&mr->pin, attr)) {
		id_table_remove(&table->mrs, id);
		release_mr(pd->context->nic, mr, attr->length);
		return -ENOMEM;
	}
	table->registrations++;
	mr->rkey = mr->lkey;
	*added = mr;
	return 0;
}

/* A pin cannot be moved, so a trial one first makes sure that there is memory for the new one. */
int mr_repin(struct nic_mr *mr, const struct nic_mr_attr *attr)
{
	struct pin trial = { 0 };

	if (open_pin(&trial, attr))
		return -ENOMEM;
	pin_close(&trial);
	pin_close(&mr->pin);
	return open_pin(&mr->pin, attr);
}

void mr_table_remove(struct mr_table *table, struct nic_mr *mr)
{
	id_table_remove(&table->mrs, mr_id_of_key(table, mr->lkey));
	pin_close(&mr->pin);
	release_mr(mr->pd->context->nic, mr, mr->attr.length);
}

NOINLINE void mr_tell_checker(const struct nic_pd *pd, struct mr_span span, uint32_t access,
			      const void *bytes)
{
	const struct check_access made = { pd, span.key, access, span.address, span.length, 0 };

	/* A local read needs no report, because the checker reads send buffers itself. */
	if (!access)
		return;
	check_access_made(&made, bytes);
	if (bytes)
		check_access_is_mapped(pd->context->nic->config, &made);
}

bool mr_fault_in(const struct nic_pd *pd, const void *bytes, uint64_t length, bool is_written)
{
	struct caller_state caller = caller_state_save();
	int err = pd->context->fault_in(address_in_program(bytes), length, is_written);

	caller_state_restore(caller);
	return !err;
}
