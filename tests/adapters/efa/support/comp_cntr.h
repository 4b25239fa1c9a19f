/* Completion counters. Those that a test does not destroy go with their context. */
#pragma once

#include "adapters/efa/support/end.h"

/* NULL with errno if it is refused. */
struct ibv_comp_cntr *cntr_try_create(struct ibv_context *context, struct comp_cntr_init_attr attr);
struct ibv_comp_cntr *cntr_try_create_direct(struct ibv_context *context,
					     struct efadv_comp_cntr_init_attr attr);
struct ibv_comp_cntr *cntr_create(struct ibv_context *context);

/* Returns what the verb does. `op_mask` has COMP_CNTR_OP_*. */
int cntr_attach(struct ibv_qp *qp, struct ibv_comp_cntr *cntr, uint32_t op_mask);

/* A new counter on an end that is still in RESET. */
struct ibv_comp_cntr *cntr_add(struct end *end, uint32_t op_mask);

uint64_t cntr_count(struct ibv_comp_cntr *cntr);
uint64_t cntr_errors(struct ibv_comp_cntr *cntr);

/* Moves both ends to RTS. */
void pair_start(struct end_pair pair);
