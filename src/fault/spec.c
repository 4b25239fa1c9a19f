#include "fault/spec.h"

#include <ctype.h>
#include <errno.h>
#include <infiniband/verbs.h>

#include "text/values.h"
#include "util/bits.h"
#include "util/clock.h"

#define PACKETS_UNIT "pkts"
#define COUNTED_KINDS (FAULT_PACKET_KINDS | FAULT_BITS(FAULT_FAIL, FAULT_SLOW))
#define ALL_KINDS FAULT_BITS(FAULT_LOSS, FAULT_CLEAR)

enum {
	QPN_MAX = 0xffffff
};

const char *const fault_verbs[] = {
	[FAULT_POST_SEND] = "post_send",
	[FAULT_POST_RECV] = "post_recv",
	[FAULT_POLL_CQ] = "poll_cq",
	"open_device",
	"query_device",
	"query_port",
	"alloc_pd",
	"dealloc_pd",
	"reg_mr",
	"rereg_mr",
	"dereg_mr",
	"alloc_mw",
	"dealloc_mw",
	"alloc_dm",
	"free_dm",
	"create_ah",
	"destroy_ah",
	"create_comp_channel",
	"create_cq",
	"resize_cq",
	"destroy_cq",
	"query_comp_cntr_caps",
	"create_comp_cntr",
	"set_comp_cntr",
	"inc_comp_cntr",
	"qp_attach_comp_cntr",
	"destroy_comp_cntr",
	"create_srq",
	"modify_srq",
	"query_srq",
	"destroy_srq",
	"create_qp",
	"modify_qp",
	"query_qp",
	"destroy_qp",
	"attach_mcast",
	"detach_mcast",
	"rdma_create_id",
	"rdma_migrate_id",
	"rdma_set_option",
	"rdma_bind_addr",
	"rdma_listen",
	"rdma_resolve_addr",
	"rdma_resolve_route",
	"rdma_connect",
	"rdma_accept",
	"rdma_reject",
	"rdma_disconnect",
	"rdma_join_multicast",
	NULL,
};

#define ERROR_ROW(name)                                                                            \
	{                                                                                          \
#name, name                                                                        \
	}

static const struct {
	const char *name;
	int number;
} errors[] = {
	ERROR_ROW(ENOMEM),      ERROR_ROW(EINVAL),     ERROR_ROW(EAGAIN),
	ERROR_ROW(EBUSY),       ERROR_ROW(EFAULT),     ERROR_ROW(EIO),
	ERROR_ROW(EPERM),       ERROR_ROW(EACCES),     ERROR_ROW(ENODEV),
	ERROR_ROW(ENOENT),      ERROR_ROW(ENOSPC),     ERROR_ROW(EMFILE),
	ERROR_ROW(EINTR),       ERROR_ROW(EOPNOTSUPP), ERROR_ROW(ETIMEDOUT),
	ERROR_ROW(ENETUNREACH), ERROR_ROW(EADDRINUSE), ERROR_ROW(EADDRNOTAVAIL),
};

/* One `name=value` of a spec, while it is being parsed. */
struct piece {
	const char *name;
	struct word value;
	struct fault_spec *spec;
	struct fault_item *item; /* NULL for a modifier */
	struct user_error *user_error;
};

static int read_share(const struct piece *piece)
{
	return parse_percentage(piece->value, piece->name, &piece->item->probability,
				piece->user_error);
}

static int read_delay(const struct piece *piece)
{
	return parse_duration(piece->value, piece->name, &piece->item->amount, piece->user_error);
}

static int read_name(const struct piece *piece)
{
	if (piece->item->kind == FAULT_DROP && piece->value.start[piece->value.length - 1] == '%')
		return refuse_input(piece->user_error,
				    "drop takes an opcode, not a share (did you mean 'loss=%.*s'?)",
				    WORD_ARGS(piece->value));
	piece->item->name = word_without_prefix(piece->value, "IBV_WC_");
	return 0;
}

