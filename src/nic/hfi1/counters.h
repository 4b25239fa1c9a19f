/* hfi1's own counters, which follow TID RDMA's. model.c names them. */
#pragma once

#include "transport/tid/context.h"

enum hfi1_counter {
	HFI1_COUNT_CQ_OVERRUNS = TID_COUNTER_END,
	HFI1_COUNT_QP_ERRORS,
	HFI1_COUNT_MULTICAST_RX_PKTS,
	HFI1_COUNTER_COUNT,
};
