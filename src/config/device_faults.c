#include "config/device_faults.h"

#include <errno.h>
#include <stdlib.h>

#include "config/hosts.h"
#include "fault/journal.h"
#include "fault/requests.h"
#include "text/values.h"
#include "util/clock.h"
#include "util/log.h"

static_assert((int)RUN_DEVICE_LIMIT <= (int)NIC_POSITION_LIMIT, "a word has a bit for each");

static bool is_named(const struct nic_config *device, struct word name)
{
	return !name.length || word_is(name, device->name) || word_is(name, device->model->name);
}

static struct fault_peers peers_at(const struct nic_config *device, const struct in6_addr *ip)
{
	const struct nic_model *model = device->model;
	struct nic_config peer = *device;
	struct nic_identity first;
	struct nic_identity other;
	struct fault_peers peers;

	/*
	 * A host may have several adapters, so mask out the address bits that depend on the index.
	 */
	peer.host = model->host_at ? model->host_at(device, ip) : *ip;
	peer.index = 0;
	model->identify(&peer, &first);
	peer.index = RUN_DEVICE_LIMIT - 1;
	model->identify(&peer, &other);
	for (size_t i = 0; i < sizeof(peers.mask); i++) {
		peers.mask[i] = (uint8_t) ~(first.address.bytes[i] ^ other.address.bytes[i]);
		peers.bits[i] = first.address.bytes[i] & peers.mask[i];
	}
	return peers;
}

static int bind_peer(const struct named_host *host, const struct nic_config *device,
		     struct fault_rule *rule, struct user_error *user_error)
{
	int err = hosts_resolve(device, host, &rule->address, user_error);

	if (!err)
		rule->peers = peers_at(device, &rule->address);
	return err;
}

/* The rule stays in its set, so that the same rule has the same index on every host. */
static void never_start(struct fault_rule *rule)
{
	rule->start_ns = NEVER_NS;
	rule->after_packets = 0;
}

static int bind_own_host(const struct named_host *host, const struct nic_config *device,
			 struct fault_rule *rule, struct user_error *user_error)
{
	struct in6_addr address;
	int err = hosts_resolve(device, host, &address, user_error);

	if (!err && !IN6_ARE_ADDR_EQUAL(&address, &device->host))
		never_start(rule);
	return err;
}

static int bind_opcode(struct word name, const struct nic_model *model, struct fault_rule *rule,
		       struct user_error *user_error)
{
	/* On the heap, since a program may open its adapter on a small stack. */
	struct {
		const char *names[LABEL_OPCODE_LIMIT + 2];
		int opcodes[LABEL_OPCODE_LIMIT + 1];
	} *known = calloc(1, sizeof(*known));
	char what[VALUE_TEXT_SIZE];
	size_t count = 1;
	int choice;

	if (!known)
		return refuse_input(user_error, "out of memory");
	known->names[0] = "any";
	known->opcodes[0] = FAULT_ANY_SUBJECT;
	for (int opcode = 0; opcode < LABEL_OPCODE_LIMIT; opcode++) {
		known->names[count] = model->faults->labeler->opcode_name(opcode);
		if (known->names[count])
			known->opcodes[count++] = opcode;
	}
	snprintf(what, sizeof(what), "%s opcode", model->name);
	choice = word_choose_in_any_case(name, NAMES_OF(known->names), what, user_error);
	if (choice >= 0)
		rule->subject = known->opcodes[choice];
	free(known);
	return MIN_OF(choice, 0);
}

static int bind_status(struct word name, const struct nic_model *model, struct fault_rule *rule,
		       struct user_error *user_error)
{
	const struct fault_traits *traits = model->faults;
	char what[VALUE_TEXT_SIZE];

	snprintf(what, sizeof(what), "%s status", model->name);
	rule->subject = word_choose_in_any_case(
		name, NAMES_IN(traits->statuses, traits->status_count), what, user_error);
	return MIN_OF(rule->subject, 0);
}

static uint64_t count_of(const struct fault_spec *spec, enum fault_kind kind)
{
	if (spec->count)
		return spec->count;
	return spec->nth || kind == FAULT_DROP || kind == FAULT_FAIL || kind == FAULT_STATUS
		       ? 1
		       : UINT64_MAX;
}

