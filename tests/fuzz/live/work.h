/* Requests as the input chooses them: mostly sound, and often at the very edge of a region. */
#pragma once

#include "fuzz/live/side.h"

/* With no input left, a short send from the start of the newest region, and room for it. */
struct work work_to_send(const struct item *qp);
struct work work_to_receive(struct side *side);
