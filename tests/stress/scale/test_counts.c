/* As many of each object as the adapter reports can be made, and one more is refused. */
#include "support/fixture.h"
#include "support/qp_mask.h"

enum {
	FIRST_MULTICAST_LID = 0xc000,
	MULTICAST_LIDS = 0x3fff,
	MOST_OBJECTS = 1 << 19,
	BEYOND_MAPPINGS = 70000, /* Linux lets a process have 65530 */
	ROCE_QPS_PER_PROCESS = 1 << 16,
};

static struct ibv_context *context;
static struct ibv_device_attr limits;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

static void open_context(void)
{
	context = adapter_open(0);
	assert_int_equal(ibv_query_device(context, &limits), 0);
}

static void open_with_pd(void)
{
	open_context();
	pd = ibv_alloc_pd(context);
	assert_non_null(pd);
}

static void open_with_cq(void)
{
	open_with_pd();
	cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	assert_non_null(cq);
}

/* Destroying one must make room for exactly one, and destroying all must work in any order. */
static void fill(int limit, void *(*make)(uint32_t index), int (*destroy)(void *object))
{
	uint32_t count = (uint32_t)limit;
	void **objects = suite_alloc(count * sizeof(*objects));

	assert_true(limit > 0);
	for (uint32_t i = 0; i < count; i++) {
		objects[i] = make(i);
		if (!objects[i])
			fail_msg("number %u of %u was refused: %s", i + 1, count, strerror(errno));
	}
	assert_refused(make(count), ENOMEM);
	assert_int_equal(destroy(objects[count / 2]), 0);
	objects[count / 2] = make(count);
	assert_non_null(objects[count / 2]);
	assert_refused(make(count + 1), ENOMEM);
	for (uint32_t i = 0; i < count; i++)
		assert_int_equal(destroy(objects[i]), 0);
}

/* roce reports about a million of some objects, which would take gigabytes or many seconds. */
static void fill_or_sample(int limit, void *(*make)(uint32_t index), int (*destroy)(void *object))
{
	void **objects = suite_alloc(BEYOND_MAPPINGS * sizeof(*objects));

	if (limit <= MOST_OBJECTS) {
		fill(limit, make, destroy);
		return;
	}
	for (uint32_t i = 0; i < BEYOND_MAPPINGS; i++) {
		objects[i] = make(i);
		assert_non_null(objects[i]);
	}
	for (uint32_t i = 0; i < BEYOND_MAPPINGS; i++)
		assert_int_equal(destroy(objects[i]), 0);
}

static void *make_pd(uint32_t index)
{
	(void)index;
	return ibv_alloc_pd(context);
}

static int destroy_pd(void *object)
{
	return ibv_dealloc_pd(object);
}

TEST_CASE(protection_domains)
{
	open_context();
	fill_or_sample(limits.max_pd, make_pd, destroy_pd);
}

static void *make_mr(uint32_t index)
{
	static uint8_t bytes[4096];

	return ibv_reg_mr(pd, &bytes[index % sizeof(bytes)], 1, IBV_ACCESS_LOCAL_WRITE);
}

static int destroy_mr(void *object)
{
	return ibv_dereg_mr(object);
}

TEST_CASE(memory_regions)
{
	open_with_pd();
	fill(limits.max_mr, make_mr, destroy_mr);
}

static void *make_cq(uint32_t index)
{
	(void)index;
	return ibv_create_cq(context, 1, NULL, NULL, 0);
}

static int destroy_cq(void *object)
{
	return ibv_destroy_cq(object);
}

/* hfi1 allows twice as many as Linux lets a process have mappings. */
TEST_CASE(completion_queues)
{
	open_context();
	fill_or_sample(limits.max_cq, make_cq, destroy_cq);
}

static void *make_qp(uint32_t index)
{
	struct ibv_qp_init_attr attr = { .qp_type = reliable_qp_type(traits()),
					 .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 1, 1, 1, 1, 0 } };

	(void)index;
	return qp_create(pd, &attr);
}

static int destroy_qp(void *object)
{
	return ibv_destroy_qp(object);
}

TEST_CASE(queue_pairs)
{
	open_with_cq();
	/* roce's max_qp is for all of a host's processes together. */
	fill(adapter_is("roce") ? ROCE_QPS_PER_PROCESS : limits.max_qp, make_qp, destroy_qp);
}

static union ibv_gid numbered_gid(uint16_t prefix, uint32_t index)
{
	return (union ibv_gid){ .global = { htobe64((uint64_t)prefix << 48), htobe64(index) } };
}

/* EFA counts the handles for one address once. Nothing is sent to these. */
static void *make_ah(uint32_t index)
{
	return ibv_create_ah(pd, &(struct ibv_ah_attr){ .grh.dgid = numbered_gid(0xfe80, index),
							.is_global = 1,
							.dlid = 1,
							.port_num = 1 });
}

static int destroy_ah(void *object)
{
	return ibv_destroy_ah(object);
}

TEST_CASE(address_handles)
{
	open_with_pd();
	/* MANA reports no limit, and has no QP that could use one. */
	if (limits.max_ah == INT32_MAX)
		assert_refused(make_ah(0), EOPNOTSUPP);
	else
		fill(limits.max_ah, make_ah, destroy_ah);
}

static void *make_srq(uint32_t index)
{
	(void)index;
	return ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } });
}

static int destroy_srq(void *object)
{
	return ibv_destroy_srq(object);
}

TEST_CASE(shared_receive_queues)
{
	open_with_pd();
	if (limits.max_srq)
		fill_or_sample(limits.max_srq, make_srq, destroy_srq);
	else
		assert_refused(make_srq(0), EOPNOTSUPP);
}

static struct ibv_qp *make_datagram_qp(void)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UD, .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	assert_non_null(qp);
	assert_int_equal(ibv_modify_qp(qp, &attr, qp_required_mask(IBV_QPT_UD, IBV_QPS_INIT)), 0);
	return qp;
}

static int change_group(int (*verb)(struct ibv_qp *, const union ibv_gid *, uint16_t),
			struct ibv_qp *qp, int group)
{
	const union ibv_gid gid = numbered_gid(0xff12, group);

	return verb(qp, &gid, FIRST_MULTICAST_LID + group % MULTICAST_LIDS);
}

static void change_all_groups(int (*verb)(struct ibv_qp *, const union ibv_gid *, uint16_t),
			      struct ibv_qp *qp)
{
	for (int group = 0; group < limits.max_mcast_grp; group++)
		assert_int_equal(change_group(verb, qp, group), 0);
}

TEST_CASE_IF(adapter_has(HAS_MULTICAST), multicast_groups)
{
	struct ibv_qp *qp;

	open_with_cq();
	qp = make_datagram_qp();
	change_all_groups(ibv_attach_mcast, qp);
	assert_int_equal(change_group(ibv_attach_mcast, qp, limits.max_mcast_grp), ENOMEM);
	for (int members = 1; members < limits.max_mcast_qp_attach; members++)
		change_all_groups(ibv_attach_mcast, make_datagram_qp());
	assert_int_equal(change_group(ibv_attach_mcast, make_datagram_qp(), 0), ENOMEM);
	change_all_groups(ibv_detach_mcast, qp);
	assert_int_equal(ibv_destroy_qp(qp), 0);
}
