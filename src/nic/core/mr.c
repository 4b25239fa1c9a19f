#include "nic/core/mr.h"

#include <errno.h>
#include <stdlib.h>

#include "util/log.h"

void mr_table_free(struct mr_table *table)
{
	id_table_free(&table->mrs);
}

int mr_table_add(struct mr_table *table, struct nic_pd *pd, const struct nic_mr_attr *attr,
		 struct nic_mr **added)
{
	uint32_t earlier = numbering_count_registration(pd->context->nic->numbering);
	struct nic_mr *mr = malloc(sizeof(*mr));
	uint32_t number;
	uint32_t tag;
	uint32_t id;

	if (!table->mrs.size)
		table->first_number = table->registrations = earlier;
	if (!mr)
		return -ENOMEM;
	if (id_table_add(&table->mrs, mr, table->limit, &id)) {
		free(mr);
		return refuse(ENOMEM, "no room for another MR: the limit is %u", table->limit);
	}
	number = (table->first_number + id) & (table->limit - 1);
	/*
	 * The number of tags is odd, so that their cycle does not coincide with that of MR numbers.
	 */
	tag = 1 + table->registrations % ((1U << table->tag_bits) - 1);
	*mr = (struct nic_mr){ .pd = pd, .attr = *attr, .lkey = number << table->tag_bits | tag };
	if (pin_open(&mr->pin, (struct address_range){ attr->start, attr->start + attr->length },
		     nic_access_writes(attr->access))) {
		id_table_remove(&table->mrs, id);
		free(mr);
		return -ENOMEM;
	}
	table->registrations++;
	mr->rkey = mr->lkey;
	*added = mr;
	return 0;
}

void mr_table_remove(struct mr_table *table, struct nic_mr *mr)
{
	id_table_remove(&table->mrs, mr_id_of_key(table, mr->lkey));
	pin_close(&mr->pin);
	free(mr);
}

NOINLINE void mr_tell_checker(const struct nic_pd *pd, struct mr_span span, uint32_t access,
			      const void *bytes)
{
	const struct check_access made = { pd, span.key, access, span.address, span.length };

	/* A local read needs no report, because the checker reads send buffers itself. */
	if (!access)
		return;
	check_access_made(&made, bytes);
	if (bytes)
		check_access_is_mapped(pd->context->nic->config, &made);
}