static int read_verb(const struct piece *piece)
{
	piece->item->verb = word_choose(word_without_prefix(piece->value, "ibv_"),
					NAMES_OF(fault_verbs), "verb", piece->user_error);
	return MIN_OF(piece->item->verb, 0);
}

static int read_size(const struct piece *piece)
{
	return parse_size(piece->value, piece->name, &piece->item->amount, piece->user_error);
}

static int read_limit(const struct piece *piece)
{
	return parse_number(piece->value, piece->name, &piece->item->amount, piece->user_error);
}

static int read_port_state(const struct piece *piece)
{
	static const char *const states[] = { "up", "down", NULL };
	int is_down = word_choose(piece->value, NAMES_OF(states), "port state", piece->user_error);

	piece->item->amount = is_down > 0;
	return MIN_OF(is_down, 0);
}

static int read_host(const struct piece *piece)
{
	return parse_named_host(piece->value, piece->name, &piece->item->host, piece->user_error);
}

static int read_device(const struct piece *piece)
{
	piece->spec->device = piece->value;
	return 0;
}

static int read_own_host(const struct piece *piece)
{
	piece->spec->has_host = true;
	return parse_named_host(piece->value, piece->name, &piece->spec->host, piece->user_error);
}

static int read_peer(const struct piece *piece)
{
	piece->spec->has_peer = true;
	return parse_named_host(piece->value, piece->name, &piece->spec->peer, piece->user_error);
}

static int read_qp(const struct piece *piece)
{
	static const struct {
		const char *name;
		uint8_t type;
	} types[] = { { "RC", IBV_QPT_RC },
		      { "UC", IBV_QPT_UC },
		      { "UD", IBV_QPT_UD },
		      { "SRD", IBV_QPT_DRIVER } };
	struct fault_qp *qp = &piece->spec->qp;
	int row = word_choose_in_any_case(piece->value, NAMES_IN(types, ARRAY_SIZE(types)), "",
					  piece->user_error);
	uint64_t number;

	if (row >= 0)
		*qp = (struct fault_qp){ .type = types[row].type };
	else if (!parse_number(piece->value, "", &number, piece->user_error) && number <= QPN_MAX)
		*qp = (struct fault_qp){ .has_number = true, .number = (uint32_t)number };
	else
		return refuse_input(piece->user_error,
				    "qp '%.*s' is neither a QP's number, from 0 to %#x as `verbsim "
				    "stats` shows it, nor a type: RC, UC, UD or SRD",
				    WORD_ARGS(piece->value), QPN_MAX);
	return 0;
}

static int read_opcode(const struct piece *piece)
{
	piece->spec->opcode = piece->value;
	return 0;
}

static int read_positive(const struct piece *piece, struct word digits, uint64_t *value)
{
	if (parse_number(digits, piece->name, value, piece->user_error) || !*value)
		return refuse_input(piece->user_error, "%s '%.*s' is not a whole number from 1 up",
				    piece->name, WORD_ARGS(digits));
	return 0;
}

static int read_nth(const struct piece *piece)
{
	return read_positive(piece, piece->value, &piece->spec->nth);
}

static int read_count(const struct piece *piece)
{
	piece->spec->count = UINT64_MAX;
	if (word_is(piece->value, "all") ||
	    !read_positive(piece, piece->value, &piece->spec->count))
		return 0;
	user_error_append(piece->user_error, ", or 'all'");
	return -EINVAL;
}

static int read_errno(const struct piece *piece)
{
	int row = word_choose_in_any_case(piece->value, NAMES_IN(errors, ARRAY_SIZE(errors)),
					  "errno", piece->user_error);

	if (row < 0)
		return row;
	piece->spec->error_number = errors[row].number;
	return 0;
}

