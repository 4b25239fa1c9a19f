/* Root opens an adapter, and then gives up what it can. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conformance/process/roles.h"

enum {
	NOBODY = 65534,
	SKIPPED = 77,
};

enum step {
	CHANGES_USER = 1,
	CHANGES_ROOT = 2,
	CONNECTS_FIRST = 4,
	BOTH_ENDS = 8,
	ALL_STEPS = 15,
};

static unsigned steps;

static void give_up_privileges(void)
{
	if (steps & CHANGES_ROOT)
		assert_int_equal(chroot("empty") || chdir("/"), 0);
	if (steps & CHANGES_USER)
		assert_int_equal(setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY), 0);
}

static void drop_and_exchange(struct pair *pair)
{
	struct ibv_context *context = open_adapter(pair->leads);
	struct end *end = steps & CONNECTS_FIRST ? connect_on(context, pair, EXCHANGE_BYTES) : NULL;

	if (end)
		exchange(end);
	if (!pair->leads || (steps & BOTH_ENDS))
		give_up_privileges();
	if (!end)
		end = connect_on(context, pair, EXCHANGE_BYTES);
	exchange(end);
	/* With no /proc/self/mem to write through. */
	assert_int_equal(mprotect(end->memory, EXCHANGE_BYTES, PROT_READ), 0);
	pair_sync(pair);
	if (pair->leads)
		transfer(end, IBV_WR_RDMA_WRITE, EXCHANGE_BYTES / 3);
	pair_sync(pair);
	assert_memory_equal(end->memory, end->memory + (pair->leads ? 0 : EXCHANGE_BYTES / 3),
			    EXCHANGE_BYTES / 3);
	close_end(end);
}

TEST_CASE(the_adapter_goes_on_working)
{
	assert_true(mkdir("empty", 0755) == 0 || errno == EEXIST);
	for (steps = 1; steps <= ALL_STEPS; steps++)
		/* Soft-RoCE's doorbell is a write(), which Linux refuses to another user. */
		if ((steps & (CHANGES_USER | CHANGES_ROOT)) &&
		    !(is_soft_roce() && (steps & CHANGES_USER)))
			run_pair(drop_and_exchange, drop_and_exchange);
}

static void drop_and_fork(void *unused)
{
	struct ibv_context *context = open_adapter(true);
	char path[IBV_SYSFS_PATH_MAX + sizeof("/ports/1/state")];
	char state[32] = "";
	struct pair pair;
	FILE *file;

	(void)unused;
	steps = CHANGES_USER;
	give_up_privileges();
	(void)snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/state",
		       context->device->name);
	file = fopen(path, "re");
	assert_non_null(file);
	assert_non_null(fgets(state, sizeof(state), file));
	assert_string_equal(state, "4: ACTIVE\n");
	fclose(file);
	pair_fork(&pair);
	exchange(connect_on(pair.leads ? context : open_adapter(true), &pair, EXCHANGE_BYTES));
	pair_sync(&pair);
	_exit(pair_finish(&pair));
}

TEST_CASE_IF(!is_over_udp() && !is_soft_roce(), the_new_user_reads_sysfs_forks_and_opens_again)
{
	run_alone(drop_and_fork);
}

int main(int argc, char **argv)
{
	if (geteuid() != 0) {
		puts("skipped: only root can become another user");
		return SKIPPED;
	}
	umask(077);
	return run_test_cases(argc > 1 ? argv[1] : NULL, provider_confirm);
}
