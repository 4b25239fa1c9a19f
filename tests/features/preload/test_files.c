/* /sys and /dev, in a run with two EFAs. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "support/child.h"
#include "support/process_usage.h"
#include "support/suite.h"
#include "support/verbs.h"

#define DEVICE "/sys/class/infiniband/efa_0"
#define SECOND_NODE "/dev/infiniband/uverbs1"

static void assert_shell(const char *command)
{
	if (child_wait(child_run(command)) != 0)
		fail_msg("failed: %s", command);
}

static void assert_is_second_node(const struct stat *status)
{
	assert_true(S_ISCHR(status->st_mode));
	assert_int_equal(status->st_rdev, makedev(231, 193));
}

static uint64_t read_number(int fd)
{
	char text[32] = "";

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoull(text, NULL, 10);
}

TEST_CASE(only_the_runs_adapters_are_listed)
{
	struct dirent **entries = NULL;
	int count = scandir("/sys/class/infiniband", &entries, NULL, alphasort);

	assert_int_equal(count, 4);
	assert_string_equal(entries[2]->d_name, "efa_0");
	assert_string_equal(entries[3]->d_name, "efa_1");
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	assert_fails(access("/dev/infiniband/uverbs2", F_OK), ENOENT);
	assert_fails(open("/dev/infiniband/umad0", O_RDWR), ENOENT);
}

TEST_CASE(a_node_is_a_character_device_however_it_is_asked)
{
	int (*old_stat)(int, const char *, struct stat *) = dlsym(RTLD_DEFAULT, "__xstat");
	int (*old_fstat)(int, int, struct stat *) = dlsym(RTLD_DEFAULT, "__fxstat");
	int directory = open("/dev/infiniband", O_RDONLY | O_DIRECTORY);
	int fd = openat(directory, "uverbs1", O_RDWR);
	struct stat status[7] = { 0 };
	struct statx extended;

	assert_int_equal(access(SECOND_NODE, R_OK | W_OK), 0);
	stat(SECOND_NODE, &status[0]);
	lstat(SECOND_NODE, &status[1]);
	fstat(fd, &status[2]);
	fstatat(directory, "uverbs1", &status[3], 0);
	fstatat(fd, "", &status[4], AT_EMPTY_PATH);
	old_stat(1, SECOND_NODE, &status[5]);
	old_fstat(1, fd, &status[6]);
	for (size_t i = 0; i < ARRAY_SIZE(status); i++)
		assert_is_second_node(&status[i]);
	assert_int_equal(statx(AT_FDCWD, SECOND_NODE, 0, STATX_BASIC_STATS, &extended), 0);
	assert_true(S_ISCHR(extended.stx_mode));
	assert_int_equal(extended.stx_rdev_minor, 193);
	close(fd);
	close(directory);
}

TEST_CASE(the_links_to_the_pci_function_resolve)
{
	char *driver = realpath(DEVICE "/device/driver", NULL);
	char target[PATH_MAX] = "";

	assert_non_null(driver);
	assert_string_equal(basename(driver), "efa");
	free(driver);
	assert_true(readlink(DEVICE "/device", target, sizeof(target) - 1) > 0);
	assert_string_equal(basename(target), "7e00:00:00.0");
}

TEST_CASE(a_counter_is_live_by_every_path)
{
	struct ibv_context *context = device_open("efa_0");
	int directory = open(DEVICE "/hw_counters", O_RDONLY | O_DIRECTORY);
	uint64_t before = device_counter(context, "create_cq_err");
	char text[PATH_MAX];
	FILE *stream;

	assert_null(ibv_create_cq(context, 1 << 24, NULL, NULL, 0));
	assert_int_equal(read_number(openat(directory, "create_cq_err", O_RDONLY)), before + 1);
	(void)snprintf(text, sizeof(text), "%s/hw_counters/create_cq_err",
		       context->device->ibdev_path);
	assert_int_equal(read_number(open(text, O_RDONLY)), before + 1);
	stream = fopen(DEVICE "/hw_counters/create_cq_err", "r");
	assert_non_null(stream);
	assert_non_null(fgets(text, sizeof(text), stream));
	assert_int_equal(strtoull(text, NULL, 10), before + 1);
	fclose(stream);
	assert_int_equal(device_counter(device_open("efa_1"), "create_cq_err"), 0);
	assert_fails(openat(directory, "create_cq_err", O_WRONLY), EACCES);
	close(directory);
}

TEST_CASE(a_counter_that_is_read_from_its_start_again_is_up_to_date)
{
	struct ibv_context *context = device_open("efa_0");
	FILE *stream = fopen(DEVICE "/hw_counters/create_cq_err", "r");
	int fd = fileno(stream);

	for (int way = 0; way < 12; way++) {
		char text[32] = "";

		assert_null(ibv_create_cq(context, 1 << 24, NULL, NULL, 0));
		if (way % 3 == 0) {
			assert_true(pread(fd, text, sizeof(text) - 1, 0) > 0);
		} else if (way % 3 == 1) {
			assert_true(!lseek(fd, 0, SEEK_SET) &&
				    read(fd, text, sizeof(text) - 1) > 0);
		} else {
			rewind(stream);
			assert_true(fread(text, 1, sizeof(text) - 1, stream) > 0);
		}
		assert_int_equal(strtoull(text, NULL, 10),
				 device_counter(context, "create_cq_err"));
	}
	fclose(stream);
}

TEST_CASE(shell_tools_see_the_same)
{
	assert_shell("ls -l /dev/infiniband/uverbs0 2>&1 | grep -q '^c.* 231, *192 '");
	assert_shell("test -z \"$(ls -lR " DEVICE "/ 2>&1 >/dev/null)\"");
	assert_shell("set -- /sys/class/infiniband/*/ports/1/state; test $# = 2");
	assert_shell("cd " DEVICE "/ports/1/hw_counters && test \"$(cat tx_pkts)\" = 0");
	assert_shell("grep -q ACTIVE < " DEVICE "/ports/1/state");
}

TEST_CASE(a_users_file_with_one_of_our_names_is_its_own)
{
	assert_shell("mkdir hw_counters && echo 7 > hw_counters/tx_pkts && echo 8 > uverbs0");
	assert_int_equal(read_number(open("hw_counters/tx_pkts", O_RDONLY)), 7);
	assert_int_equal(read_number(open("uverbs0", O_RDONLY)), 8);
	assert_shell("test -f uverbs0");
}