static int read_after(const struct piece *piece)
{
	struct word number = { piece->value.start,
			       piece->value.length - (int)strlen(PACKETS_UNIT) };

	if (number.length > 0 &&
	    memcmp(number.start + number.length, PACKETS_UNIT, strlen(PACKETS_UNIT)) == 0)
		return read_positive(piece, number, &piece->spec->after_packets);
	if (!parse_duration(piece->value, piece->name, &piece->spec->after_ns, piece->user_error))
		return 0;
	user_error_append(piece->user_error, "; or count packets, as in after=100" PACKETS_UNIT);
	return -EINVAL;
}

static int read_duration(const struct piece *piece)
{
	return parse_duration(piece->value, piece->name, &piece->spec->duration_ns,
			      piece->user_error);
}

/* The faults, by kind, and then the modifiers. */
static const struct term {
	const char *name;
	int (*read)(const struct piece *piece); /* NULL if it takes no value */
	const char *example;
	const char *help;
	uint32_t modified_kinds;
} terms[] = {
	[FAULT_LOSS] = { "loss", read_share, "1%", "lose this share of the packets sent", 0 },
	[FAULT_DUP] = { "dup", read_share, "1%", "send this share twice", 0 },
	[FAULT_REORDER] = { "reorder", read_share, "30%", "let later ones overtake this share", 0 },
	[FAULT_DELAY] = { "delay", read_delay, "50us", "hold each one this long", 0 },
	[FAULT_CORRUPT] = { "corrupt", read_share, "1%", "give this share a bad CRC", 0 },
	[FAULT_DROP] = { "drop", read_name, "ACK", "lose one packet of this opcode, or of `any`",
			 0 },
	[FAULT_LATE_ACK] = { "late_ack", read_delay, "200us", "hold ACKs, and so send completions",
			     0 },
	[FAULT_SKEW] = { "skew", read_delay, "200us",
			 "hold each QP's packets by its own time, up to this", 0 },
	[FAULT_FAIL] = { "fail", read_verb, "reg_mr", "fail one call of this verb", 0 },
	[FAULT_STATUS] = { "status", read_name, "REM_ACCESS_ERR", "end one request like this", 0 },
	[FAULT_LATE_READ] = { "late_read", read_delay, "1ms",
			      "start on a posted request only after this", 0 },
	[FAULT_LATE_ARM] = { "late_arm", read_delay, "1ms", "pause before a CQ is armed", 0 },
	[FAULT_SLOW] = { "slow", read_delay, "1ms",
			 "pause up to this after polls and before receives", 0 },
	[FAULT_MEMLOCK] = { "memlock", read_size, "64K", "limit locked memory, as ulimit -l", 0 },
	[FAULT_MAX_PD] = { "max_pd", read_limit, "4", NULL, 0 },
	[FAULT_MAX_MR] = { "max_mr", read_limit, "4", NULL, 0 },
	[FAULT_MAX_AH] = { "max_ah", read_limit, "4", NULL, 0 },
	[FAULT_MAX_CQ] = { "max_cq", read_limit, "4", NULL, 0 },
	[FAULT_MAX_SRQ] = { "max_srq", read_limit, "4", NULL, 0 },
	[FAULT_MAX_QP] = { "max_qp", read_limit, "4", "limit QPs; likewise pd, mr, ah, cq and srq",
			   0 },
	[FAULT_PORT] = { "port", read_port_state, "down", "take the port down, or up again", 0 },
	[FAULT_PARTITION] = { "partition", read_host, "127.0.0.2", "cut off this host", 0 },
	[FAULT_FATAL] = { "fatal", NULL, "", "break the adapter", 0 },
	[FAULT_ADD_ADDR] = { "add_addr", read_host, "10.0.0.9", "give a RoCE port this address too",
			     0 },
	[FAULT_DEL_ADDR] = { "del_addr", read_host, "127.0.0.1", "take this address from it", 0 },
	[FAULT_CLEAR] = { "clear", NULL, "", "end the faults that began earlier", 0 },
	{ "device", read_device, "efa_0", "only on this adapter, or on those of a model",
	  ALL_KINDS },
	{ "host", read_own_host, "host1", "only on this host, given by name or address",
	  ALL_KINDS },
	{ "peer", read_peer, "127.0.0.2", "only packets for this host", FAULT_PACKET_KINDS },
	{ "qp", read_qp, "0x10000", "only this QP, or those of a type such as RC",
	  FAULT_PACKET_KINDS | FAULT_BITS(FAULT_FAIL, FAULT_LATE_READ) },
	{ "recoverable", NULL, "", "never enough to use up a reliable QP's retries",
	  FAULT_PACKET_KINDS & ~FAULT_BIT(FAULT_REORDER) },
	{ "opcode", read_opcode, "ACK", "only packets of this opcode",
	  FAULT_BITS(FAULT_LOSS, FAULT_CORRUPT) },
	{ "nth", read_nth, "3", "only this packet, call or request", COUNTED_KINDS },
	{ "count", read_count, "2", "this many in a row, or `all`", COUNTED_KINDS },
	{ "errno", read_errno, "ENOMEM", "what the call fails with", FAULT_BIT(FAULT_FAIL) },
	{ "after", read_after, "2s", "begin after a time, or after so many packets: 100pkts",
	  ALL_KINDS },
	{ "for", read_duration, "500ms", "end after this time", ALL_KINDS },
};

