/* Usage: register_memory KIB: registers that much three times, and keeps two at the most. */
#include <stdlib.h>

#include "support/fixture.h"

int main(int argc, char **argv)
{
	static _Alignas(1 << 16) uint8_t memory[MIB];
	size_t size = argc > 1 ? strtoul(argv[1], NULL, 0) << 10 : 0;
	struct ibv_mr *mrs[3];
	struct ibv_pd *pd;

	suite_abort_on_failure();
	pd = ibv_alloc_pd(adapter_open(0));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		mrs[i] = ibv_reg_mr(pd, memory, size, 0);
		assert_non_null(mrs[i]);
		if (i)
			assert_int_equal(ibv_dereg_mr(mrs[i]), 0);
	}
	assert_int_equal(ibv_dereg_mr(mrs[0]), 0);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
	return suite_tidy(NULL);
}
