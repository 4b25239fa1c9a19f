#include "check/mrs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "check/requests.h"
#include "check/unmapped.h"
#include "util/abandon.h"
#include "util/bits.h"
#include "util/list.h"

enum {
	BUCKET_BITS = 12,
	DEREGISTERED_LIMIT = 1024,
	WRITE_LOG_SIZE = 4096,
	WRITING_RIGHTS = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC,
};

/*
 * The list node comes first, since memcheck reports a block with no pointer to its start as a leak.
 */
struct entry {
	struct list in_bucket; /* newest first, since keys are reused */
	struct check_mr mr;
	const char *invalid_reason; /* why its key stopped working, or NULL */
	const struct stack *site;   /* where it was registered, or later deregistered */
	struct list in_deregistered;
};

static struct registry {
	struct list buckets[1 << BUCKET_BITS];
	struct list deregistered;
	unsigned deregistered_count;
	struct check_access refusal;
	struct check_access page_fault; /* the last that could not be served */
	uint64_t write_count;
	struct iovec writes[WRITE_LOG_SIZE];
} * registry; /* NULL before the first MR */

/* Set if an MR could not be recorded. An unknown key is then not reported. */
static bool is_incomplete;

static bool make_registry(void)
{
	registry = calloc(1, sizeof(*registry));
	if (!registry)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(registry->buckets); i++)
		list_init(&registry->buckets[i]);
	list_init(&registry->deregistered);
	return true;
}

static struct list *bucket_of(uint32_t key)
{
	return &registry->buckets[hash_bits(key, BUCKET_BITS)];
}

static struct entry *find(const void *adapter, uint32_t key)
{
	if (!registry)
		return NULL;
	list_for_each(node, bucket_of(key)) {
		struct entry *entry = container_of(node, struct entry, in_bucket);

		if (entry->mr.key == key && entry->mr.domain.adapter == adapter)
			return entry;
	}
	return NULL;
}

/* An MR whose key a peer has invalidated is still registered, and its memory is still there. */
static bool is_registered(const struct entry *entry)
{
	return entry && !entry->in_deregistered.next;
}

void check_mr_added(const struct check_mr *mr)
{
	struct entry *entry = registry || make_registry() ? malloc(sizeof(*entry)) : NULL;

	if (!entry) {
		is_incomplete = true;
		return;
	}
	*entry = (struct entry){ .mr = *mr, .site = stack_here() };
	list_insert_after(bucket_of(mr->key), &entry->in_bucket);
}

static void end_entry(struct entry *entry, const char *how)
{
	entry->invalid_reason = how;
	entry->site = stack_here();
	list_append(&registry->deregistered, &entry->in_deregistered);
	if (++registry->deregistered_count <= DEREGISTERED_LIMIT)
		return;
	entry = container_of(registry->deregistered.next, struct entry, in_deregistered);
	list_remove(&entry->in_deregistered);
	list_remove(&entry->in_bucket);
	registry->deregistered_count--;
	free(entry);
}

void check_mr_removed(const void *adapter, uint32_t key)
{
	struct entry *entry = find(adapter, key);

	if (!is_registered(entry))
		return;
	end_entry(entry, "deregistered");
	requests_on_mr_deregistered(adapter, key, entry->site);
}

void check_window_unbound(const void *adapter, uint32_t key, const char *how)
{
	struct entry *entry = find(adapter, key);

	if (is_registered(entry))
		end_entry(entry, how);
}

void check_page_fault_failed(const struct check_access *access)
{
	if (registry)
		registry->page_fault = *access;
	check_access_made(access, NULL);
}

void check_mr_invalidated(const void *adapter, uint32_t key)
{
	struct entry *entry = find(adapter, key);

	if (entry) {
		entry->invalid_reason = "invalidated by a peer";
		entry->site = NULL;
	}
}

