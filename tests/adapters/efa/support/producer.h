/* Drives an end as libfabric's direct path does: by loads and stores, with no verb at all. */
#pragma once

#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"
#include "nic/efa/rings.h"

struct cq_reader {
	struct efadv_cq_attr ring;
	uint32_t consumed;
	uint32_t events;
};

struct producer {
	struct end *end;
	struct rings rings;
	uint32_t wqes;
	uint32_t rx_descs;
	struct cq_reader sends;
	struct cq_reader receives;
};

struct producer *producer_of(struct end *end);

/* A valid WQE, with junk wherever its format has no use for the bytes after the header. */
struct efa_wqe producer_compose(const struct producer *producer, struct request request);
void producer_push(struct producer *producer, struct efa_wqe wqe);
void producer_ring(struct producer *producer);

/* Pushes, rings and waits for the request's completion. */
struct efa_cqe producer_execute(struct producer *producer, struct efa_wqe wqe);

/* Posts a receive in `parts` equal descriptors, each marked as the first and carrying the id. */
void producer_receive(struct producer *producer, struct request request, uint32_t parts);

void doorbell_store(uint32_t *doorbell, uint32_t value);
bool reader_has_entry(const struct cq_reader *reader);
struct efa_cqe reader_next(struct cq_reader *reader);
void reader_arm(struct cq_reader *reader);
