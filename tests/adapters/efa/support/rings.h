/* An end's rings and doorbells, for a test that looks at them or stands in for the device. */
#pragma once

#include "adapters/efa/support/end.h"

enum {
	CQE_SIZE = 32
};

struct rings {
	struct efadv_wq_attr sq;
	struct efadv_wq_attr rq;
	struct efadv_cq_attr send_cq;
	struct efadv_cq_attr recv_cq;
};

/* Needs a provider that reveals them. */
struct rings rings_of(struct ibv_qp *qp);

/* Puts private memory in their place, so that the device neither sees nor writes anything. */
struct rings rings_detached(struct ibv_qp *qp);

/* The index counts on from 0, and does not wrap with the ring. */
uint8_t *wq_entry(const struct efadv_wq_attr *wq, uint32_t number);
uint8_t *cq_entry(const struct efadv_cq_attr *cq, uint32_t number);
uint8_t cq_phase(const struct efadv_cq_attr *cq, uint32_t number);
