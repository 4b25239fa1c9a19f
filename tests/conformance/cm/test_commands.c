/* The device file itself, as a program without librdmacm would use and misuse it. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conformance/cm/ids.h"
#include "util/random.h"

#define NODE "/dev/infiniband/rdma_cm"

/* Linux's header for these cannot be included beside librdmacm's. */
enum {
	CREATE_ID = 0,
	DESTROY_ID = 1,
	BIND_IP = 2,
	COMMAND_COUNT = 25,
	CREATE_SIZE = 24,
	DESTROY_SIZE = 16,
	BIND_SIZE = 40,
};

struct command {
	uint32_t number;
	uint16_t in;
	uint16_t out;
	uint64_t words[48];
};

static int submit(int fd, struct command command)
{
	return write(fd, &command, sizeof(command)) < 0 ? -1 : 0;
}

static int open_node(void)
{
	int fd = open(NODE, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	assert_ok(fd);
	return fd;
}

static struct command creation(uint32_t *handle)
{
	return (struct command){
		CREATE_ID, CREATE_SIZE, sizeof(*handle), { 1, (uintptr_t)handle, RDMA_PS_TCP }
	};
}

TEST_CASE(the_node_is_a_character_device)
{
	struct stat by_path;
	struct stat by_descriptor;

	assert_ok(stat(NODE, &by_path));
	assert_ok(fstat(channel_open()->fd, &by_descriptor));
	assert_true(S_ISCHR(by_path.st_mode));
	assert_true(S_ISCHR(by_descriptor.st_mode));
	assert_int_equal(by_path.st_rdev, by_descriptor.st_rdev);
}

TEST_CASE(malformed_commands_are_refused)
{
	int fd = open_node();
	int other = open_node();
	uint32_t handle = 0;
	struct command create = creation(&handle);
	struct command destroy = {
		DESTROY_ID, DESTROY_SIZE, sizeof(handle), { (uintptr_t)&handle }
	};

	assert_fails(write(fd, &create, 4), EINVAL);
	assert_fails(write(fd, &create, CREATE_SIZE), EINVAL);
	assert_fails(submit(fd, (struct command){ .number = 99 }), EINVAL);
	assert_fails(submit(fd, (struct command){ CREATE_ID, 8, 4, { 0 } }), EINVAL);
	assert_fails(submit(fd, (struct command){ CREATE_ID, CREATE_SIZE, 0, { 0 } }), ENOSPC);
	assert_fails(submit(fd, creation(NULL)), EFAULT);

	assert_ok(submit(fd, create));
	destroy.words[1] = handle;
	assert_fails(submit(other, destroy), EINVAL);
	assert_ok(submit(fd, destroy));
	assert_fails(submit(fd, destroy), ENOENT);
	close(other);
	close(fd);
}

TEST_CASE(closing_the_file_frees_its_ports)
{
	struct command bind = { BIND_IP, BIND_SIZE, 0, { 0 } };
	int fd = open_node();
	uint32_t handle = 0;

	assert_ok(submit(fd, creation(&handle)));
	memcpy(&bind.words[1], address_of(HOST, PORT), sizeof(struct sockaddr_in6));
	bind.words[4] = (uint64_t)handle << 32;
	assert_ok(submit(fd, bind));
	assert_fails(rdma_bind_addr(id_new(), address_of(HOST, PORT)), EADDRINUSE);
	close(fd);
	id_listening(HOST, PORT, 0);
}

/* Small numbers and good addresses, so that many get past the first checks. */
TEST_CASE(random_commands_leave_the_manager_working)
{
	struct random random = { 1 };
	void *reply = suite_alloc(UINT16_MAX);
	int fd = open_node();
	unsigned accepted = 0;
	uint32_t handle;

	for (unsigned i = 0; i < 20000; i++) {
		struct command command = { random_below(&random, COMMAND_COUNT),
					   sizeof(command.words),
					   UINT16_MAX,
					   { 0 } };

		if (i % 100 == 0)
			assert_ok(submit(fd, creation(&handle)));
		for (size_t word = 0; word < ARRAY_SIZE(command.words); word++) {
			const uint64_t choices[] = { 0, handle, (uint64_t)handle << 32, AF_INET,
						     (uintptr_t)reply };

			command.words[word] = choices[random_below(&random, ARRAY_SIZE(choices))];
		}
		accepted += submit(fd, command) == 0;
	}
	close(fd);
	assert_true(accepted > 100);
	call_establish(id_listening(HOST, PORT, 0), id_routed(HOST, PORT));
}
