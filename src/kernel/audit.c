#include "kernel/audit.h"

#include <pthread.h>

#include "check/check.h"
#include "check/queues.h"
#include "config/hosts.h"
#include "config/run_config.h"
#include "engine/engine.h"
#include "engine/work.h"
#include "kernel/doorbell.h"
#include "kernel/memory/user_memory.h"
#include "observe/trace.h"
#include "util/log.h"

static void start(void)
{
	const struct run_config *config = run_config_get();
	static char host[VALUE_TEXT_SIZE];
	int err;

	if (!config || !run_config_has_checker(config))
		return;
	if (config->fabric.host_count)
		hosts_describe(&config->devices[0], host);
	err = config->fabric.is_traced ? trace_start(&config->fabric) : 0;
	if (err)
		log_warn("the --trace will lack this process: %s%s", strerror(-err),
			 log_advice(-err));
	check_start(&config->fabric, host, config->is_checked);
	log_on_refusal = verbsim_refused;
}

void audit_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

/*
 * The checker identifies an adapter by its configuration, which outlives closing the adapter. Its
 * record of the adapter's MRs must last as long.
 */
static struct check_domain domain_of(const struct object *object, const struct nic_pd *pd)
{
	return (struct check_domain){ object->context->config, pd };
}

static struct fabric_address address_of(const struct object *object)
{
	struct nic_identity identity;

	object->context->config->model->identify(object->context->config, &identity);
	return identity.address;
}

void audit_mr(const struct object *mr)
{
	const struct nic_mr_attr *attr = &mr->mr->attr;

	if (check_is_on)
		check_mr_added(&(struct check_mr){ domain_of(mr, mr->mr->pd), mr->mr->lkey,
						   attr->access, attr->iova, attr->start,
						   attr->length, &mr->mr->pin, 0 });
}

void audit_dereg(const struct object *mr)
{
	if (!check_is_on)
		return;
	/*
	 * Finish pending work first: a real adapter would have, so it must not count as using the
	 * MR.
	 */
	engine_catch_up();
	check_mr_removed(mr->context->config, mr->mr->lkey);
}

void audit_cq(const struct object *cq)
{
	if (check_is_on)
		cq->cq->check = check_cq_new(cq->context->config->name, cq->handle, cq->cq->depth);
}

void audit_srq(const struct object *srq, const struct ibv_srq_attr *attr)
{
	if (check_is_on)
		srq->srq->check = check_qp_new(&(struct check_qp_attr){
			.adapter_name = srq->context->config->name,
			.domain = domain_of(srq, srq->srq->pd),
			.address = address_of(srq),
			.number = srq->handle,
			.cap = { .max_recv_wr = attr->max_wr, .max_recv_sge = attr->max_sge },
		});
}

void audit_qp(const struct object *qp, const struct nic_qp_attr *attr)
{
	if (check_is_on && attr->send_cq->check && attr->recv_cq->check)
		qp->qp->check = check_qp_new(&(struct check_qp_attr){
			.adapter_name = qp->context->config->name,
			.domain = domain_of(qp, qp->qp->pd),
			.address = address_of(qp),
			.number = qp->qp->qpn,
			.type = (uint8_t)attr->type,
			.cap = qp->qp->cap,
			.is_cap_rounded = qp->driver->gets_rounded_depths,
			.send_cq = attr->send_cq->check,
			.recv_cq = attr->recv_cq->check,
			.srq = attr->srq ? attr->srq->check : NULL,
		});
}

/* Another thread may be acknowledging events, under a libibverbs mutex that we must not take. */
static uint32_t read_count(const uint32_t *count)
{
	return __atomic_load_n(count, __ATOMIC_RELAXED);
}

/*
 * Reads how many events the program has acknowledged. libibverbs counts them in the ibv_cq, ibv_srq
 * or ibv_qp whose address is the user handle. False if the handle is not such an object.
 */
