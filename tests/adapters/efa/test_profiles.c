/*
 * The first four generations, v1 with read as on p4d, v5, and v5 at 1600 Gb/s. CMakeLists.txt gives
 * them in this order.
 */
#include <endian.h>
#include <limits.h>
#include <stdio.h>

#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

static const struct generation {
	const char *device;
	uint32_t part_id;
	uint32_t capabilities;
	uint32_t inline_size;
	uint32_t max_sq_wr;
	uint8_t width;
	uint8_t speed;
} generations[] = {
	{ "efa_0", 0xefa0, 0x26, 32, 4096, 2, 32 },  { "efa_1", 0xefa1, 0x2f, 32, 4096, 2, 32 },
	{ "efa_2", 0xefa2, 0x3f, 32, 4096, 2, 64 },  { "efa_3", 0xefa3, 0x7f, 80, 2048, 4, 64 },
	{ "efa_4", 0xefa0, 0x27, 32, 4096, 2, 32 },  { "efa_5", 0xefa4, 0x7f, 80, 2048, 4, 128 },
	{ "efa_6", 0xefa4, 0x7f, 80, 2048, 4, 128 },
};

TEST_CASE(each_generation_reports_its_part_features_and_rate)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		const struct generation *generation = &generations[i];
		struct ibv_context *context = device_open(generation->device);
		struct efadv_device_attr efa = efa_attributes(context);
		struct ibv_device_attr core;
		struct ibv_port_attr port;

		assert_int_equal(ibv_query_device(context, &core), 0);
		assert_int_equal(ibv_query_port(context, 1, &port), 0);
		assert_int_equal(core.vendor_part_id, generation->part_id);
		assert_int_equal(efa.device_caps, generation->capabilities & known_capabilities());
		assert_int_equal(efa.max_sq_wr, generation->max_sq_wr);
		assert_int_equal(port.active_width, generation->width);
		assert_int_equal(port.active_speed, generation->speed);
		if (provider_since(RELEASE_WIDE))
			assert_int_equal(efa.inline_buf_size_ex, generation->inline_size);
	}
}

static void assert_file_holds(const char *device, const char *name, const char *expected)
{
	char text[128];
	FILE *file;

	snprintf(text, sizeof(text), "/sys/class/infiniband/%s/%s", device, name);
	file = fopen(text, "re");
	assert_non_null(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	assert_string_equal(text, expected);
}

TEST_CASE(sysfs_shows_the_highest_rates_and_no_provider_of_gpu_memory)
{
	assert_file_holds("efa_5", "ports/1/rate", "800 Gb/sec (8X NDR)\n");
	assert_file_holds("efa_6", "ports/1/rate", "1600 Gb/sec (8X XDR)\n");
	assert_file_holds("efa_0", "device/p2p", "\n");
}

static uint32_t extended_speed_of(const char *device)
{
	struct ibv_context *context = device_open(device);
	union {
		struct ibv_port_attr attr;
		uint32_t words[14]; /* the last is active_speed_ex, which an older verbs.h lacks */
	} port = { 0 };

	assert_int_equal(verbs_get_ctx(context)->query_port(context, 1, &port.attr, sizeof(port)),
			 0);
	return port.words[13];
}

TEST_CASE_SINCE(RELEASE_COMP_CNTR, only_the_extended_speed_can_hold_xdr)
{
	assert_int_equal(extended_speed_of("efa_5"), 128);
	assert_int_equal(extended_speed_of("efa_6"), 256);
}

TEST_CASE_SINCE(RELEASE_COMP_CNTR, the_generations_with_counters_have_64_bit_ids)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++)
		assert_int_equal(rings_of(EFA_END(.device = generations[i].device)->qp).sq.caps,
				 generations[i].part_id >= 0xefa3 ? EFADV_WQ_CAPS_64_BIT_REQ_ID
								  : 0);
}

TEST_CASE(the_later_parts_have_a_pci_bus_of_their_own_in_the_node_guid)
{
	assert_int_equal(be64toh(ibv_get_device_guid(device_open("efa_3")->device)),
			 0x7f00000100000300);
	assert_int_equal(be64toh(ibv_get_device_guid(device_open("efa_5")->device)),
			 0x7f00000100000500);
}