static int bind_item(const struct fault_spec *spec, const struct fault_item *item,
		     const struct nic_config *device, struct fault_rule *rule,
		     struct user_error *user_error)
{
	if ((spec->has_peer && bind_peer(&spec->peer, device, rule, user_error)) ||
	    (spec->has_host && bind_own_host(&spec->host, device, rule, user_error)))
		return -EINVAL;
	switch (item->kind) {
	case FAULT_DROP:
		return bind_opcode(item->name, device->model, rule, user_error);
	case FAULT_STATUS:
		return bind_status(item->name, device->model, rule, user_error);
	case FAULT_FAIL:
		if (!device->model->host_at &&
		    strncmp(fault_verbs[item->verb], "rdma_", strlen("rdma_")) == 0)
			return refuse_input(user_error,
					    "%s has no rdma_cm, so %s cannot be failed there",
					    device->name, fault_verbs[item->verb]);
		rule->subject = item->verb;
		rule->amount = (uint64_t)spec->error_number;
		return 0;
	case FAULT_PARTITION:
		if (bind_peer(&item->host, device, rule, user_error))
			return -EINVAL;
		/* The other hosts cut this one off, and its own processes still reach each other.
		 */
		if (device->fabric->host_count && IN6_ARE_ADDR_EQUAL(&rule->address, &device->host))
			never_start(rule);
		return 0;
	case FAULT_ADD_ADDR:
	case FAULT_DEL_ADDR:
		if (hosts_resolve(device, &item->host, &rule->address, user_error))
			return -EINVAL;
		return device->model->update_gids
			       ? 0
			       : refuse_input(user_error,
					      "the GIDs of %s are not IP addresses, so none can be "
					      "added or deleted",
					      device->name);
	default:
		return spec->opcode.length
			       ? bind_opcode(spec->opcode, device->model, rule, user_error)
			       : 0;
	}
}

int fault_spec_bind(const struct fault_spec *spec, const struct nic_config *device,
		    uint64_t given_ns, struct fault_rule rules[FAULT_KIND_COUNT],
		    struct user_error *user_error)
{
	int err = 0;

	if (!device->model->faults)
		return refuse_input(user_error, "%s takes no faults", device->name);
	for (unsigned i = 0; !err && i < spec->item_count; i++) {
		const struct fault_item *item = &spec->items[i];

		rules[i] = (struct fault_rule){
			.kind = item->kind,
			.subject = FAULT_ANY_SUBJECT,
			.qp = spec->qp,
			.is_recoverable = spec->is_recoverable,
			.probability = item->probability,
			.amount = item->amount,
			.skipped = spec->nth ? spec->nth - 1 : 0,
			.count = count_of(spec, item->kind),
			.start_ns = spec->after_packets ? NEVER_NS : given_ns + spec->after_ns,
			.after_packets = spec->after_packets,
			.duration_ns = spec->duration_ns,
		};
		err = bind_item(spec, item, device, &rules[i], user_error);
	}
	return err;
}

static void report_no_device(const struct fault_spec *spec, const struct run_config *run,
			     struct user_error *user_error)
{
	char host[VALUE_TEXT_SIZE];

	refuse_input(user_error, "the fault '%.*s' is for none of the run's devices, which are: ",
		     WORD_ARGS(spec->text));
	for (unsigned i = 0; i < run->device_count; i++)
		user_error_append(user_error, "%s%s at %s", i ? ", " : "", run->devices[i].name,
				  format_host(&run->devices[i].host, host));
	if (run->fabric.host_count > 1)
		user_error_append(user_error, "; and the same on host1 to host%u",
				  run->fabric.host_count - 1);
}

/* Whether the device, on any of the run's hosts, has that address. */
static bool may_be_at(const struct nic_config *device, unsigned host_count,
		      const struct in6_addr *address)
{
	for (unsigned number = 0; number < host_count; number++) {
		const struct nic_config moved = device_on_host(device, number);

		if (IN6_ARE_ADDR_EQUAL(&moved.host, address))
			return true;
	}
	return false;
}

uint32_t fault_spec_find_devices(const struct fault_spec *spec, const struct run_config *run,
				 struct user_error *user_error)
{
	bool has_address = spec->has_host && spec->host.number < 0;
	struct fault_rule rules[FAULT_KIND_COUNT];
	uint32_t devices = 0;

