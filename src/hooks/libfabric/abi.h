/*
 * The little of libfabric's binary interface that the hooks need. Each of its objects points to
 * tables of functions, which start with their own size and only ever grow at the end.
 */
#pragma once

#include <errno.h>
#include <stddef.h>

enum {
	FI_EAGAIN = EAGAIN
};

/* Every hooked function takes its object, and then at most eight integers or pointers. */
#define FI_PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h
#define FI_ARGUMENTS a, b, c, d, e, f, g, h

struct fid;
typedef long fi_function(struct fid *object, FI_PARAMETERS);

struct fi_table {
	size_t size;
	fi_function *functions[];
};

/* An object's tables. Only an endpoint has those after FI_OPS. */
enum fi_table_index {
	FI_OPS = 1,
	FI_OPS_MSG = 3,
	FI_OPS_RMA,
	FI_OPS_TAGGED,
};

struct fid {
	size_t fclass;
	void *context;
	const struct fi_table *tables[];
};

/* Places in the FI_OPS of a fabric, a domain, a CQ and a counter. */
enum {
	FI_FABRIC_DOMAIN = 0,
	FI_FABRIC_DOMAIN2 = 5,

	FI_DOMAIN_CQ_OPEN = 1,
	FI_DOMAIN_ENDPOINT = 2,
	FI_DOMAIN_CNTR_OPEN = 4,
	FI_DOMAIN_ENDPOINT2 = 10,

	FI_CQ_READ = 0,
	FI_CQ_READFROM = 1,

	FI_CNTR_READ = 0,
};

struct fi_fabric_attr {
	struct fid *fabric;
	char *name;
	char *prov_name;
};

int fi_fabric(struct fi_fabric_attr *attr, struct fid **fabric, void *context);
