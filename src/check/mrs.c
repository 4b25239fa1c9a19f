#include "check/mrs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "check/requests.h"
#include "util/abandon.h"
#include "util/bits.h"
#include "util/list.h"

enum {
	BUCKET_BITS = 12,
	GONE_LIMIT = 1024,
	WRITE_LOG_SIZE = 4096,
	REMOTE_RIGHTS = IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC,
	WRITING_RIGHTS = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC,
};

/* The link comes first, since memcheck takes a block with no pointer to its start for a leak. */
struct entry {
	struct list in_bucket; /* newest first, since keys come round again */
	struct check_mr region;
	const char *ending;       /* how it went, or NULL while it lives */
	const struct stack *site; /* of its registration, and then of its deregistration */
	struct list in_gone;
};

static struct picture {
	struct list buckets[1 << BUCKET_BITS];
	struct list gone;
	unsigned gone_count;
	struct check_access refusal;
	uint64_t write_count;
	struct iovec writes[WRITE_LOG_SIZE];
} * picture; /* NULL before the first region */

/* Set if a region could not be noted, so that an unknown key proves nothing. */
static bool is_incomplete;

static bool make_picture(void)
{
	picture = calloc(1, sizeof(*picture));
	if (!picture)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(picture->buckets); i++)
		list_init(&picture->buckets[i]);
	list_init(&picture->gone);
	return true;
}

static struct list *bucket_of(uint32_t key)
{
	return &picture->buckets[hash_bits(key, BUCKET_BITS)];
}

static struct entry *find(const void *adapter, uint32_t key)
{
	if (!picture)
		return NULL;
	list_for_each(node, bucket_of(key)) {
		struct entry *entry = container_of(node, struct entry, in_bucket);

		if (entry->region.key == key && entry->region.domain.adapter == adapter)
			return entry;
	}
	return NULL;
}

/* A region whose key a peer has invalidated still is, and its bytes are still there. */
static bool is_registered(const struct entry *entry)
{
	return entry && !entry->in_gone.next;
}

void check_mr_added(const struct check_mr *region)
{
	struct entry *entry = picture || make_picture() ? malloc(sizeof(*entry)) : NULL;

	if (!entry) {
		is_incomplete = true;
		return;
	}
	*entry = (struct entry){ .region = *region, .site = stack_here() };
	list_insert_after(bucket_of(region->key), &entry->in_bucket);
}

void check_mr_removed(const void *adapter, uint32_t key)
{
	struct entry *entry = find(adapter, key);

	if (!is_registered(entry))
		return;
	entry->ending = "deregistered";
	entry->site = stack_here();
	requests_lose_region(adapter, key, entry->site);
	list_append(&picture->gone, &entry->in_gone);
	if (++picture->gone_count <= GONE_LIMIT)
		return;
	entry = container_of(picture->gone.next, struct entry, in_gone);
	list_remove(&entry->in_gone);
	list_remove(&entry->in_bucket);
	picture->gone_count--;
	free(entry);
}

void check_mr_invalidated(const void *adapter, uint32_t key)
{
	struct entry *entry = find(adapter, key);

	if (entry) {
		entry->ending = "invalidated by a peer";
		entry->site = NULL;
	}
}

void check_access_made(const struct check_access *access, const void *bytes)
{
	if (!picture)
		return;
	if (!bytes && (access->rights & REMOTE_RIGHTS))
		picture->refusal = *access;
	else if (bytes && (access->rights & WRITING_RIGHTS))
		picture->writes[picture->write_count++ % WRITE_LOG_SIZE] =
			(struct iovec){ (void *)bytes, access->length };
}

const struct check_access *regions_take_refusal(const void *pd)
{
	static struct check_access taken;

	if (!picture || picture->refusal.pd != pd)
		return NULL;
	taken = picture->refusal;
	picture->refusal.pd = NULL;
	return &taken;
}

uint64_t regions_write_count(void)
{
	return picture ? picture->write_count : 0;
}

bool regions_may_have_written(uint64_t since, struct iovec bytes)
{
	if (regions_write_count() - since > WRITE_LOG_SIZE)
		return true;
	for (uint64_t i = since; i < regions_write_count(); i++)
		if (bytes_overlap(picture->writes[i % WRITE_LOG_SIZE], bytes))
			return true;
	return false;
}

/* RULE_COUNT if it breaks none. */
static enum rule judge_use(const struct check_mr *region, const struct check_access *access)
{
	uint64_t offset = access->address - region->iova;

	if (region->domain.pd != access->pd)
		return RULE_WRONG_PD;
	if (access->rights & ~region->access)
		return RULE_MISSING_RIGHT;
	if (offset > region->length || access->length > region->length - offset)
		return RULE_OUT_OF_RANGE;
	return RULE_COUNT;
}

