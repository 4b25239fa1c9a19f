/*
 * Numbers and addresses as the command line writes them, in any locale. A parser returns 0, or
 * -EINVAL with a user_error that starts with `what`.
 */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "text/word.h"

/* A whole number, in decimal or after 0x. */
int parse_number(struct word text, const char *what, uint64_t *value,
		 struct user_error *user_error);

/* "2.5%" gives 0.025. */
int parse_percentage(struct word text, const char *what, double *probability,
		     struct user_error *user_error);

/* Such as "50us". */
int parse_duration(struct word text, const char *what, uint64_t *ns, struct user_error *user_error);

/* Bytes, such as "4096" or "64K". The units are powers of 1024. */
int parse_size(struct word text, const char *what, uint64_t *bytes, struct user_error *user_error);

/* A host's IPv4 or IPv6 address. The former is mapped: ::ffff:a.b.c.d. */
int parse_host(struct word text, const char *what, struct in6_addr *host,
	       struct user_error *user_error);

#define HOST_PREFIX "host"

/* N for the name hostN, or else -1. */
int host_number(struct word name);

/* A host as a user names it: by its address, or as one of a run's --hosts. */
struct named_host {
	int number; /* -1 if the address was given */
	struct in6_addr address;
};

int parse_named_host(struct word text, const char *what, struct named_host *host,
		     struct user_error *user_error);

/* False for a wildcard, broadcast or multicast address. */
bool host_is_unicast(const struct in6_addr *host);

enum {
	IPV4_MAPPED_OFFSET = 12,
	VALUE_TEXT_SIZE = INET6_ADDRSTRLEN,
};

/* Writes what parse_host() reads back exactly, and returns `text`. */
const char *format_host(const struct in6_addr *host, char text[VALUE_TEXT_SIZE]);
