/* hfi1's own counters. model.c names them. */
#pragma once

#include "fabric/counters.h"

enum hfi1_counter {
	HFI1_COUNT_CQ_OVERRUNS = COUNTER_MODEL_FIRST,
	HFI1_COUNT_QP_ERRORS,
	HFI1_COUNT_MULTICAST_RX_PKTS,
	HFI1_COUNTER_COUNT,
};