#define TERM_BIT(row) (UINT64_C(1) << (row))

static_assert(ARRAY_SIZE(terms) <= 64, "a word has a bit for each");

static const struct word_hint term_hints[] = {
	{ "jitter", "delay=1ms holds every packet, and reorder=30% holds some for a random time" },
	{ "latency lag", "delay=1ms holds every packet" },
	{ "lose lost packet_loss packetloss", "loss=1% loses packets" },
	{ "duplicate duplication", "dup=1% sends packets twice" },
	{ "link down up flap", "port=down takes the port down, and port=up brings it back" },
	{ "rate bandwidth bw", "no fault limits the rate; delay=1ms holds every packet" },
	{ "addr ip on", "host=127.0.0.2 or host=host1 chooses the host" },
	{ "seed", "the seed is an option of its own: --seed N" },
	{ "none reset heal", "clear ends the faults that began earlier" },
	{ 0 },
};

static int choose_term(struct word name, struct user_error *user_error)
{
	int err = word_refuse_with_hint(name, term_hints, "fault", user_error);

	return err ? err
		   : word_choose(name, NAMES_IN(terms, ARRAY_SIZE(terms)), "fault", user_error);
}

/* `given` has a bit for each row of terms[] that the spec has used so far. */
static int parse_piece(struct word text, struct fault_spec *spec, uint64_t *given,
		       struct user_error *user_error)
{
	int row = choose_term(word_trim(word_take(&text, '=')), user_error);
	struct piece piece = { .value = word_trim(text), .spec = spec, .user_error = user_error };
	const struct term *term;

	if (row < 0)
		return row;
	term = &terms[row];
	piece.name = term->name;
	if (*given & TERM_BIT(row))
		return refuse_input(user_error,
				    "'%s' comes twice in '%.*s'; give each its own --fault",
				    term->name, WORD_ARGS(spec->text));
	*given |= TERM_BIT(row);
	if (row < FAULT_KIND_COUNT) {
		piece.item = &spec->items[spec->item_count++];
		*piece.item = (struct fault_item){ .kind = row, .probability = 1 };
	}
	/* That is the only modifier without a value. */
	spec->is_recoverable |= !term->read && !piece.item;
	if (!term->read)
		return text.start ? refuse_input(user_error, "'%s' takes no value", term->name) : 0;
	if (!piece.value.length)
		return refuse_input(user_error, "'%s' needs a value, as in %s=%s", term->name,
				    term->name, term->example);
	return term->read(&piece);
}

static int refuse_modifier(const struct term *modifier, uint32_t misfits,
			   struct user_error *user_error)
{
	const char *separator = "";

