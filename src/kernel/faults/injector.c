#include "kernel/faults/injector.h"

#include <string.h>
#include <unistd.h>

#include "config/device_faults.h"
#include "config/hosts.h"
#include "engine/work.h"
#include "fault/journal.h"
#include "kernel/adapter.h"
#include "kernel/faults/calls.h"
#include "kernel/fs/device_node.h"
#include "kernel/netlink/address_watch.h"
#include "kernel/ucma/faults.h"
#include "kernel/uverbs/queue.h"
#include "util/caller_state.h"
#include "util/log.h"
#include "util/private_fd.h"

/* What a QP needs for the modifier `recoverable` to act on it. */
enum {
	SPARE_RETRIES = 3,
	LONGEST_SHORT_TIMEOUT = 17, /* 0.54 s */
};

struct injector {
	struct fault_set faults;
	const struct nic_config *config; /* NULL until first used */
	off_t journal_offset;
	struct list contexts;

	/* The port state that was last reported to the contexts, and when. */
	enum ibv_port_state port_state;
	uint64_t announced_ns;

	struct reactor *reactor; /* while listening */
	struct reactor_source bell;
	struct timer next_change;
	struct address_watch addresses;
};

static struct injector injectors[RUN_DEVICE_LIMIT];

struct port_condition injector_port_condition(const struct nic_config *config,
					      const struct fault_set *faults)
{
	enum port_physical_state physical = fault_set_is_port_down(faults)
						    ? config->model->faults->state_without_link
						    : PORT_PHYSICAL_LINK_UP;

	return (struct port_condition){ physical == PORT_PHYSICAL_LINK_UP ? IBV_PORT_ACTIVE
									  : IBV_PORT_DOWN,
					physical };
}

struct port_condition injector_look_up_port(const struct nic_config *config)
{
	struct fault_set faults = { 0 };
	struct port_condition condition;
	off_t offset = 0;

	(void)device_faults_read(config, &offset, &faults);
	fault_set_evaluate(&faults, clock_now_ns());
	condition = injector_port_condition(config, &faults);
	fault_set_free(&faults);
	return condition;
}

/* `element` is a port's number, or 0 for the whole device. */
static void raise_event(struct context *context, enum ibv_event_type event, uint64_t element)
{
	list_for_each(node, &context->event_files) {
		struct event_file *file = container_of(node, struct event_file, context_link);

		if (file->kind == EVENTS_ASYNC)
			event_source_post_async(
				&(struct event_source){ .file = file, .user_handle = element },
				event);
	}
}

static void fail_qp(struct object *qp)
{
	const struct ib_uverbs_modify_qp to_error = { .attr_mask = IBV_QP_STATE,
						      .qp_state = IBV_QPS_ERR };
	struct nic_listener *listener = &container_of(qp, struct queue, object)->listener;

	if (qp->driver->modify_qp(qp->qp, &to_error, &(struct udata){ 0 }) == 0 &&
	    qp->context->config->model->faults->reports_fatal_on_each_qp)
		listener->on_async_event(listener, IBV_EVENT_QP_FATAL);
}

/* The context stays broken even if the adapter recovers. */
static void break_context(struct context *context)
{
	context->is_broken = true;
	list_remove(&context->in_injector);
	list_for_each(node, &context->objects) {
		struct object *object = container_of(node, struct object, link);

		if (object->type == &qp_type)
			fail_qp(object);
	}
	raise_event(context, IBV_EVENT_DEVICE_FATAL, 0);
}

static void on_address_change(const struct nic_config *config, const struct in6_addr *address)
{
	struct nic *nic = adapter_if_started(config);

	if (nic && config->model->driver->gids_changed)
		config->model->driver->gids_changed(nic);
	list_for_each(node, &injectors[config->position].contexts)
		raise_event(container_of(node, struct context, in_injector), IBV_EVENT_GID_CHANGE,
			    ONLY_PORT);
	cm_faults_change_address(config, address);
}

/* A fault that changes the port's state or addresses fires once in each process that sees it. */
static void count_port_changes(struct fault_set *faults)
{
	const uint32_t kinds = FAULT_BIT(FAULT_PORT) | FAULT_BITS(FAULT_FATAL, FAULT_DEL_ADDR);

	fault_set_for_each(rule, faults)
		if (rule->is_in_force && (FAULT_BIT(rule->kind) & kinds) && !rule->occasions++)
			fault_rule_count_fired(rule);
}

static void announce(struct injector *injector, uint64_t time_ns)
{
	struct fault_set *faults = &injector->faults;
	enum ibv_port_state state;
	bool is_broken;

	fault_set_evaluate(faults, time_ns);
	count_port_changes(faults);
	doorbells_may_be_late |= fault_set_has(faults, FAULT_LATE_READ);
	if (faults->port)
		port_review_faults(faults->port);
	state = injector_port_condition(injector->config, faults).state;
	is_broken = fault_set_has(faults, FAULT_FATAL);
	if (injector->config->model->update_gids)
		injector->config->model->update_gids(injector->config, faults, on_address_change);
	/* Every process sees the outage, so only the one in the adapter's first slot counts it. */
	if (state == IBV_PORT_DOWN && injector->port_state == IBV_PORT_ACTIVE && faults->port &&
	    !faults->port->slot)
		count_event(faults->port->counters, COUNTER_LINK_DOWNED);
	list_for_each(node, &injector->contexts) {
		struct context *context = container_of(node, struct context, in_injector);

		if (is_broken)
			break_context(context);
		else if (state != injector->port_state)
			raise_event(context,
				    state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE
							     : IBV_EVENT_PORT_ERR,
				    ONLY_PORT);
	}
	if (is_broken)
		cm_faults_remove_adapter(injector->config);
	injector->port_state = state;
	injector->announced_ns = time_ns;
}