static bool read_acknowledged(const struct queue *queue, struct events_reported *acknowledged)
{
	const struct object *object = &queue->object;
	const union {
		struct ibv_cq cq;
		struct ibv_srq srq;
		struct ibv_qp qp;
	} *user = pointer_from(queue->user_handle);

	*acknowledged = (struct events_reported){ 0 };
	if (queue->user_handle % sizeof(void *))
		return false;
	if (object->type == &cq_type) {
		if (user_check_writable(queue->user_handle, sizeof(user->cq)))
			return false;
		acknowledged->completions = read_count(&user->cq.comp_events_completed);
		acknowledged->async_events = read_count(&user->cq.async_events_completed);
		return user->cq.handle == object->handle;
	}
	if (object->type == &srq_type) {
		if (user_check_writable(queue->user_handle, sizeof(user->srq)))
			return false;
		acknowledged->async_events = read_count(&user->srq.events_completed);
		return user->srq.handle == object->handle;
	}
	if (user_check_writable(queue->user_handle, sizeof(user->qp)))
		return false;
	acknowledged->async_events = read_count(&user->qp.events_completed);
	return user->qp.handle == object->handle;
}

static void report_unacknowledged(const struct queue *queue, struct events_reported reported,
				  struct finding *finding, const char *occasion)
{
	const struct object *object = &queue->object;
	struct events_reported acknowledged;
	int32_t completions;
	int32_t async_events;

	if (!(reported.completions | reported.async_events) ||
	    !read_acknowledged(queue, &acknowledged))
		return;
	completions = (int32_t)(reported.completions - acknowledged.completions);
	async_events = (int32_t)(reported.async_events - acknowledged.async_events);
	if (completions <= 0 && async_events <= 0)
		return;
	finding->rule = RULE_UNACKNOWLEDGED_EVENTS;
	finding_add(
		finding,
		"%s %s %u has %d completion events and %d asynchronous events unacknowledged %s",
		object->context->config->name, object->type->name,
		object->type == &qp_type ? object->qp->qpn : object->handle, MAX_OF(completions, 0),
		MAX_OF(async_events, 0), occasion);
	finding_report(finding);
}

void audit_destroyed_queue(const struct queue *queue, struct events_reported reported)
{
	struct finding finding;

	if (!check_is_on)
		return;
	/* With threads this is only a note: another may be about to acknowledge the events. */
	finding = (struct finding){ .is_only_a_note = engine_program_has_threads(),
				    .site = stack_here() };
	report_unacknowledged(queue, reported, &finding, "as it is destroyed, so this call blocks");
}

static unsigned count_objects(const struct context *context, const struct object_type *type)
{
	unsigned count = 0;

	list_for_each(node, &context->objects)
		count += container_of(node, struct object, link)->type == type;
	return count;
}

static void audit_left_events(const struct context *context, const char *occasion)
{
	list_for_each(node, &context->objects) {
		struct object *object = container_of(node, struct object, link);
		struct finding finding = { .is_only_a_note = true };

		if (object->type == &cq_type || object->type == &srq_type ||
		    object->type == &qp_type)
			report_unacknowledged(container_of(object, struct queue, object),
					      queue_count_reported(object), &finding, occasion);
	}
}

/* Of the leaks with the same `variant`, only the first is reported. */
static void report_leak(const struct context *context, const char *occasion, const void *variant)
{
	static const struct object_type *const types[] = { &qp_type, &srq_type, &cq_type, &ah_type,
							   &mw_type, &mr_type,  &pd_type };
	struct finding finding = { .rule = RULE_LEAK, .variant = variant };
	const char *separator = ":";

	if (!check_is_on || list_is_empty(&context->objects))
		return;
	finding_add(&finding, "%s has objects left %s", context->config->name, occasion);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		unsigned count = count_objects(context, types[i]);

		if (!count)
			continue;
		finding_add(&finding, "%s %u %s%s", separator, count, types[i]->name,
			    count > 1 ? "s" : "");
		separator = ",";
	}
	finding_report(&finding);
	audit_left_events(context, occasion);
}

void audit_leftovers(const struct context *context, const char *occasion)
{
	report_leak(context, occasion, context->config);
}

void audit_exit(void)
{
	for (uint32_t handle = 0; handle < object_handles.size; handle++) {
		const struct object *object = id_table_find(&object_handles, handle);

		if (object && object->context->objects.next == &object->link)
			report_leak(object->context, "at exit", object->context);
	}
}