	refuse_input(user_error, "'%s' does not go with '%s', only with: ", modifier->name,
		     terms[__builtin_ctz(misfits)].name);
	for (unsigned kind = 0; kind < FAULT_KIND_COUNT; kind++) {
		if (modifier->modified_kinds & FAULT_BIT(kind)) {
			user_error_append(user_error, "%s%s", separator, terms[kind].name);
			separator = ", ";
		}
	}
	return -EINVAL;
}

/* No term starts with a digit, so a comma between two digits was meant as a decimal point. */
static int check_commas(struct word text, struct user_error *user_error)
{
	for (int i = 1; i + 1 < text.length; i++)
		if (text.start[i] == ',' && isdigit((unsigned char)text.start[i - 1]) &&
		    isdigit((unsigned char)text.start[i + 1]))
			return refuse_input(
				user_error,
				"'%.*s' has a comma inside a number, but commas separate "
				"faults (did you mean '%.*s.%.*s'?)",
				WORD_ARGS(text), i, text.start, text.length - i - 1,
				text.start + i + 1);
	return 0;
}

int fault_spec_parse(struct word text, struct fault_spec *spec, struct user_error *user_error)
{
	uint64_t given = 0;

	*spec = (struct fault_spec){ .text = text,
				     .error_number = ENOMEM,
				     .duration_ns = NEVER_NS };
	if (memchr(text.start, '\n', text.length))
		return refuse_input(user_error, "a fault must be on one line");
	if (check_commas(text, user_error))
		return -EINVAL;
	while (text.start) {
		int err = parse_piece(word_take(&text, ','), spec, &given, user_error);

		if (err)
			return err;
	}
	if (!spec->item_count)
		return refuse_input(
			user_error,
			"'%.*s' has only modifiers; join them to their fault with commas, "
			"as in drop=ACK,nth=3",
			WORD_ARGS(spec->text));
	for (unsigned row = FAULT_KIND_COUNT; row < ARRAY_SIZE(terms); row++) {
		uint32_t misfits = (uint32_t)given & ALL_KINDS & ~terms[row].modified_kinds;

		if ((given & TERM_BIT(row)) && misfits)
			return refuse_modifier(&terms[row], misfits, user_error);
	}
	for (unsigned i = 0; (spec->qp.has_number || spec->qp.type) && i < spec->item_count; i++)
		if (spec->items[i].kind == FAULT_FAIL && spec->items[i].verb >= FAULT_POLL_CQ)
			return refuse_input(
				user_error,
				"'qp' does not go with fail=%s, only with post_send and "
				"post_recv; nth= picks one call",
				fault_verbs[spec->items[i].verb]);
	return 0;
}

bool fault_spec_is_random(const struct fault_spec *spec)
{
	for (const struct fault_item *item = spec->items; item < spec->items + spec->item_count;
	     item++)
		/* For these kinds, the length of the delay is random too. */
		if (item->probability > 0 &&
		    (item->probability < 1 || item->kind == FAULT_REORDER ||
		     (item->amount && (item->kind == FAULT_SKEW || item->kind == FAULT_SLOW))))
			return true;
	return false;
}

bool fault_spec_needs_wrappers(const struct fault_spec *spec)
{
	for (const struct fault_item *item = spec->items; item < spec->items + spec->item_count;
	     item++)
		if (item->kind == FAULT_LATE_ARM || item->kind == FAULT_SLOW ||
		    (item->kind == FAULT_FAIL && item->verb < FAULT_CALL_COUNT))
			return true;
	return false;
}

void fault_spec_write_help(FILE *out)
{
	fputs("Faults:\n", out);
	for (const struct term *term = terms; term < terms + ARRAY_SIZE(terms); term++) {
		char example[VALUE_TEXT_SIZE];

		if (term == &terms[FAULT_KIND_COUNT])
			fputs("Modifiers, which follow them after commas:\n", out);
		snprintf(example, sizeof(example), "%s%s%s", term->name, term->read ? "=" : "",
			 term->example);
		if (term->help)
			fprintf(out, "  %-23s%s\n", example, term->help);
	}
}