void check_access_made(const struct check_access *access, const void *bytes)
{
	if (!registry)
		return;
	if (!bytes && (access->rights & IB_ACCESS_ANY_REMOTE))
		registry->refusal = *access;
	else if (bytes && (access->rights & WRITING_RIGHTS))
		registry->writes[registry->write_count++ % WRITE_LOG_SIZE] =
			(struct iovec){ (void *)bytes, access->length };
}

const struct check_access *mrs_take_refusal(const void *pd, uint32_t qpn)
{
	static struct check_access taken;

	if (!registry || registry->refusal.pd != pd)
		return NULL;
	taken = registry->refusal;
	taken.qpn = qpn;
	registry->refusal.pd = NULL;
	return &taken;
}

uint64_t mrs_write_count(void)
{
	return registry ? registry->write_count : 0;
}

bool mrs_may_have_written(uint64_t since, struct iovec bytes)
{
	if (mrs_write_count() - since > WRITE_LOG_SIZE)
		return true;
	for (uint64_t i = since; i < mrs_write_count(); i++)
		if (bytes_overlap(registry->writes[i % WRITE_LOG_SIZE], bytes))
			return true;
	return false;
}

/* The rule that the access breaks, or RULE_COUNT if it breaks none. */
static enum rule broken_access_rule(const struct check_mr *mr, const struct check_access *access)
{
	uint64_t offset = access->address - mr->iova;

	if (mr->domain.pd != access->pd)
		return RULE_WRONG_PD;
	if (mr->bound_qpn && access->qpn && access->qpn != mr->bound_qpn)
		return RULE_WRONG_QP;
	if (access->rights & ~mr->access)
		return RULE_MISSING_RIGHT;
	if (offset > mr->length || access->length > mr->length - offset)
		return RULE_OUT_OF_RANGE;
	return RULE_COUNT;
}

static bool has_faulted(const struct check_access *access)
{
	const struct check_access *fault = &registry->page_fault;

	return fault->key == access->key && fault->pd == access->pd &&
	       fault->address - access->address < access->length;
}

static enum rule broken_rule(const struct entry *entry, const struct check_access *access)
{
	enum rule rule;

	/* A window has no lkey. */
	if (!entry || (!entry->mr.pin && !(access->rights & IB_ACCESS_ANY_REMOTE)))
		return RULE_UNKNOWN_KEY;
	rule = entry->invalid_reason ? RULE_STALE_KEY : broken_access_rule(&entry->mr, access);
	return rule == RULE_COUNT && has_faulted(access) ? RULE_PAGE_FAULT : rule;
}

const void *mrs_resolve(const void *adapter, const struct check_access *access)
{
	const struct entry *entry = find(adapter, access->key);

	if (!is_registered(entry) || !entry->mr.pin ||
	    broken_access_rule(&entry->mr, access) != RULE_COUNT)
		return NULL;
	return pointer_from((uintptr_t)entry->mr.pin->bytes + (access->address - entry->mr.iova));
}

