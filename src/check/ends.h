/*
 * Compares the two ends of a connection, if both are in the run. Each RC and UC QP keeps its
 * settings in a file, runs/RUN_NAME/qp.ADAPTER.QPN, which outlasts it for a while.
 */
#pragma once

#include "check/queues.h"

void ends_start(const struct fabric_config *fabric, const char *host);

void ends_publish(const struct check_qp *qp);
void ends_retire(const struct check_qp *qp);

/* Call for each request. At a connection's first, reports ends that differ. */
void ends_compare(struct check_qp *qp, const struct stack *site);

/* Appends "QP N", and its host if that is known. */
void ends_name_peer(const struct check_qp *qp, uint32_t peer_qpn, struct finding *finding);

/*
 * Each appends the cause of a failure, if the peer's settings show it, and then sets `names_cause`.
 * `rights` are the IBV_ACCESS_* that a refused request needs of the peer's QP.
 */
void ends_explain_silence(const struct check_qp *qp, struct finding *finding);
void ends_explain_refusal(const struct check_qp *qp, uint32_t rights, struct finding *finding);
