/* Telling a link which data comes next, and where it belongs. */
#include "transport/tid/internal.h"

/* False if the memory has gone: the packets are then left to find that out. */
static bool describe(const struct tid_lender *lender, const struct tid_segment *segment,
		     uint32_t offset, struct tid_run *run)
{
	const struct tid_place place = tid_place_of(segment, offset);
	bool ends_segment = offset + place.slice.length == segment->length;

	*run = (struct tid_run){
		.flow_qp = segment->flow_qp,
		.first_psn = tid_psn_at(segment, offset),
		.first_place = tid_place_word(place),
		.length = place.slice.length,
		.ends_segment = ends_segment,
		.ends_request = ends_segment && segment->ends_request,
	};
	return tid_resolve(lender, place, run->parts, &run->part_count) == IB_OK;
}

unsigned tid_expect(const struct rc_qp *qp, enum tid_stream stream, struct tid_run *runs,
		    unsigned limit)
{
	const struct tid_lender *lender;
	unsigned count = 0;

	if (!qp->extension || qp->state != RC_RUNNING)
		return 0;
	lender = stream == TID_INCOMING_WRITES ? &tid_of(qp)->granter.lender
					       : &tid_of(qp)->reader.lender;
	for (unsigned i = 0; i < lender->lent.count; i++) {
		const struct tid_segment *segment = tid_ring_at(&lender->lent, i);

		for (uint32_t offset = segment->done; offset < segment->length;
		     offset += runs[count++].length)
			if (count == limit || !describe(lender, segment, offset, &runs[count]))
				return count;
	}
	return count;
}
