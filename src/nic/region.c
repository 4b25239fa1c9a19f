#include "nic/region.h"

#include <errno.h>
#include <stdlib.h>

#include "util/log.h"

void region_table_free(struct region_table *table)
{
	id_table_free(&table->regions);
}

int region_add(struct region_table *table, struct nic_pd *pd, const struct nic_mr_attr *attr,
	       struct nic_mr **added)
{
	/* An odd number of tags, so that they do not fall into step with the reuse of numbers. */
	uint32_t tag = 1 + table->registrations % ((1U << table->tag_bits) - 1);
	struct nic_mr *mr = malloc(sizeof(*mr));
	uint32_t id;

	if (!mr)
		return -ENOMEM;
	if (id_table_add(&table->regions, mr, table->limit, &id)) {
		free(mr);
		return refuse(ENOMEM, "no room for another MR: the limit is %u", table->limit);
	}
	table->registrations++;
	*mr = (struct nic_mr){ .pd = pd, .attr = *attr, .lkey = id << table->tag_bits | tag };
	mr->rkey = mr->lkey;
	*added = mr;
	return 0;
}

void region_remove(struct region_table *table, struct nic_mr *mr)
{
	id_table_remove(&table->regions, mr->lkey >> table->tag_bits);
	free(mr);
}
