/* The records that processes send to --pcap's recorder. The file must stay a chain of blocks. */
#include <sys/mman.h>
#include <unistd.h>

#include "cli/pcap/journal.h"
#include "fuzz/input.h"
#include "observe/capture.h"
#include "support/suite.h"
#include "transport/ib/wire.h"
#include "transport/srd/wire.h"
#include "transport/tid/wire.h"
#include "transport/ud/address_vector.h"
#include "util/clock.h"

#define SETTINGS                                                                                   \
	"name=run+fabric=/+device=efa,addr=127.0.0.2+device=hfi1,addr=127.0.0.2"                   \
	"+device=mana,addr=127.0.0.2+device=mana,addr=fd00::2+device=roce,addr=127.0.0.3"

enum {
	RECORD_LIMIT = 16,
	BLOCK_FRAME_SIZE = 12, /* a type and a length, and the length again at the end */
};

static struct run_config run;
static struct journal journal;

static uint8_t put_ib_header(uint8_t *bytes, uint32_t payload_length)
{
	struct ib_headers headers = { .opcode = fuzz_below(UINT8_MAX + 1) };
	struct ud_av endpoints = { 0 };
	uint8_t length;

	while (!tid_opcode_row(headers.opcode)->header_length)
		headers.opcode++;
	headers.burst_mtu = fuzz_below(8);
	length = tid_put_headers(bytes, &headers, payload_length);
	if (!(tid_opcode_row(headers.opcode)->headers & IB_DETH) || fuzz_one_in(4))
		return length;
	endpoints.has_grh = fuzz_one_in(2);
	memcpy(bytes + length, &endpoints, sizeof(endpoints));
	return length + (endpoints.has_grh ? sizeof(endpoints) : offsetof(struct ud_av, grh));
}

static void add_record(void)
{
	static struct {
		struct capture_record head;
		uint8_t bytes[PACKET_HEADER_LIMIT + CAPTURE_PAYLOAD_LIMIT];
	} record;
	struct capture_record *head = &record.head;
	uint32_t payload_length =
		fuzz_below(1 + (fuzz_one_in(8) ? CAPTURE_PAYLOAD_LIMIT : UINT8_MAX));
	size_t size;

	memset(&record, 0, sizeof(*head) + PACKET_HEADER_LIMIT);
	head->time_ns = fuzz_below(4);
	head->own = journal.adapters[fuzz_below(run.device_count)];
	head->peer = journal.adapters[fuzz_below(run.device_count)];
	head->direction = fuzz_below(CAPTURE_RECEIVED_BY_UDP + 1);
	head->drop = CAPTURE_NOT_DROPPED - fuzz_below(CAPTURE_NOT_DROPPED + 1);
	head->header_length = head->own.network == FABRIC_NETWORK_EFA
				      ? srd_opcodes[fuzz_below(SRD_OP_COUNT)].header_length
				      : put_ib_header(record.bytes, payload_length);
	size = sizeof(*head) + head->header_length;
	while (fuzz_one_in(2))
		fuzz_damage_fields(&record, size);
	size = fuzz_one_in(16)
		       ? fuzz_below(sizeof(*head) + PACKET_HEADER_LIMIT + CAPTURE_PAYLOAD_LIMIT + 1)
		       : size + payload_length;
	journal_add(&journal, memcpy(suite_alloc(size + !size), &record, size), size);
}

static void assert_chain_of_blocks(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	uint32_t lengths[2] = { 0 };

	for (off_t offset = 0; offset < size; offset += lengths[0]) {
		assert_int_equal(pread(fd, &lengths[0], 4, offset + 4), 4);
		assert_true(lengths[0] >= BLOCK_FRAME_SIZE && lengths[0] % 4 == 0);
		assert_int_equal(pread(fd, &lengths[1], 4, offset + lengths[0] - 4), 4);
		assert_int_equal(lengths[1], lengths[0]);
	}
}

void fuzz_target(void)
{
	int fd = memfd_create("capture", MFD_CLOEXEC);
	struct user_error user_error;

	assert_int_equal(run_config_decode(SETTINGS, &run, &user_error), 0);
	assert_int_equal(journal_begin(&journal, &run, fd), 0);
	for (unsigned count = 0; count < RECORD_LIMIT && fuzz_has_more(); count++) {
		add_record();
		if (fuzz_one_in(4))
			assert_int_equal(journal_write(&journal, fuzz_below(2) * NS_PER_S), 0);
	}
	assert_int_equal(journal_write(&journal, NEVER_NS), 0);
	assert_int_equal(journal.held_bytes, 0);
	assert_chain_of_blocks(fd);
	close(fd);
}
