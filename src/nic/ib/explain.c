#include "nic/ib/explain.h"

#include "nic/ib/port/lid.h"
#include "text/values.h"
#include "transport/ud/ud.h"
#include "util/ip.h"
#include "util/user_error.h"

static bool is_datagram(const struct ib_packet *packet)
{
	return packet->row->headers & IB_DETH;
}

void ib_explain_drop(struct ib_addressee to, const struct ib_packet *packet,
		     struct unreliable_drop drop)
{
	struct check_arrival arrival = {
		.outcome = check_ib_arrival_outcome(drop.status),
		.peer_qpn = is_datagram(packet) ? packet->headers.src_qpn : to.dest_qpn,
		.length = is_datagram(packet) ? UD_GRH_SIZE + packet->payload_length : 0,
	};
	struct user_error detail;

	arrival.detail = detail.text;
	if (drop.cause == UNRELIABLE_GAP) {
		arrival.outcome = CHECK_INCOMPLETE;
		refuse_input(&detail, "PSN %#x came in place of %#x", packet->headers.psn,
			     to.expected_psn);
	} else if (drop.cause == UNRELIABLE_WRONG_QKEY) {
		arrival.outcome = CHECK_NO_SUCH_QP;
		refuse_input(&detail, "it has Q_Key %#x, and the QP has %#x", packet->headers.qkey,
			     to.qkey);
	} else {
		refuse_input(&detail, "it is dropped, and neither end gets an error");
	}
	check_arrival_failed(to.qp->check, &arrival);
}

static void append_address(struct user_error *text, const struct fabric_address *address)
{
	char host[VALUE_TEXT_SIZE];
	const struct in6_addr ip = ip_from_gid(address->bytes);

	if (address->network == FABRIC_NETWORK_ROCE)
		user_error_append(text, "%s", format_host(&ip, host));
	else
		user_error_append(text, "LID %u", ib_lid_of_address(address));
}

static void append_peer(struct user_error *text, struct ib_addressee to)
{
	user_error_append(text, "is connected to QP %u at ", to.dest_qpn);
	append_address(text, &to.route->address);
}

void ib_explain_unacceptable(struct ib_addressee to, const struct ib_route *from,
			     const struct ib_packet *packet)
{
	static const char variants[2];
	struct user_error detail;

	refuse_input(&detail, "it is %s from ", is_datagram(packet) ? "UD" : "UC");
	append_address(&detail, &from->address);
	user_error_append(&detail, ", and the QP ");
	if (to.qp->type != (is_datagram(packet) ? IBV_QPT_UD : IBV_QPT_UC))
		user_error_append(&detail, "is of another type");
	else if (to.state < IBV_QPS_RTR || to.state == IBV_QPS_ERR)
		user_error_append(&detail, "is %s",
				  to.state == IBV_QPS_ERR ? "in error" : "not yet in RTR");
	else if (!is_datagram(packet) && to.route != from)
		append_peer(&detail, to);
	else
		user_error_append(&detail, "has P_Key %#x, not %#x", to.pkey, packet->headers.pkey);
	check_arrival_failed(to.qp->check,
			     &(struct check_arrival){
				     .outcome = CHECK_NO_SUCH_QP,
				     .peer_qpn = is_datagram(packet) ? packet->headers.src_qpn
								     : CHECK_UNKNOWN_QPN,
				     .detail = detail.text,
				     .variant = &variants[is_datagram(packet)],
			     });
}
