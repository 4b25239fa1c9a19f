/* Completion counters. The device keeps each count, and stores it whenever it changes. */
#include "nic/efa/device/device.h"

void efa_comp_cntr_store(struct efa_comp_cntr *cntr, enum nic_count count, uint64_t value)
{
	uint8_t *place = cntr->buffers[count]->pin.bytes;

	value &= EFA_MAX_COUNT;
	cntr->values[count] = value;
	/* The release publishes the data of the counted operations to whoever reads the count. */
	if (likely(!address_is_indirect(place)))
		atomic_store_explicit((_Atomic uint64_t *)place, value, memory_order_release);
	else
		pin_write(place, &value, sizeof(value));
}

void efa_comp_cntr_count(struct efa_qp *qp, enum nic_counted_op op, enum efa_status status)
{
	enum nic_count count = status == EFA_STATUS_OK ? NIC_COUNT_COMPLETIONS : NIC_COUNT_ERRORS;
	struct efa_comp_cntr *cntr = qp->comp_cntrs[op];

	if (!cntr)
		return;
	efa_count(qp->device, EFA_COUNT_COMP_CNTR_EVENTS, 1);
	efa_comp_cntr_store(cntr, count, cntr->values[count] + 1);
}