	if (fault_spec_needs_wrappers(spec) && !run->has_call_faults) {
		refuse_input(user_error,
			     "'%.*s' acts on posts, polls or arms, which this run does not watch; "
			     "start it with --check, or with --fault slow=0",
			     WORD_ARGS(spec->text));
		return 0;
	}
	report_no_device(spec, run, user_error);
	for (unsigned i = 0; i < run->device_count; i++) {
		const struct nic_config *device = &run->devices[i];

		if (is_named(device, spec->device) &&
		    (!has_address || may_be_at(device, hosts_in(run), &spec->host.address)) &&
		    !fault_spec_bind(spec, device, 0, rules, user_error))
			devices |= UINT32_C(1) << i;
	}
	return devices;
}

int device_faults_add_start(const struct nic_config *device, const struct fault_set *set,
			    unsigned index)
{
	char text[VALUE_TEXT_SIZE];

	snprintf(text, sizeof(text), "@%u", index);
	return fault_journal_add(device->fabric, set->rules[index].start_ns,
				 UINT32_C(1) << device->position, word_from(text));
}

static int take_start(struct word text, uint64_t time_ns, struct fault_set *set,
		      struct user_error *user_error)
{
	uint64_t index;
	int err = parse_number(text, "rule", &index, user_error);

	/*
	 * Several processes may each have reached the rule's packet count. The earliest time wins.
	 */
	if (!err && index < set->rule_count && set->rules[index].after_packets)
		set->rules[index].start_ns = MIN_OF(set->rules[index].start_ns, time_ns);
	return err;
}

static int take_spec(struct word text, uint64_t time_ns, const struct nic_config *device,
		     struct fault_set *set, struct user_error *user_error)
{
	/* On the heap, since a program may open its adapter on a small stack. */
	struct {
		struct fault_spec spec;
		struct fault_rule rules[FAULT_KIND_COUNT];
	} *fault = malloc(sizeof(*fault));
	int err;

	if (!fault)
		return refuse_input(user_error, "out of memory");
	err = fault_spec_parse(text, &fault->spec, user_error);
	if (!err)
		err = fault_spec_bind(&fault->spec, device, time_ns, fault->rules, user_error);
	if (!set->tallies)
		set->tallies = fault_tallies_map(device->fabric);
	for (unsigned i = 0; !err && i < fault->spec.item_count; i++) {
		struct fault_rule *rule = &fault->rules[i];

		rule->spec_number = set->specs_read - 1;
		if (set->tallies && rule->spec_number < FAULT_TALLY_LIMIT)
			rule->tally = &set->tallies[rule->spec_number];
		if (fault_set_add(set, rule))
			err = refuse_input(user_error, "out of memory");
	}
	free(fault);
	return err;
}

static int take_line(struct word line, const struct nic_config *device, struct fault_set *set,
		     struct user_error *user_error)
{
	uint64_t time_ns;
	uint64_t devices;

	if (parse_number(word_take(&line, ' '), "time", &time_ns, user_error) || !line.length ||
	    parse_number(word_take(&line, ' '), "mask", &devices, user_error) || !line.length)
		return refuse_input(user_error, "its line in the run's journal is malformed");
	set->specs_read += line.start[0] != '@';
	if (!(devices >> device->position & 1))
		return 0;
	if (line.start[0] == '@')
		return take_start(word_without_prefix(line, "@"), time_ns, set, user_error);
	return take_spec(line, time_ns, device, set, user_error);
}

int device_faults_read(const struct nic_config *device, off_t *offset, struct fault_set *set)
{
	char *text;
	ssize_t length = fault_journal_read_lines(device->fabric, *offset, &text);
	struct word rest = { text, (int)MAX_OF(length, 0) };
	struct user_error user_error;

	if (!*offset && rest.length)
		word_take(&rest, '\n');
	*offset += MAX_OF(length, 0);
	while (rest.length)
		if (take_line(word_take(&rest, '\n'), device, set, &user_error))
			log_warn("%s ignores a fault: %s", device->name, user_error.text);
	free(text);
	return (int)MIN_OF(length, 0);
}

int device_faults_find_run(const struct fabric_config *place, struct run_config *run)
{
	struct user_error user_error;
	ssize_t length;
	char *text;
	int err;

	if (!fault_journal_is_live(place))
		return -ESRCH;
	length = fault_journal_read_lines(place, 0, &text);
	err = length < 0 ? (int)length : -EINVAL;
	if (length > 0) {
		*(char *)memchr(text, '\n', length) = '\0';
		err = run_config_decode(text, run, &user_error);
	}
	free(text);
	/* A container may have the fabric mounted somewhere else. */
	memcpy(run->fabric.directory, place->directory, sizeof(place->directory));
	return err;
}
