/* The ioctl methods that have no write() form. */
#include <unistd.h>

#include "conformance/core/dma_buf.h"
#include "conformance/core/method.h"
#include "support/live_fault.h"
#include "support/raw_uverbs.h"

/* Newer than most distributions' headers. */
enum {
	METHOD_REG_MR = 5,
	CORE_SUPPORT_ROBUST_UDATA = 1 << 1,
};

enum reg_mr_attr {
	REG_MR_HANDLE,
	REG_MR_PD,
	REG_MR_DMA_HANDLE,
	REG_MR_IOVA,
	REG_MR_ADDRESS,
	REG_MR_LENGTH,
	REG_MR_ACCESS,
	REG_MR_FD,
	REG_MR_FD_OFFSET,
	REG_MR_LKEY,
	REG_MR_RKEY,
};

enum {
	UNKNOWN_ATTR = 0x7f,
	EFA_TX_BATCH_AND_MIN_SQ_WR = 3, /* what the EFA driver requires a provider to know of */
	IOVA = 0x50000,
	LENGTH = 5000,
};

struct context_facts {
	uint32_t comp_vectors;
	uint64_t core_support;
};

static int ask_about_context(int fd, uint16_t method, struct context_facts *facts)
{
	bool needs_request = adapter_is("efa") && method == UVERBS_METHOD_GET_CONTEXT;
	struct ib_uverbs_attr attrs[] = {
		BYTES(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, facts->comp_vectors),
		BYTES(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, facts->core_support),
		VALUE(UVERBS_ATTR_UHW_IN, EFA_TX_BATCH_AND_MIN_SQ_WR),
	};

	return method_call(fd, UVERBS_OBJECT_DEVICE, method, attrs, needs_request ? 3 : 2);
}

static void close_descriptor(void *attr)
{
	close((int)((struct ib_uverbs_attr *)attr)->data);
}

static int open_event_file(int fd)
{
	struct ib_uverbs_attr *attr = suite_alloc(sizeof(*attr));

	*attr = HANDLE(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0);
	assert_int_equal(method_call(fd, UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC,
				     attr, 1),
			 0);
	suite_defer(close_descriptor, attr);
	return (int)attr->data;
}

TEST_CASE(a_context_is_made_once_and_can_then_be_queried)
{
	uint64_t support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS |
			   (adapter_is("mana") ? CORE_SUPPORT_ROBUST_UDATA : 0);
	int vectors = adapter_open(0)->num_comp_vectors;
	struct context_facts made = { 0 };
	struct context_facts queried = { 0 };
	int fd = raw_open();

	assert_int_equal(ask_about_context(fd, UVERBS_METHOD_QUERY_CONTEXT, &queried), EINVAL);
	assert_int_equal(ask_about_context(fd, UVERBS_METHOD_GET_CONTEXT, &made), 0);
	open_event_file(fd);
	assert_int_equal(made.comp_vectors, vectors);
	assert_int_equal(made.core_support, support);
	assert_int_equal(ask_about_context(fd, UVERBS_METHOD_GET_CONTEXT, &made), EINVAL);
	assert_int_equal(ask_about_context(fd, UVERBS_METHOD_QUERY_CONTEXT, &queried), 0);
	assert_int_equal(queried.comp_vectors, vectors);
	assert_int_equal(queried.core_support, support);
}

static void expect_event(int fd, enum ibv_event_type type)
{
	struct ib_uverbs_async_event_desc event;

	assert_true(becomes_readable(fd, WAIT_LIMIT_MS));
	assert_int_equal(read(fd, &event, sizeof(event)), sizeof(event));
	assert_int_equal(event.event_type, type);
}

TEST_CASE_IF(adapter_has(HAS_PORT_EVENTS), each_event_file_hears_of_the_port)
{
	struct context_facts facts;
	int fd = raw_open();
	int first;
	int second;

	assert_int_equal(ask_about_context(fd, UVERBS_METHOD_GET_CONTEXT, &facts), 0);
	first = open_event_file(fd);
	second = open_event_file(fd);
	assert_int_not_equal(first, second);
	live_fault_give("port=down");
	expect_event(first, IBV_EVENT_PORT_ERR);
	expect_event(second, IBV_EVENT_PORT_ERR);
}

