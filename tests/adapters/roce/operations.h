/* What roce's tests add to the fixture: ibv_wr_*() on RC, memory windows, and refused requests. */
#pragma once

#include "support/fixture.h"

enum {
	PAGE = 65536, /* a multiple of any machine's page size */
	FLUSH_GLOBAL_ACCESS = 1 << 8,
	FLUSH_PERSISTENT_ACCESS = 1 << 9,
	BINDABLE_ACCESS = ALL_ACCESS | IBV_ACCESS_MW_BIND,
	WINDOW_RIGHTS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	BAD_KEY = 0x00abcdef,
};

/* Whether the run loses packets, and whether its link is UDP. */
bool is_lossy(void);
bool is_over_udp(void);

/* Gives a prepared end an RC QP that has every ibv_wr_*() operation of its provider. */
struct end *end_extend(struct end *end);

/* A connected pair whose near end is of that kind. */
#define EXTENDED_PAIR(...) extended_pair((struct end_options){ __VA_ARGS__ })
struct end_pair extended_pair(struct end_options options);

/* A further connection, with the PDs and memory of an earlier one. */
struct end_pair pair_beside(struct end_pair pair);

/* Opens a batch of signalled requests. */
struct ibv_qp_ex *batch_start(const struct end *end);

/* Posts a batch of one request, which must succeed with this opcode. */
void batch_finish(const struct end *end, enum ibv_wc_opcode opcode);

/*
 * The next completion of a request that has put the responder in the error state. That QP does not
 * answer again, so if its answer is lost, the requester runs out of retries instead.
 */
void expect_last_answer(const struct end *requester, enum ibv_wc_status status);

/* The same, where the responder must also raise an event. */
void expect_access_error(struct end_pair pair);
void expect_invalid_request(struct end_pair pair);

/* Uses a further connection, since a refusal ends it. */
void assert_access_denied(struct end_pair pair, struct request request);

/* Writes a new pattern to the request's remote range, and looks for it at `target`. */
void assert_write_lands(const struct end *from, struct request request, const void *target);

struct ibv_mw *window_new(const struct end *end, enum ibv_mw_type type);

/* A range of the end's own region. */
struct ibv_mw_bind_info range_of(const struct end *end, size_t offset, size_t length,
				 unsigned rights);

/* Binds a window of either type under its next key. If that succeeds, mw->rkey is the new key. */
enum ibv_wc_status window_bind(const struct end *end, struct ibv_mw *mw,
			       struct ibv_mw_bind_info range);
enum ibv_wc_status key_invalidate(const struct end *end, uint32_t key);

#define assert_status(actual, expected)                                                            \
	assert_string_equal(ibv_wc_status_str(actual), ibv_wc_status_str(expected))
