/*
 * One QP, driven by seeded random requests, valid and not. Its rings are detached and the program
 * plays the device, so that the transcript depends on nothing but the seed and the provider.
 */
#pragma once

#include <stdio.h>

#include "adapters/efa/support/rings.h"
#include "util/random.h"

enum {
	MAX_DEPTH = 128, /* of the QPs that are posted to */
	MAX_BATCH = 40,
	MAX_SGES = 4,
};

/* The device's side of a work queue. */
struct fetcher {
	uint32_t fetched;
	uint32_t completed;
	uint32_t pending_count;
	uint64_t pending[4 * MAX_DEPTH]; /* request ids */
};

struct session {
	FILE *transcript;
	struct random random;
	struct end *end;
	struct qp_description description;
	struct ibv_qp *qp;
	struct rings rings;
	const struct test_dma_buf *dma_buf;
	struct fetcher sends;
	struct fetcher receives;
	double mistake_rate;
};

#define RECORD(session, format, ...) fprintf((session)->transcript, format "\n", __VA_ARGS__)

static inline uint64_t draw(struct session *session)
{
	return random_next(&session->random);
}

static inline uint32_t draw_up_to(struct session *session, uint32_t most)
{
	return random_below(&session->random, (uint64_t)most + 1);
}

static inline bool draw_flag(struct session *session)
{
	return draw_up_to(session, 1);
}

static inline bool makes_mistake(struct session *session)
{
	return random_chance(&session->random, session->mistake_rate);
}

/* A value up to the limit or, now and then, just beyond it. */
static inline uint32_t draw_within(struct session *session, uint32_t limit)
{
	return makes_mistake(session) ? limit + 1 : draw_up_to(session, limit);
}

/* creation.c */
void try_depth_verbs(struct session *session);
void try_any_cq(struct session *session);
void try_any_comp_cntr(struct session *session);
void try_any_qp(struct session *session);
void create_usable_qp(struct session *session);

/* posting.c */
void post_send_list(struct session *session);
void post_wr_batch(struct session *session);
void post_recv_list(struct session *session);

/* device.c */
void fetch_and_record(struct session *session);
void complete_and_poll(struct session *session);