static enum rule judge(const struct entry *entry, const struct check_access *access)
{
	if (!entry)
		return RULE_UNKNOWN_KEY;
	return entry->ending ? RULE_STALE_KEY : judge_use(&entry->region, access);
}

const void *regions_resolve(const void *adapter, const struct check_access *access)
{
	const struct entry *entry = find(adapter, access->key);

	if (!is_registered(entry) || judge_use(&entry->region, access) != RULE_COUNT)
		return NULL;
	return pointer_from((uintptr_t)entry->region.pin->bytes +
			    (access->address - entry->region.iova));
}

static const char *right_name(uint32_t rights)
{
	if (rights & IB_ACCESS_REMOTE_ATOMIC)
		return "IBV_ACCESS_REMOTE_ATOMIC";
	if (rights & IB_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	return rights & IB_ACCESS_REMOTE_WRITE ? "IBV_ACCESS_REMOTE_WRITE"
					       : "IBV_ACCESS_LOCAL_WRITE";
}

static void explain_range(const struct check_mr *region, const struct check_access *access,
			  struct finding *finding)
{
	if (access->address < region->iova)
		finding_add(finding, "they start %" PRIu64 " bytes before it",
			    region->iova - access->address);
	else
		finding_add(finding, "they end %" PRIu64 " bytes past its end",
			    access->address - region->iova + access->length - region->length);
}

static void explain(const struct entry *entry, const struct check_access *access,
		    struct finding *finding)
{
	const struct check_mr *region = &entry->region;

	finding_add(finding, "names the region of %" PRIu64 " bytes at %#" PRIx64 ", but ",
		    region->length, region->iova);
	if (finding->rule == RULE_STALE_KEY)
		finding_add(finding, "that was %s", entry->ending);
	else if (finding->rule == RULE_WRONG_PD)
		finding_add(finding, "that is in another PD");
	else if (finding->rule == RULE_MISSING_RIGHT)
		finding_add(finding, "that lacks %s", right_name(access->rights & ~region->access));
	else
		explain_range(region, access, finding);
	finding->other_deed = entry->ending ? entry->ending : "registered";
	finding->other_site = entry->site;
}

bool regions_find_fault(const void *adapter, const struct check_access *access,
			struct finding *finding)
{
	const struct entry *entry = find(adapter, access->key);
	enum rule rule = judge(entry, access);

	if (rule == RULE_COUNT || (!entry && is_incomplete))
		return false;
	finding->rule = rule;
	finding_add(finding, "for the %" PRIu64 " bytes at %#" PRIx64 ", %s %#x ", access->length,
		    access->address, access->rights & REMOTE_RIGHTS ? "rkey" : "lkey", access->key);
	if (entry)
		explain(entry, access, finding);
	else
		finding_add(finding, "names no region");
	return true;
}

bool regions_find_bad_sge(struct check_domain domain, struct ib_sge_list list, uint32_t rights,
			  struct finding *finding)
{
	for (unsigned i = 0; i < list.count; i++) {
		const struct check_access access = access_of_sge(domain.pd, list.sges[i], rights);

		if (access.length && regions_find_fault(domain.adapter, &access, finding))
			return true;
	}
	return false;
}

static void report_unmapped(const struct entry *entry, uint64_t offset)
{
	const struct check_mr *region = &entry->region;
	struct finding finding = { .rule = RULE_UNMAPPED_IN_USE,
				   .variant = entry->site,
				   .other_deed = "registered",
				   .other_site = entry->site };

	requests_blame_unmapped((uintptr_t)region->pin->bytes + offset, &finding);
	finding_add(&finding,
		    "the memory at %#" PRIx64 " is unmapped, but the region of %" PRIu64
		    " bytes at %#" PRIx64 " with key %#x is registered and in use",
		    region->start + offset, region->length, region->start, region->key);
	finding_report(&finding);
}

bool check_access_is_mapped(const void *adapter, const struct check_access *access)
{
	const struct entry *entry = find(adapter, access->key);
	uint64_t offset = entry ? access->address - entry->region.iova : 0;

	if (!is_registered(entry) || !pin_is_detached(entry->region.pin, offset, access->length))
		return true;
	report_unmapped(entry, offset);
	return false;
}

bool regions_report_unmapped(uintptr_t address)
{
	for (size_t i = 0; picture && i < ARRAY_SIZE(picture->buckets); i++)
		list_for_each(node, &picture->buckets[i]) {
			const struct entry *entry = container_of(node, struct entry, in_bucket);

			if (!entry->ending &&
			    address - entry->region.start < entry->region.length) {
				report_unmapped(entry, address - entry->region.start);
				return true;
			}
		}
	return false;
}

void mrs_forget_all(void)
{
	abandon(&picture, sizeof(void *));
	picture = NULL;
}