static const char *right_name(uint32_t rights)
{
	if (rights & IB_ACCESS_FLUSH)
		return rights & IB_ACCESS_FLUSH_GLOBAL ? "IBV_ACCESS_FLUSH_GLOBAL"
						       : "IBV_ACCESS_FLUSH_PERSISTENT";
	if (rights & IB_ACCESS_REMOTE_ATOMIC)
		return "IBV_ACCESS_REMOTE_ATOMIC";
	if (rights & IB_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	return rights & IB_ACCESS_REMOTE_WRITE ? "IBV_ACCESS_REMOTE_WRITE"
					       : "IBV_ACCESS_LOCAL_WRITE";
}

static void explain_range(const struct check_mr *mr, const struct check_access *access,
			  struct finding *finding)
{
	if (access->address < mr->iova)
		finding_add(finding, "they start %" PRIu64 " bytes before it",
			    mr->iova - access->address);
	else
		finding_add(finding, "they end %" PRIu64 " bytes past its end",
			    access->address - mr->iova + access->length - mr->length);
}

static void explain(const struct entry *entry, const struct check_access *access,
		    struct finding *finding)
{
	const struct check_mr *mr = &entry->mr;

	finding_add(finding, "names the %s of %" PRIu64 " bytes at %#" PRIx64 ", but ",
		    mr->pin ? "region" : "window", mr->length, mr->iova);
	if (finding->rule == RULE_STALE_KEY)
		finding_add(finding, "that was %s", entry->invalid_reason);
	else if (finding->rule == RULE_WRONG_PD)
		finding_add(finding, "that is in another PD");
	else if (finding->rule == RULE_WRONG_QP)
		finding_add(finding, "that was bound through QP %u", mr->bound_qpn);
	else if (finding->rule == RULE_PAGE_FAULT)
		finding_add(finding, "they are not all mapped with that access");
	else if (finding->rule == RULE_MISSING_RIGHT)
		finding_add(finding, "that lacks %s", right_name(access->rights & ~mr->access));
	else
		explain_range(mr, access, finding);
	finding->other_action = mr->pin ? "registered" : "bound";
	if (entry->invalid_reason)
		finding->other_action = entry->invalid_reason;
	finding->other_site = entry->site;
}

bool mrs_find_violation(const void *adapter, const struct check_access *access,
			struct finding *finding)
{
	const struct entry *entry = find(adapter, access->key);
	enum rule rule = broken_rule(entry, access);

	if (rule == RULE_COUNT || (!entry && is_incomplete))
		return false;
	finding->rule = rule;
	finding_add(finding, "for the %" PRIu64 " bytes at %#" PRIx64 ", %s %#x ", access->length,
		    access->address, access->rights & IB_ACCESS_ANY_REMOTE ? "rkey" : "lkey",
		    access->key);
	if (rule != RULE_UNKNOWN_KEY)
		explain(entry, access, finding);
	else
		finding_add(finding, "names no region");
	return true;
}

bool mrs_find_bad_sge(struct check_domain domain, struct ib_sge_list list, uint32_t rights,
		      struct finding *finding)
{
	for (unsigned i = 0; i < list.count; i++) {
		const struct check_access access = access_of_sge(domain.pd, list.sges[i], rights);

		if (access.length && mrs_find_violation(domain.adapter, &access, finding))
			return true;
	}
	return false;
}

static void report_unmapped(const struct entry *entry, uint64_t offset)
{
	const struct check_mr *mr = &entry->mr;
	struct finding finding = { .rule = RULE_UNMAPPED_IN_USE,
				   .variant = entry->site,
				   .other_action = "registered",
				   .other_site = entry->site,
				   .unmap_site = unmapped_find_site(mr->start + offset) };

	requests_describe_unmapped((uintptr_t)mr->pin->bytes + offset, &finding);
	finding_add(&finding,
		    "the memory at %#" PRIx64 " has been unmapped, but the region of %" PRIu64
		    " bytes at %#" PRIx64
		    " with key %#x is registered and in use: the key has outlived its mapping",
		    mr->start + offset, mr->length, mr->start, mr->key);
	finding_report(&finding);
}

bool check_access_is_mapped(const void *adapter, const struct check_access *access)
{
	const struct entry *entry = find(adapter, access->key);
	uint64_t offset = entry ? access->address - entry->mr.iova : 0;

	if (!is_registered(entry) || !pin_is_detached(entry->mr.pin, offset, access->length))
		return true;
	report_unmapped(entry, offset);
	return false;
}

bool mrs_report_unmapped(uintptr_t address)
{
	for (size_t i = 0; registry && i < ARRAY_SIZE(registry->buckets); i++)
		list_for_each(node, &registry->buckets[i]) {
			const struct entry *entry = container_of(node, struct entry, in_bucket);

			if (!entry->invalid_reason && entry->mr.pin &&
			    !address_is_on_demand(entry->mr.pin->bytes) &&
			    address - entry->mr.start < entry->mr.length) {
				report_unmapped(entry, address - entry->mr.start);
				return true;
			}
		}
	return false;
}

void mrs_forget_all(void)
{
	abandon(&registry, sizeof(void *));
	registry = NULL;
}
