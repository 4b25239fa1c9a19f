/* How faults tell SRD's packets apart. */
#pragma once

#include "fault/label.h"

extern const struct packet_labeler srd_labeler;
