#include "fault/key.h"

#include <stdlib.h>

#include "util/bits.h"
#include "util/random.h"

enum {
	BUCKETS = 256,
	/* At least as many packets as can be unacknowledged on a path whose QPs share PSNs. */
	REMEMBERED_PACKETS = 512,
	/* 24 bits, the narrowest PSN. Wherever a wider PSN wraps, its low 24 bits wrap too. */
	PLACE_MASK = 0xffffff,
};

struct packet_record {
	uint32_t psn;
	uint32_t place;
	uint32_t attempts; /* 0 in an unused entry */
};

struct key_stream {
	struct key_stream *next;
	struct list in_use_order;
	uint64_t key;
	uint64_t salt; /* so that a stream that is evicted again and again meets new faults */
	uint32_t first_psn;
	uint32_t next_place;
	uint32_t sent;
	struct packet_record records[REMEMBERED_PACKETS]; /* by PSN */
};

/* The pointer in the hash chain that leads to the stream, or the NULL at the chain's end. */
static struct key_stream **link_to(const struct fault_keys *fault_keys, uint64_t key)
{
	struct key_stream **link = &fault_keys->buckets[random_mix(0, key) % BUCKETS];

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static struct key_stream *recycle_idlest(struct fault_keys *fault_keys)
{
	struct key_stream *stream =
		container_of(fault_keys->by_use.next, struct key_stream, in_use_order);

	*link_to(fault_keys, stream->key) = stream->next;
	list_remove(&stream->in_use_order);
	*stream = (struct key_stream){ .salt = fault_keys->streams_made };
	return stream;
}

static struct key_stream *add_stream(struct fault_keys *fault_keys, uint64_t key,
				     uint32_t first_psn)
{
	struct key_stream *stream = fault_keys->streams_made < KEY_STREAM_LIMIT
					    ? calloc(1, sizeof(*stream))
					    : recycle_idlest(fault_keys);

	if (!stream)
		return NULL;
	fault_keys->streams_made++;
	stream->key = key;
	stream->first_psn = first_psn;
	list_init(&stream->in_use_order);
	*link_to(fault_keys, key) = stream;
	return stream;
}

static struct key_stream *find_stream(struct fault_keys *fault_keys,
				      const struct packet_label *label)
{
	uint64_t key =
		(uint64_t)label->opcode << 32 | (uint64_t)label->src_qp << 16 | label->dest_qp;
	struct key_stream *stream;

	if (!fault_keys->buckets) {
		fault_keys->buckets = calloc(BUCKETS, sizeof(struct key_stream *));
		list_init(&fault_keys->by_use);
	}
	if (!fault_keys->buckets)
		return NULL;
	stream = *link_to(fault_keys, key);
	if (!stream)
		stream = add_stream(fault_keys, key, label->psn);
	if (stream) {
		list_remove(&stream->in_use_order);
		list_append(&fault_keys->by_use, &stream->in_use_order);
	}
	return stream;
}

static struct packet_record new_record(struct key_stream *stream, const struct packet_label *label)
{
	struct packet_record record = { .psn = label->psn, .place = stream->next_place };

	if (label->numbering == LABEL_QP_PSN) {
		record.place = (label->psn - stream->first_psn) & PLACE_MASK;
		/*
		 * A resend that is too old to have a record gets a new attempt number, or it would
		 * meet the same faults for ever.
		 */
		if (((record.place - stream->next_place) & PLACE_MASK) > PLACE_MASK / 2) {
			record.attempts = stream->sent;
			return record;
		}
	}
	stream->next_place = record.place + 1;
	return record;
}

uint64_t fault_keys_next(struct fault_keys *fault_keys, const struct packet_label *label)
{
	struct key_stream *stream = find_stream(fault_keys, label);
	struct packet_record *record;

	if (!stream)
		return fault_keys->untracked++;
	record = &stream->records[label->psn % REMEMBERED_PACKETS];
	if (label->numbering == LABEL_UNNUMBERED || !record->attempts || record->psn != label->psn)
		*record = new_record(stream, label);
	record->attempts++;
	stream->sent++;
	return random_mix(random_mix(stream->salt, stream->key),
			  (uint64_t)record->attempts << 32 | record->place);
}

void fault_keys_free(struct fault_keys *fault_keys)
{
	for (size_t i = 0; fault_keys->buckets && i < BUCKETS; i++) {
		while (fault_keys->buckets[i]) {
			struct key_stream *stream = fault_keys->buckets[i];

			fault_keys->buckets[i] = stream->next;
			free(stream);
		}
	}
	free(fault_keys->buckets);
	*fault_keys = (struct fault_keys){ 0 };
}
