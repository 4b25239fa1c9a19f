/* What SRD's files share. */
#pragma once

#include "transport/ib/psn.h"
#include "transport/srd/srd.h"
#include "util/bits.h"

static inline bool psn_is_before(uint32_t psn, uint32_t other)
{
	return psn_precedes(UINT32_MAX, psn, other);
}

static inline struct srd_segment *segment_at(struct srd_requester *requester, uint32_t psn)
{
	return &requester->window[psn % SRD_WINDOW];
}

static inline bool has_segments_in_flight(const struct srd_requester *requester)
{
	return requester->oldest_psn != requester->next_psn;
}

static inline uint64_t *counter(const struct srd_flow *flow, unsigned index)
{
	return &flow->path->counters->value[index];
}

static inline void count_sent(const struct srd_flow *flow, uint32_t payload_length)
{
	*counter(flow, COUNTER_TX_PKTS) += srd_packets_in(payload_length);
	*counter(flow, COUNTER_TX_BYTES) += payload_length;
}

static inline void count_received(const struct srd_flow *flow, uint32_t payload_length)
{
	*counter(flow, COUNTER_RX_PKTS) += srd_packets_in(payload_length);
	*counter(flow, COUNTER_RX_BYTES) += payload_length;
}

/* send.c */
void srd_send_due(struct srd_flow *flow);

/* complete.c */
void srd_take_reply(struct srd_flow *flow, const struct srd_reply *reply,
		    const struct rx_packet *rx_packet);
void srd_on_retry_timer(struct timer *timer, uint64_t now_ns);

/* recover.c */
void srd_start_period(struct srd_flow *flow);
void srd_on_period_timer(struct timer *timer, uint64_t now_ns);

/* respond.c */
void srd_take_request(struct srd_flow *flow, const struct srd_header *header,
		      const struct rx_packet *rx_packet);
void srd_send_responses(struct srd_flow *flow);
