#include "nic/efa/provider/request_ids.h"

#include <errno.h>
#include <stdlib.h>

int efa_ids_init(struct efa_request_ids *ids, uint32_t depth, uint16_t generation, bool are_64_bit)
{
	uint32_t indexes = are_64_bit ? 1 : round_up_pow2(depth);

	*ids = (struct efa_request_ids){
		.table = calloc(indexes, sizeof(*ids->table)),
		.depth = depth,
		.index_mask = indexes - 1,
		.generation = generation * indexes,
		.are_64_bit = are_64_bit,
	};
	if (!ids->table)
		return -ENOMEM;
	for (uint32_t index = 0; index < indexes; index++)
		ids->table[index].stack = ids->table[index].place = index;
	return 0;
}

void efa_ids_destroy(struct efa_request_ids *ids)
{
	free(ids->table);
}
