/* Finding rings through the direct verbs. */
#include "adapters/efa/support/rings.h"

#include "support/pages.h"

struct rings rings_of(struct ibv_qp *qp)
{
	struct rings rings = { 0 };

	assert_true(provider_since(RELEASE_RINGS));
	assert_int_equal(efadv_query_qp_wqs(qp, &rings.sq, &rings.rq, sizeof(rings.sq)), 0);
	assert_int_equal(efadv_query_cq(qp->send_cq, &rings.send_cq, sizeof(rings.send_cq)), 0);
	assert_int_equal(efadv_query_cq(qp->recv_cq, &rings.recv_cq, sizeof(rings.recv_cq)), 0);
	return rings;
}

static void detach(const void *bytes, size_t size)
{
	struct pages pages = pages_around(bytes, size);

	if (bytes)
		assert_ptr_equal(mmap(pages.start, pages.size, PROT_READ | PROT_WRITE,
				      MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				 pages.start);
}

static void detach_wq(const struct efadv_wq_attr *wq)
{
	detach(wq->buffer, (size_t)wq->num_entries * wq->entry_size);
	detach(wq->doorbell, sizeof(*wq->doorbell));
}

static void detach_cq(const struct efadv_cq_attr *cq)
{
	detach(cq->buffer, (size_t)cq->num_entries * cq->entry_size);
	detach(cq->doorbell, sizeof(*cq->doorbell));
}

struct rings rings_detached(struct ibv_qp *qp)
{
	struct rings rings = rings_of(qp);

	detach_wq(&rings.sq);
	detach_wq(&rings.rq);
	detach_cq(&rings.send_cq);
	detach_cq(&rings.recv_cq);
	return rings;
}

uint8_t *wq_entry(const struct efadv_wq_attr *wq, uint32_t number)
{
	return wq->buffer + (size_t)(number % wq->num_entries) * wq->entry_size;
}

uint8_t *cq_entry(const struct efadv_cq_attr *cq, uint32_t number)
{
	return cq->buffer + (size_t)(number % cq->num_entries) * cq->entry_size;
}

uint8_t cq_phase(const struct efadv_cq_attr *cq, uint32_t number)
{
	return number / cq->num_entries % 2 == 0;
}
