/* The names of verbs.h's constants, without their prefixes, for messages. */
#pragma once

#include <stdint.h>

/* Each gives "unknown" for a number that has no name. */
const char *qp_type_name(unsigned type);
const char *qp_state_name(unsigned state);
const char *wc_status_name(unsigned status);

struct flag_names {
	char text[256];
};

/* Such as "LOCAL_WRITE|REMOTE_ATOMIC". Bits without a name are shown as a number. */
struct flag_names access_names(uint32_t access);
struct flag_names qp_attribute_names(uint32_t mask);