/* Replays each change in order, so that even the shortest outage raises its events. */
static void advance(struct injector *injector)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t next_ns;

	while ((next_ns = fault_set_next_change_ns(&injector->faults, injector->announced_ns)) <
	       now_ns)
		announce(injector, next_ns);
	announce(injector, now_ns);
	if (injector->reactor)
		timer_set(&injector->reactor->timers, &injector->next_change,
			  fault_set_next_change_ns(&injector->faults, now_ns));
}

static void catch_up(struct injector *injector)
{
	int err =
		device_faults_read(injector->config, &injector->journal_offset, &injector->faults);

	if (err)
		log_debug("%s cannot read its faults: %s", injector->config->name, strerror(-err));
	advance(injector);
	if (injector->reactor)
		fault_journal_acknowledge(injector->bell.fd, injector->journal_offset);
}

static void on_bell(struct reactor_source *bell)
{
	catch_up(container_of(bell, struct injector, bell));
}

static void on_machine_change(struct address_watch *watch)
{
	advance(container_of(watch, struct injector, addresses));
}

static void on_next_change(struct timer *timer, uint64_t now_ns)
{
	(void)now_ns;
	advance(container_of(timer, struct injector, next_change));
}

/*
 * A rule has reached its packet count. Other processes learn of that through the journal. This one
 * is in the middle of handling a packet, so it acts from a timer.
 */
static void on_started(struct fault_set *faults, unsigned index)
{
	struct injector *injector = container_of(faults, struct injector, faults);
	struct caller_state caller = caller_state_save();

	(void)device_faults_add_start(injector->config, faults, index);
	if (injector->reactor)
		timer_set(&injector->reactor->timers, &injector->next_change, 0);
	caller_state_restore(caller);
}

static bool find_sender(const struct fault_set *faults, const struct fabric_address *peer,
			uint32_t peer_qpn, struct fault_sender *sender)
{
	const struct nic_config *config = container_of(faults, struct injector, faults)->config;

	for (uint32_t handle = 0; handle < object_handles.size; handle++) {
		const struct object *qp = object_of_handle(&qp_type, handle);
		const struct qp_settings *settings = qp ? &queue_of(qp)->settings : NULL;

		if (!qp || qp->context->config != config ||
		    !qp_settings_lead_to(settings, peer, peer_qpn))
			continue;
		*sender = (struct fault_sender){
			qp->qp->qpn, settings->retry_cnt >= SPARE_RETRIES && settings->timeout &&
					     settings->timeout <= LONGEST_SHORT_TIMEOUT
		};
		return true;
	}
	return false;
}

/* The addresses of --hosts depend on which other runs are live, but a seed's choices must not. */
static void set_origin(struct fault_set *faults, const struct nic_config *config)
{
	const struct nic_config first = device_on_host(config, 0);
	struct nic_identity identity;

	config->model->identify(&first, &identity);
	faults->origin = identity.address;
}

static struct injector *injector_of(const struct nic_config *config)
{
	struct injector *injector = &injectors[config->position];
	const struct fault_traits *traits = config->model->faults;

	if (injector->config)
		return injector;
	*injector = (struct injector){
		.faults = { .labeler = traits ? traits->labeler : NULL,
			    .find_sender = find_sender,
			    .on_started = on_started },
		.config = config,
		.bell = { .fd = -1, .on_ready = on_bell },
		.addresses = { .socket.fd = -1, .on_change = on_machine_change },
	};
	if (config->fabric->host_count)
		set_origin(&injector->faults, config);
	list_init(&injector->contexts);
	timer_init(&injector->next_change, on_next_change);
	return injector;
}

struct fault_set *injector_faults(const struct nic_config *config)
{
	struct injector *injector = injector_of(config);

	if (!injector->reactor)
		catch_up(injector);
	return &injector->faults;
}

static int start_listening(struct injector *injector)
{
	int bell = fault_journal_listen(injector->config->fabric);
	struct reactor *reactor;
	int err;

	if (bell < 0)
		return bell;
	err = engine_hold(&reactor);
	if (err) {
		close(bell);
		return err;
	}
	err = reactor_add_for_edges(reactor, &injector->bell, bell);
	if (err)
		engine_drop();
	else
		injector->reactor = reactor;
	return err;
}

void injector_start(const struct nic_config *config)
{
	struct injector *injector = injector_of(config);
	int err = config->model->faults ? start_listening(injector) : 0;

	if (err)
		log_debug("%s will miss later faults: %s", config->name, strerror(-err));
	if (injector->reactor && config->model->update_gids)
		address_watch_start(&injector->addresses, injector->reactor);
	catch_up(injector);
}

void injector_stop(const struct nic_config *config)
{
	struct injector *injector = injector_of(config);

	if (!injector->reactor)
		return;
	timer_cancel(&injector->reactor->timers, &injector->next_change);
	/*
	 * Acknowledge explicitly: closing would not release the FIFO's lock while a child that is
	 * about to exec holds a copy of the descriptor.
	 */
	fault_journal_acknowledge(injector->bell.fd, 0);
	reactor_remove(injector->reactor, &injector->bell);
	reactor_remove(injector->reactor, &injector->addresses.socket);
	injector->reactor = NULL;
	engine_drop();
}

void injector_add_context(struct context *context)
{
	list_append(&injector_of(context->config)->contexts, &context->in_injector);
}

void injectors_forget_all(void)
{
	for (struct injector *injector = injectors; injector < injectors + RUN_DEVICE_LIMIT;
	     injector++) {
		if (injector->reactor) {
			private_fd_close(injector->bell.fd);
			private_fd_close(injector->addresses.socket.fd);
		}
		fault_set_free(&injector->faults);
		*injector = (struct injector){ 0 };
	}
}
