/* Numbers that no other process picks, in whatever PID namespace it lives. */
#pragma once

#include <stdint.h>

uint64_t entropy_draw(void);