TEST_CASE(the_port_has_an_extended_speed)
{
	struct end *end = END();
	struct {
		struct ib_uverbs_query_port_resp legacy;
		uint16_t port_cap_flags2;
		uint16_t reserved;
		uint32_t active_speed_ex;
		uint64_t from_a_later_linux;
	} reply;
	struct ib_uverbs_attr attrs[] = { VALUE(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 1),
					  BYTES(UVERBS_ATTR_QUERY_PORT_RESP, reply) };
	int fd = end->context->cmd_fd;

	memset(&reply, 0xff, sizeof(reply));
	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_PORT, attrs), 0);
	assert_true(attrs[1].flags & UVERBS_ATTR_F_VALID_OUTPUT);
	assert_int_equal(reply.legacy.state, IBV_PORT_ACTIVE);
	assert_int_not_equal(reply.active_speed_ex, 0);
	assert_int_equal(reply.active_speed_ex, end->port.active_speed);
	assert_int_equal(reply.from_a_later_linux, 0);

	attrs[0].data = 0x101;
	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_PORT, attrs), EINVAL);
	attrs[0].data = 1;
	attrs[1].len = sizeof(reply.legacy) - 1;
	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_PORT, attrs), EINVAL);
}

TEST_CASE(the_gid_table_and_its_entries_agree)
{
	struct end *end = END();
	struct ib_uverbs_gid_entry table[256];
	struct ib_uverbs_gid_entry entry;
	uint64_t count = 0;
	struct ib_uverbs_attr all[] = {
		VALUE(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, sizeof(entry)),
		BYTES(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, table),
		BYTES(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count),
	};
	struct ib_uverbs_attr one[] = {
		VALUE(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, 0),
		VALUE(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, 1),
		BYTES(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, entry),
	};
	int fd = end->context->cmd_fd;

	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, all), 0);
	assert_in_range(count, 1, end->port.gid_tbl_len);
	assert_memory_equal(table[0].gid, &end->own.gid, sizeof(end->own.gid));
	for (uint64_t i = 0; i < count; i++) {
		one[0].data = table[i].gid_index;
		assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, one), 0);
		assert_memory_equal(&entry, &table[i], sizeof(entry));
	}
	one[0].data = (uint64_t)end->port.gid_tbl_len;
	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, one), EINVAL);
	all[1].len = (uint16_t)((count - 1) * sizeof(entry));
	assert_int_equal(CALL(fd, DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, all), EINVAL);
}

/* The last attribute is one that Linux does not have. */
static void assert_only_mandatory_ones_must_be_known(int fd, uint16_t method,
						     struct ib_uverbs_attr *attrs, size_t count)
{
	assert_int_equal(method_call(fd, UVERBS_OBJECT_DEVICE, method, attrs, count),
			 EPROTONOSUPPORT);
	attrs[count - 1].flags = 0;
	assert_int_equal(method_call(fd, UVERBS_OBJECT_DEVICE, method, attrs, count), 0);
}

TEST_CASE(an_unknown_attribute_matters_only_if_it_is_mandatory)
{
	struct ib_uverbs_gid_entry table[256];
	struct ib_uverbs_query_port_resp reply;
	uint64_t count;
	struct ib_uverbs_attr port[] = { VALUE(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 1),
					 BYTES(UVERBS_ATTR_QUERY_PORT_RESP, reply),
					 VALUE(UNKNOWN_ATTR, 0) };
	struct ib_uverbs_attr one[] = { VALUE(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, 0),
					VALUE(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, 1),
					BYTES(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, table[0]),
					VALUE(UNKNOWN_ATTR, 0) };
	struct ib_uverbs_attr all[] = {
		VALUE(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, sizeof(table[0])),
		BYTES(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, table),
		BYTES(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count),
		VALUE(UNKNOWN_ATTR, 0),
	};
	int fd = adapter_open(0)->cmd_fd;

	assert_only_mandatory_ones_must_be_known(fd, UVERBS_METHOD_QUERY_PORT, port,
						 ARRAY_SIZE(port));
	assert_only_mandatory_ones_must_be_known(fd, UVERBS_METHOD_QUERY_GID_ENTRY, one,
						 ARRAY_SIZE(one));
	assert_only_mandatory_ones_must_be_known(fd, UVERBS_METHOD_QUERY_GID_TABLE, all,
						 ARRAY_SIZE(all));
}

