#include "link/faults/lot.h"

#include <stdlib.h>

#include "util/bits.h"
#include "util/random.h"

enum {
	BUCKETS = 256,
	/* No fewer than a path that shares its PSNs leaves unanswered. */
	REMEMBERED_PACKETS = 512,
	/* The narrowest PSNs, whose wrap is then a wrap for the wider ones too. */
	PLACE_MASK = 0xffffff,
};

struct sighting {
	uint32_t psn;
	uint32_t place;
	uint32_t attempts; /* 0 in an unused entry */
};

struct lot_stream {
	struct lot_stream *next;
	struct list in_use_order;
	uint64_t key;
	uint64_t salt; /* or a stream that kept being forgotten would keep meeting the same fate */
	uint32_t first_psn;
	uint32_t next_place;
	uint32_t sent;
	struct sighting sightings[REMEMBERED_PACKETS]; /* by PSN */
};

/* Where the stream is linked in, or would be. */
static struct lot_stream **link_to(const struct lots *lots, uint64_t key)
{
	struct lot_stream **link = &lots->buckets[random_mix(0, key) % BUCKETS];

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static struct lot_stream *recycle_idlest(struct lots *lots)
{
	struct lot_stream *stream =
		container_of(lots->by_use.next, struct lot_stream, in_use_order);

	*link_to(lots, stream->key) = stream->next;
	list_remove(&stream->in_use_order);
	*stream = (struct lot_stream){ .salt = lots->streams_made };
	return stream;
}

static struct lot_stream *add_stream(struct lots *lots, uint64_t key, uint32_t first_psn)
{
	struct lot_stream *stream = lots->streams_made < LOT_STREAM_LIMIT
					    ? calloc(1, sizeof(*stream))
					    : recycle_idlest(lots);

	if (!stream)
		return NULL;
	lots->streams_made++;
	stream->key = key;
	stream->first_psn = first_psn;
	list_init(&stream->in_use_order);
	*link_to(lots, key) = stream;
	return stream;
}

static struct lot_stream *find_stream(struct lots *lots, const struct packet_label *label)
{
	uint64_t key =
		(uint64_t)label->opcode << 32 | (uint64_t)label->src_qp << 16 | label->dest_qp;
	struct lot_stream *stream;

	if (!lots->buckets) {
		lots->buckets = calloc(BUCKETS, sizeof(struct lot_stream *));
		list_init(&lots->by_use);
	}
	if (!lots->buckets)
		return NULL;
	stream = *link_to(lots, key);
	if (!stream)
		stream = add_stream(lots, key, label->psn);
	if (stream) {
		list_remove(&stream->in_use_order);
		list_append(&lots->by_use, &stream->in_use_order);
	}
	return stream;
}

static struct sighting first_sighting(struct lot_stream *stream, const struct packet_label *label)
{
	struct sighting sighting = { .psn = label->psn, .place = stream->next_place };

	if (label->numbering == LABEL_QP_PSN) {
		sighting.place = (label->psn - stream->first_psn) & PLACE_MASK;
		/* A resend that is too old to be remembered must not meet the same fate for ever.
		 */
		if (((sighting.place - stream->next_place) & PLACE_MASK) > PLACE_MASK / 2) {
			sighting.attempts = stream->sent;
			return sighting;
		}
	}
	stream->next_place = sighting.place + 1;
	return sighting;
}

uint64_t lots_draw(struct lots *lots, const struct packet_label *label)
{
	struct lot_stream *stream = find_stream(lots, label);
	struct sighting *sighting;

	if (!stream)
		return lots->untracked++;
	sighting = &stream->sightings[label->psn % REMEMBERED_PACKETS];
	if (label->numbering == LABEL_UNNUMBERED || !sighting->attempts ||
	    sighting->psn != label->psn)
		*sighting = first_sighting(stream, label);
	sighting->attempts++;
	stream->sent++;
	return random_mix(random_mix(stream->salt, stream->key),
			  (uint64_t)sighting->attempts << 32 | sighting->place);
}

void lots_free(struct lots *lots)
{
	for (size_t i = 0; lots->buckets && i < BUCKETS; i++) {
		while (lots->buckets[i]) {
			struct lot_stream *stream = lots->buckets[i];

			lots->buckets[i] = stream->next;
			free(stream);
		}
	}
	free(lots->buckets);
	*lots = (struct lots){ 0 };
}
