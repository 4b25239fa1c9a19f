/* The standard port counters, and what sysfs says of the PCI link. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/fixture.h"
#include "support/live_fault.h"

/* EFA handles no management datagrams, so Linux gives it none of these counters. */
#define COUNTER_CASE(name) TEST_CASE_IF(!adapter_is("efa"), name)

enum {
	WORD_SIZE = 4,
	MOST_HEADER_BYTES = 100,
	LINE_SIZE = 64,
};

/* The line lasts until the test ends. */
static const char *first_line(const char *directory, const char *name)
{
	char *line = suite_alloc(LINE_SIZE);
	char path[PATH_MAX];
	FILE *file;

	assert_in_range(snprintf(path, sizeof(path), "%s/%s", directory, name), 1, PATH_MAX - 1);
	file = fopen(path, "re");
	if (!file)
		fail_msg("cannot open %s: %s", path, strerror(errno));
	assert_non_null(fgets(line, LINE_SIZE, file));
	(void)fclose(file);
	return line;
}

static uint64_t counter(const struct end *end, const char *name)
{
	char directory[PATH_MAX];

	(void)snprintf(directory, sizeof(directory), "%s/ports/1/counters",
		       end->context->device->ibdev_path);
	return strtoull(first_line(directory, name), NULL, 10);
}

struct traffic {
	uint64_t packets;
	uint64_t bytes;
};

static struct traffic sent_by(const struct end *end)
{
	return (struct traffic){ counter(end, "port_xmit_packets"),
				 counter(end, "port_xmit_data") * WORD_SIZE };
}

static struct traffic received_by(const struct end *end)
{
	return (struct traffic){ counter(end, "port_rcv_packets"),
				 counter(end, "port_rcv_data") * WORD_SIZE };
}

static void assert_grew_by_one_message(struct traffic before, struct traffic after, uint32_t mtu)
{
	uint64_t packets = after.packets - before.packets;

	assert_int_equal(packets, MIB / mtu);
	assert_in_range(after.bytes - before.bytes, MIB + packets,
			MIB + packets * MOST_HEADER_BYTES);
}

COUNTER_CASE(packets_and_words_count_with_their_headers)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct traffic sent = sent_by(pair.near);
	struct traffic received = received_by(pair.far);

	pair.near->attr.path_mtu = pair.far->attr.path_mtu = IBV_MTU_1024;
	pair.near->attr.timeout = 20; /* so that nothing is sent twice */
	pair_connect(pair);
	assert_message_arrives(pair.near, pair.far, MIB);
	assert_grew_by_one_message(sent, sent_by(pair.near), 1024);
	assert_grew_by_one_message(received, received_by(pair.far), 1024);
	assert_int_equal(counter(pair.far, "port_rcv_errors"), 0);
	assert_int_equal(counter(pair.far, "symbol_error"), 0);
}

COUNTER_CASE(a_corrupt_packet_is_a_receive_error)
{
	struct end_pair pair = PAIR();
	uint64_t errors = counter(pair.far, "port_rcv_errors");

	live_fault_give("corrupt=100%");
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8);
	wait_until(counter(pair.far, "port_rcv_errors") > errors);
}

COUNTER_CASE(a_port_that_goes_down_counts_that_and_its_discards)
{
	struct end_pair pair = PAIR();
	uint64_t downs = counter(pair.near, "link_downed");
	uint64_t discards = counter(pair.near, "port_xmit_discards");

	live_fault_give("port=down");
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .length = 8);
	expect_completion(pair.near->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(counter(pair.near, "link_downed"), downs + 1);
	assert_true(counter(pair.near, "port_xmit_discards") > discards);
}

TEST_CASE_IF(adapter_is("efa"), efa_has_only_its_own_counters)
{
	assert_int_equal(access("/sys/class/infiniband/efa_0/ports/1/hw_counters", F_OK), 0);
	assert_fails(access("/sys/class/infiniband/efa_0/ports/1/counters", F_OK), ENOENT);
}

/* As NCCL and aws-ofi-nccl find them. */
TEST_CASE(the_pci_link_is_found_by_the_functions_address_and_by_its_bus)
{
	const char *const ways[] = { "/sys/bus/pci/devices/7e00:01:00.0",
				     "/sys/class/pci_bus/7e00:01/../../7e00:01:00.0",
				     "/sys/class/pci_bus/7e00:01/device/7e00:01:00.0" };
	char path[PATH_MAX];
	char function[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/device", adapter_open(1)->device->ibdev_path);
	assert_non_null(realpath(path, function));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		assert_non_null(realpath(ways[i], path));
		assert_string_equal(path, function);
		assert_string_equal(first_line(ways[i], "max_link_speed"), "16.0 GT/s PCIe\n");
		assert_string_equal(first_line(ways[i], "max_link_width"), "16\n");
	}
}

static size_t count_symbols(const char *name)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[BUFSIZ];
	size_t count = 0;

	while (symbols && fgets(line, sizeof(line), symbols))
		count += strstr(line, name) != NULL;
	if (symbols)
		(void)fclose(symbols);
	return count;
}

/* libfabric's verbs provider registers no dma-buf unless it finds this symbol. */
TEST_CASE_IF(adapter_has(HAS_DMA_BUFS), the_kernel_has_the_symbol_for_dma_bufs)
{
	assert_true(count_symbols(" ib_umem_dmabuf_get\t") > 0);
}