TEST_CASE(a_region_can_be_queried_through_its_own_context)
{
	struct end *end = END();
	struct ibv_mr *mr = ibv_reg_mr_iova(end->pd, end->memory, LENGTH, IOVA, 0);
	struct ibv_mr found = { 0 };
	uint64_t iova = 0;
	struct ib_uverbs_attr attrs[] = {
		HANDLE(UVERBS_ATTR_QUERY_MR_HANDLE, mr->handle),
		BYTES(UVERBS_ATTR_QUERY_MR_RESP_LKEY, found.lkey),
		BYTES(UVERBS_ATTR_QUERY_MR_RESP_RKEY, found.rkey),
		BYTES(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, found.length),
		BYTES(UVERBS_ATTR_QUERY_MR_RESP_IOVA, iova),
	};

	assert_int_equal(CALL(end->context->cmd_fd, MR, UVERBS_METHOD_QUERY_MR, attrs), 0);
	assert_int_equal(found.lkey, mr->lkey);
	assert_int_equal(found.rkey, mr->rkey);
	assert_int_equal(found.length, LENGTH);
	assert_int_equal(iova, IOVA);
	assert_int_equal(CALL(adapter_open(0)->cmd_fd, MR, UVERBS_METHOD_QUERY_MR, attrs), ENOENT);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(CALL(end->context->cmd_fd, MR, UVERBS_METHOD_QUERY_MR, attrs), ENOENT);
}

/* Registers with REG_MR. `source` names the memory; the far end is then aimed at the region. */
static int register_near(struct end_pair pair, const struct ib_uverbs_attr *source, size_t count)
{
	enum {
		COMMON = 7,
		MOST = 10
	};
	uint32_t lkey;
	struct ib_uverbs_attr attrs[MOST] = {
		HANDLE(REG_MR_HANDLE, 0),
		HANDLE(REG_MR_PD, pair.near->pd->handle),
		VALUE(REG_MR_IOVA, IOVA),
		VALUE(REG_MR_LENGTH, LENGTH),
		VALUE(REG_MR_ACCESS, READ_WRITE_ACCESS),
		BYTES(REG_MR_LKEY, lkey),
		BYTES(REG_MR_RKEY, pair.far->peer.rkey),
	};

	memcpy(attrs + COMMON, source, count * sizeof(*source));
	pair.far->peer.memory = IOVA;
	return method_call(pair.near->context->cmd_fd, UVERBS_OBJECT_MR, METHOD_REG_MR, attrs,
			   COMMON + count);
}

static void assert_write_lands_at(const struct end *from, const uint8_t *target)
{
	pattern_fill(from->memory, LENGTH, 1);
	POST(from, IBV_WR_RDMA_WRITE, .length = LENGTH);
	cq_next_success(from->send_cq);
	assert_pattern(target, LENGTH, 1);
}

TEST_CASE(reg_mr_takes_an_address)
{
	struct end_pair pair = PAIR();
	const struct ib_uverbs_attr source[] = { VALUE(REG_MR_ADDRESS, pair.near->memory + MIB),
						 VALUE(REG_MR_FD_OFFSET, 0) };

	assert_int_equal(register_near(pair, source, 0), EINVAL);
	assert_int_equal(register_near(pair, source, 2), EINVAL);
	assert_int_equal(register_near(pair, source, 1), 0);
	assert_write_lands_at(pair.far, pair.near->memory + MIB);
}

TEST_CASE(reg_mr_takes_a_descriptor_where_the_driver_does)
{
	struct dma_buf *buffer = dma_buf_create(MIB + LENGTH);
	struct end_pair pair = PAIR();
	const struct ib_uverbs_attr source[] = { HANDLE(REG_MR_FD, buffer->fd),
						 VALUE(REG_MR_FD_OFFSET, MIB),
						 VALUE(REG_MR_ADDRESS, pair.near->memory) };

	assert_int_equal(register_near(pair, source, 1), EINVAL);
	assert_int_equal(register_near(pair, source, 3), EINVAL);
	assert_int_equal(register_near(pair, source, 2),
			 adapter_has(HAS_DMA_BUFS) ? 0 : EOPNOTSUPP);
	if (adapter_has(HAS_DMA_BUFS))
		assert_write_lands_at(pair.far, buffer->bytes + MIB);
}
