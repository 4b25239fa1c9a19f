/* The parts of the built-in libibverbs that need no device, against the system's where it can be.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "support/cmocka_all.h"
#include "support/scratch.h"
#include "util/bits.h"
#include "util/random.h"
#include "verbs/later_api.h"

static void *system_library;

#define SYSTEM(function) ((__typeof__(&(function)))system_function(#function, function))

static void *system_function(const char *name, const void *ours)
{
	void *function = dlsym(system_library, name);

	assert_non_null(function);
	assert_ptr_not_equal(function, ours);
	return function;
}

static int load_system_library(void **state)
{
	(void)state;
	system_library = dlopen(SYSTEM_IBVERBS, RTLD_NOW | RTLD_LOCAL);
	return system_library ? 0 : -1;
}

#define assert_same_names(function, last)                                                          \
	for (int value = -1; value <= (last); value++)                                             \
	assert_string_equal(function(value), SYSTEM(function)(value))

static void names_are_the_systems(void **state)
{
	(void)state;
	assert_same_names(ibv_node_type_str, IBV_NODE_UNSPECIFIED);
	assert_same_names(ibv_port_state_str, IBV_PORT_ACTIVE_DEFER);
	assert_same_names(ibv_event_type_str, IBV_EVENT_WQ_FATAL);
	assert_same_names(ibv_wc_status_str, IBV_WC_TM_RNDV_INCOMPLETE);
	assert_string_equal(ibv_wc_status_str(1000), "unknown");
	assert_string_equal(ibv_wr_opcode_str(IBV_WR_RDMA_READ), "rdma-read");
}

static void rates_are_the_systems(void **state)
{
	(void)state;
	for (int rate = 0; rate <= IBV_RATE_600_GBPS; rate++) {
		int multiple = ibv_rate_to_mult(rate);
		int mbps = ibv_rate_to_mbps(rate);

		assert_int_equal(multiple, SYSTEM(ibv_rate_to_mult)(rate));
		assert_int_equal(mbps, SYSTEM(ibv_rate_to_mbps)(rate));
		assert_int_equal(mult_to_ibv_rate(multiple), SYSTEM(mult_to_ibv_rate)(multiple));
		assert_int_equal(mbps_to_ibv_rate(mbps), SYSTEM(mbps_to_ibv_rate)(mbps));
	}
}

static void scramble(void *bytes, size_t size)
{
	struct random random = { .state = size };

	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = random_next(&random);
}

/* Both start from the same bytes, so a field that only one of them writes shows. */
#define assert_same_conversion(function, to_type, from)                                            \
	do {                                                                                       \
		to_type results[2];                                                                \
                                                                                                   \
		memset(results, 0x5a, sizeof(results));                                            \
		function(&results[0], from);                                                       \
		SYSTEM(function)(&results[1], from);                                               \
		assert_memory_equal(&results[0], &results[1], sizeof(results[0]));                 \
	} while (0)

static void kernel_attributes_convert_as_the_systems_do(void **state)
{
	struct ib_uverbs_qp_attr qp;

	(void)state;
	scramble(&qp, sizeof(qp));
	assert_same_conversion(ibv_copy_qp_attr_from_kern, struct ibv_qp_attr, &qp);
	assert_same_conversion(ibv_copy_ah_attr_from_kern, struct ibv_ah_attr, &qp.ah_attr);
}

static void path_records_convert_as_the_systems_do(void **state)
{
	struct ib_user_path_rec kernels;
	struct ibv_sa_path_rec programs;

	(void)state;
	scramble(&kernels, sizeof(kernels));
	kernels.raw_traffic = 0;
	kernels.reversible = 1;
	assert_same_conversion(ibv_copy_path_rec_from_kern, struct ibv_sa_path_rec, &kernels);
	ibv_copy_path_rec_from_kern(&programs, &kernels);
	assert_same_conversion(ibv_copy_path_rec_to_kern, struct ib_user_path_rec, &programs);
}

static void unmodelled_verbs_refuse(void **state)
{
	(void)state;
	errno = 0;
	assert_null(ibv_import_mr(NULL, 0));
	assert_int_equal(errno, EOPNOTSUPP);
	errno = 0;
	assert_null(ibv_import_device(-1));
	assert_int_equal(errno, EOPNOTSUPP);
	assert_int_equal(ibv_query_ece(NULL, NULL), EOPNOTSUPP);
}

static void fork_needs_no_preparation(void **state)
{
	(void)state;
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	assert_int_equal(ibv_fork_init(), 0);
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
}

static void sysfs_text_loses_its_newline_and_must_fit(void **state)
{
	FILE *file = fopen("state", "w");
	char text[sizeof("4: ACTIVE")];

	assert_non_null(file);
	fputs("4: ACTIVE\n", file);
	fclose(file);
	assert_int_equal(ibv_read_sysfs_file(*state, "state", text, sizeof(text)), 9);
	assert_string_equal(text, "4: ACTIVE");
	assert_int_equal(ibv_read_sysfs_file(*state, "state", text, sizeof(text) - 1), -1);
	assert_int_equal(ibv_read_sysfs_file(*state, "absent", text, sizeof(text)), -1);
	assert_int_equal(errno, ENOENT);
}

static void without_rdma_in_sysfs_there_is_no_device_list(void **state)
{
	int count = -1;

	setenv("SYSFS_PATH", *state, 1);
	assert_null(ibv_get_device_list(&count));
	assert_int_equal(errno, ENOSYS);
	assert_int_equal(count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_the_systems),
		cmocka_unit_test(rates_are_the_systems),
		cmocka_unit_test(kernel_attributes_convert_as_the_systems_do),
		cmocka_unit_test(path_records_convert_as_the_systems_do),
		cmocka_unit_test(unmodelled_verbs_refuse),
		cmocka_unit_test(fork_needs_no_preparation),
		scratch_test(sysfs_text_loses_its_newline_and_must_fit),
		scratch_test(without_rdma_in_sysfs_there_is_no_device_list),
	};

	return cmocka_run_group_tests(tests, load_system_library, NULL);
}
