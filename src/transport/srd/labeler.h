/* How faults tell SRD's packets apart. */
#pragma once

#include "link/label.h"

extern const struct packet_labeler srd_labeler;
