#include "cli/pcap/journal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/pcap/frames.h"
#include "config/hosts.h"
#include "nic/rocev2/icrc.h"
#include "observe/capture.h"
#include "util/bits.h"
#include "util/clock.h"

#define HOLD_NS (50 * NS_PER_MS)

enum {
	HELD_BYTES_LIMIT = 32 * 1024 * 1024
};

static const struct format {
	enum pcapng_link_type link_type;
	void (*frame)(const struct captured *packet, struct frame_sink *sink);
} formats[] = {
	[FABRIC_NETWORK_EFA] = { LINKTYPE_IPV6, frame_efa },
	[FABRIC_NETWORK_ROCE] = { LINKTYPE_ETHERNET, frame_roce },
	[FABRIC_NETWORK_OMNI_PATH] = { LINKTYPE_NAMED_DISSECTOR, frame_omni_path },
};

struct entry {
	struct list in_journal;
	uint32_t adapter;
	uint32_t length;
	struct capture_record record;
	uint8_t bytes[];
};

static struct entry *entry_from(struct list *node)
{
	return container_of(node, struct entry, in_journal);
}

int journal_begin(struct journal *journal, const struct run_config *config, int fd)
{
	struct timespec day;

	clock_gettime(CLOCK_REALTIME, &day);
	journal->epoch_ns =
		(uint64_t)day.tv_sec * NS_PER_S + (uint64_t)day.tv_nsec - clock_now_ns();
	journal->config = config;
	journal->held_bytes = 0;
	list_init(&journal->held);
	pcapng_begin(&journal->file, fd);
	for (unsigned i = 0; i < hosts_adapter_count(config); i++) {
		const struct nic_config adapter = hosts_adapter(config, i);
		const struct nic_config *device = &adapter;
		struct nic_identity identity = { 0 };
		char description[PCAPNG_TEXT_LIMIT];
		char host[VALUE_TEXT_SIZE];

		device->model->identify(device, &identity);
		journal->adapters[i] = identity.address;
		snprintf(description, sizeof(description), "%.15s on %s", device->name,
			 hosts_describe(device, host));
		pcapng_add_interface(&journal->file, formats[identity.address.network].link_type,
				     device->name, description);
	}
	return pcapng_flush(&journal->file);
}

/* The adapter's index among those of the run's hosts, or -1 if it is not one of them. */
static int find_adapter(const struct journal *journal, const struct fabric_address *address)
{
	for (unsigned i = 0; i < hosts_adapter_count(journal->config); i++)
		if (fabric_address_equal(&journal->adapters[i], address))
			return (int)i;
	return -1;
}

static bool is_duplicate(const struct journal *journal, const struct capture_record *record)
{
	return record->direction == CAPTURE_RECEIVED_BY_UDP &&
	       record->drop == CAPTURE_NOT_DROPPED && find_adapter(journal, &record->peer) >= 0;
}

void journal_add(struct journal *journal, const void *record, size_t length)
{
	struct list *before = journal->held.prev;
	struct capture_record head;
	struct entry *entry;
	int adapter;

	if (length < sizeof(head))
		return;
	memcpy(&head, record, sizeof(head));
	length -= sizeof(head);
	adapter = find_adapter(journal, &head.own);
	if (adapter < 0 || head.header_length > MIN_OF(length, PACKET_HEADER_LIMIT) ||
	    is_duplicate(journal, &head))
		return;
	entry = malloc(sizeof(*entry) + length);
	if (!entry) {
		journal->file.err = -ENOMEM;
		return;
	}
	head.time_ns = MIN_OF(head.time_ns, clock_now_ns());
	*entry = (struct entry){ .adapter = (uint32_t)adapter,
				 .length = (uint32_t)length,
				 .record = head };
	memcpy(entry->bytes, (const uint8_t *)record + sizeof(head), length);
	while (before != &journal->held && entry_from(before)->record.time_ns > head.time_ns)
		before = before->prev;
	list_insert_after(before, &entry->in_journal);
	journal->held_bytes += sizeof(*entry) + length;
}

static void write_entry(struct journal *journal, const struct entry *entry)
{
	const struct nic_model *model = hosts_adapter(journal->config, entry->adapter).model;
	const struct capture_record *record = &entry->record;
	bool is_inbound = record->direction != CAPTURE_SENT;
	const struct captured packet = {
		.from = is_inbound ? &record->peer : &record->own,
		.to = is_inbound ? &record->own : &record->peer,
		.bytes = {
			.header = entry->bytes,
			.header_length = record->header_length,
			.payload = entry->bytes + record->header_length,
			.payload_length = entry->length - record->header_length,
		},
	};
	struct frame_sink sink = {
		.file = &journal->file,
		.packet = { entry->adapter, journal->epoch_ns + record->time_ns, is_inbound, "" },
	};

	if (record->drop < model->counter_count && model->counters[record->drop].name)
		snprintf(sink.packet.comment, sizeof(sink.packet.comment), "dropped%s: %s",
			 is_inbound ? " on arrival" : "", model->counters[record->drop].name);
	formats[record->own.network].frame(&packet, &sink);
}

int journal_write(struct journal *journal, uint64_t now_ns)
{
	list_for_each(node, &journal->held) {
		struct entry *entry = entry_from(node);

		if (entry->record.time_ns + HOLD_NS > now_ns &&
		    journal->held_bytes < HELD_BYTES_LIMIT)
			break;
		write_entry(journal, entry);
		journal->held_bytes -= sizeof(*entry) + entry->length;
		list_remove(node);
		free(entry);
	}
	return pcapng_flush(&journal->file);
}
