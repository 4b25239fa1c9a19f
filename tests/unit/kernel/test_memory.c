/* Which memory can be registered, and with which rights. */
#include <sys/mman.h>
#include <unistd.h>

#include "requests.h"

#define HUGE_SIZE ((size_t)1 << 30)

static size_t page;
static int fd;
static uint32_t pd;

static char *map(size_t size, int protection)
{
	char *memory =
		mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

static int reg(const void *start, uint64_t size, uint32_t access)
{
	uint32_t mr;

	return try_reg_mr(fd, pd, start, size, access, &mr);
}

static bool is_resident(void *address)
{
	unsigned char flags = 0;

	assert_int_equal(mincore(address, page, &flags), 0);
	return flags & 1;
}

static void access_rules_are_the_cores(NO_STATE)
{
	char byte = 0;

	assert_int_equal(reg(&byte, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_int_equal(reg(&byte, 1, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	assert_int_equal(reg(&byte, 1, 1 << 15), EINVAL);
	assert_int_equal(reg(&byte, 1, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	assert_int_equal(reg(&byte, 1, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING), 0);
}

static void a_range_must_be_neither_empty_nor_endless(NO_STATE)
{
	char byte = 0;

	assert_int_equal(reg(&byte, 0, 0), EINVAL);
	assert_int_equal(reg(&byte, UINT64_MAX, 0), EINVAL);
	assert_int_equal(reg(&byte, UINT64_C(1) << 62, 0), EFAULT);
	assert_int_equal(reg(NULL, 1, 0), EFAULT);
}

static void an_iova_keeps_the_offset_in_the_page(NO_STATE)
{
	struct ib_uverbs_reg_mr request = { .start = (uintptr_t)&fd, .length = 1, .pd_handle = pd };
	struct ib_uverbs_reg_mr_resp reply;

	request.hca_va = request.start + 1;
	assert_int_equal(ASK(fd, REG_MR, request, reply), EINVAL);
	request.hca_va = request.start % page;
	assert_int_equal(ASK(fd, REG_MR, request, reply), 0);
}

static void check_last_page_decides(size_t size)
{
	char *memory = map(size, PROT_READ | PROT_WRITE);
	char *last_page = memory + size - page;

	assert_int_equal(reg(memory, size, IBV_ACCESS_LOCAL_WRITE), 0);
	assert_int_equal(mprotect(last_page, page, PROT_READ), 0);
	assert_int_equal(reg(memory, size, IBV_ACCESS_REMOTE_READ), 0);
	assert_int_equal(reg(memory, size - page + 1, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	assert_int_equal(mprotect(last_page, page, PROT_NONE), 0);
	assert_int_equal(reg(memory, size, 0), EFAULT);
	assert_int_equal(munmap(last_page, page), 0);
	assert_int_equal(reg(memory, size, 0), EFAULT);
	assert_int_equal(reg(memory + 1, size - page - 1, IBV_ACCESS_LOCAL_WRITE), 0);
	munmap(memory, size - page);
}

static void every_page_needs_the_rights_asked_for(NO_STATE)
{
	check_last_page_decides(3 * page);
	check_last_page_decides(HUGE_SIZE);
}

static void registering_keeps_the_contents(NO_STATE)
{
	char text[] = "unchanged";

	assert_int_equal(reg(text, sizeof(text), IBV_ACCESS_LOCAL_WRITE), 0);
	assert_string_equal(text, "unchanged");
}

static void a_huge_region_costs_no_memory_until_it_is_used(NO_STATE)
{
	char *memory = map(HUGE_SIZE, PROT_READ | PROT_WRITE);

	assert_int_equal(reg(memory, HUGE_SIZE, IBV_ACCESS_LOCAL_WRITE), 0);
	assert_false(is_resident(memory + HUGE_SIZE / 2));
	munmap(memory, HUGE_SIZE);
}

static int open_domain(void **state)
{
	if (mock_install(state))
		return -1;
	page = (size_t)sysconf(_SC_PAGESIZE);
	fd = session_open().fd;
	pd = make_pd(fd);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(access_rules_are_the_cores),
		TEST(a_range_must_be_neither_empty_nor_endless),
		TEST(an_iova_keeps_the_offset_in_the_page),
		TEST(every_page_needs_the_rights_asked_for),
		TEST(registering_keeps_the_contents),
		TEST(a_huge_region_costs_no_memory_until_it_is_used),
	};

	return cmocka_run_group_tests(tests, open_domain, NULL);
}