TEST_CASE(each_generation_has_several_completion_vectors)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		struct ibv_context *context = device_open(generations[i].device);

		assert_int_equal(context->num_comp_vectors, 8);
		assert_int_equal(ibv_destroy_cq(ibv_create_cq(context, 1, NULL, NULL, 7)), 0);
		assert_refused(ibv_create_cq(context, 1, NULL, NULL, 8), EINVAL);
	}
}

TEST_CASE(each_generation_holds_qps_to_its_own_limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		struct end *end = EFA_END(.device = generations[i].device);
		uint32_t depth = generations[i].max_sq_wr;

		assert_non_null(qp_add(end, OPTIONS(.send_depth = depth)));
		assert_refused(qp_add(end, OPTIONS(.send_depth = depth + 1)), EINVAL);
		assert_refused(qp_add(end, OPTIONS(.inline_size = generations[i].inline_size + 1)),
			       EINVAL);
	}
}

static void assert_deepest_sq_can_be_made(struct end *end, uint32_t inline_size,
					  bool has_inline_write)
{
	struct efadv_sq_depth_attr attr = { .max_inline_data = inline_size,
					    .flags = has_inline_write
							     ? EFADV_SQ_DEPTH_ATTR_INLINE_WRITE
							     : 0 };
	int depth = efadv_get_max_sq_depth(end->context, &attr, sizeof(attr));
	struct efa_options options = { .send_depth = depth,
				       .inline_size = inline_size,
				       .qp_flags =
					       has_inline_write ? EFADV_QP_FLAGS_INLINE_WRITE : 0 };

	assert_in_range(depth, 1, INT_MAX);
	assert_non_null(qp_add(end, options));
	options.send_depth++;
	assert_refused(qp_add(end, options), EINVAL);
}

TEST_CASE_SINCE(RELEASE_WIDE, each_generation_makes_queues_as_deep_as_it_says)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		struct end *end = EFA_END(.device = generations[i].device);

		assert_deepest_sq_can_be_made(end, 0, false);
		assert_deepest_sq_can_be_made(end, generations[i].inline_size, false);
		if (generations[i].inline_size > 32)
			assert_deepest_sq_can_be_made(end, 0, true);
		for (uint32_t sges = 1; sges <= efa_attributes(end->context).max_rq_sge; sges++) {
			struct efadv_rq_depth_attr attr = { .max_recv_sge = sges };
			int depth = efadv_get_max_rq_depth(end->context, &attr, sizeof(attr));

			assert_non_null(
				qp_add(end, OPTIONS(.recv_depth = depth, .recv_sges = sges)));
		}
	}
}

TEST_CASE(each_generation_does_all_that_it_reports)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		uint32_t size = provider_since(RELEASE_WIDE) ? generations[i].inline_size : 32;
		struct end_pair pair =
			EFA_PAIR(.device = generations[i].device, .inline_size = size);

		assert_transfer(pair.near, pair.far,
				REQUEST(IBV_WR_SEND, .is_inline = true, .length = size));
		if (efa_attributes(pair.near->context).device_caps &
		    EFADV_DEVICE_ATTR_CAPS_RDMA_READ)
			assert_transfer(pair.near, pair.far,
					REQUEST(IBV_WR_RDMA_READ, .length = 70000));
		if (efa_attributes(pair.near->context).device_caps &
		    EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE)
			assert_transfer(pair.near, pair.far,
					REQUEST(IBV_WR_RDMA_WRITE_WITH_IMM, .length = 70000));
	}
}

TEST_CASE(any_two_generations_exchange_sends)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		for (size_t j = 0; j < i; j++) {
			struct end_pair pair = pair_of(EFA_END(.device = generations[i].device),
						       EFA_END(.device = generations[j].device));

			assert_send_works(pair.near, pair.far);
			assert_send_works(pair.far, pair.near);
		}
	}
}

TEST_CASE(the_first_generations_sub_cqs_each_wrap_by_themselves)
{
	struct end *end = EFA_END(.cq_depth = 4);
	struct end second = *end;

	second.qp = qp_add(end, OPTIONS());
	assert_non_null(second.qp);
	second.qp_ex = ibv_qp_to_qp_ex(second.qp);
	second.own.qpn = second.qp->qp_num;
	second.memory += MIB;
	end_advance(&second, IBV_QPS_RTS);
	pair_of(end, &second);
	for (int i = 0; i < 50; i++) {
		assert_send_works(end, &second);
		if (i % 3 == 0)
			assert_send_works(&second, end);
	}
}
