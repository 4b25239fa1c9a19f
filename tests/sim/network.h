/*
 * Two paths that lead to each other, in virtual time. It knows no transport: whatever runs on a
 * struct path runs here. The same seed and the same calls give the same run.
 */
#pragma once

#include "link/path.h"
#include "util/random.h"

enum {
	SIM_BATCH_LIMIT = 32,
	SIM_LOG_LIMIT = 1024,
	SIM_NAME_SIZE = 48,
	/* Fills memory that must no longer be sent from. No pattern has this byte, nor a 0. */
	SIM_POISON = 0xfe,
};

#define SIM_DELAY_NS (10 * NS_PER_US)
#define SIM_PROBE_NS (5 * SIM_DELAY_NS)
#define SIM_REORDER_LIMIT_NS (200 * NS_PER_US)

/* Probabilities, for each packet. */
struct sim_faults {
	double loss;
	double duplication;
	double reordering;
	double misplacement; /* place() zeroes its parts and fails */
};

struct sim_shape {
	uint64_t delay_ns;
	uint32_t room; /* unread packets at which requests are refused; replies get twice as many */
	uint32_t burst_limit;
	uint32_t window;
	uint32_t batch_limit;
	bool by_reference; /* a stable payload is read only when it is placed */
	bool is_lossless;  /* what the paths claim */
};

/* A packet that a path accepted. */
struct sim_record {
	uint64_t time_ns;
	uint32_t payload_length;
	uint8_t side; /* the sender's */
	uint8_t header_length;
	bool is_lost;
	uint8_t header[PACKET_HEADER_LIMIT];
};

struct sim_end {
	struct path path;
	struct counters counters;
	struct sim_network *network;
	unsigned side;

	/* A test may set these. */
	uint64_t drop_mask;       /* bit N loses the Nth packet that it sends from now */
	uint64_t cut_until_ns;    /* what it sends is lost */
	uint64_t asleep_until_ns; /* it reads nothing */
	unsigned misplacements;   /* so many of its next placements fail */

	struct list inbound; /* by time of arrival */
	struct timer reader;
	uint32_t unread;
	uint32_t sent;
	unsigned traced; /* how much of the log sim_assert_trace() has seen */
	bool is_blocked;
};

/* The owner of both ends, as a port is of its links. */
struct sim_ops {
	void (*receive)(struct sim_end *end, const struct rx_packet *rx_packet);
	/* After a batch of arrivals, and when there is room again. */
	void (*resume)(struct sim_end *end);
	/* Names a packet in a trace. */
	void (*describe)(struct sim_end *sender, const struct sim_record *record, char *text,
			 size_t size);
};

struct sim_network {
	const struct sim_ops *ops;
	struct sim_shape shape;
	struct sim_faults faults;
	/* Sees every packet, and may lose it. May be NULL. */
	bool (*drops)(struct sim_network *network, const struct sim_record *record);

	uint64_t now_ns;
	struct timer_queue timers;
	struct random random;
	struct sim_end ends[2];
	unsigned mishaps; /* packets lost, repeated, held back or misplaced */
	bool prints_packets;
	unsigned log_length;
	struct sim_record log[SIM_LOG_LIMIT]; /* the first packets */
};

/* A zeroed `network` becomes one that may lose packets but does not. It lasts for the test. */
void sim_init(struct sim_network *network, const struct sim_ops *ops);

void sim_run_for(struct sim_network *network, uint64_t duration_ns);

/* Until no packet is on its way and no timer is set. Fails the test if that never comes. */
void sim_run_until_idle(struct sim_network *network);

/* Sends a packet from record->side that no transport made, with poison for a payload. */
void sim_forge(struct sim_network *network, const struct sim_record *record);

static inline void sim_allow_probes(struct sim_network *network)
{
	for (unsigned side = 0; side < ARRAY_SIZE(network->ends); side++)
		network->ends[side].path.probe_ns = SIM_PROBE_NS;
}

static inline uint64_t sim_count(const struct sim_network *network, unsigned side, unsigned counter)
{
	return network->ends[side].counters.value[counter];
}
