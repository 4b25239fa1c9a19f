/* Tells the checker why a UC message or a datagram was dropped, which no completion shows. */
#include "nic/ib/device.h"
#include "nic/ib/port/lid.h"
#include "text/values.h"
#include "util/ip.h"
#include "util/user_error.h"

static bool is_datagram(const struct ib_packet *packet)
{
	return packet->row->headers & IB_DETH;
}

void ib_explain_drop(const struct ib_qp *qp, const struct ib_packet *packet,
		     struct unreliable_drop drop)
{
	struct check_arrival arrival = {
		.outcome = check_ib_arrival_outcome(drop.status),
		.peer_qpn = is_datagram(packet) ? packet->headers.src_qpn : qp->attr.dest_qp_num,
		.length = is_datagram(packet) ? UD_GRH_SIZE + packet->payload_length : 0,
	};
	struct user_error detail;

	arrival.detail = detail.text;
	if (drop.cause == UNRELIABLE_GAP) {
		arrival.outcome = CHECK_INCOMPLETE;
		refuse_input(&detail, "PSN %#x came in place of %#x", packet->headers.psn,
			     qp->uc.expected_psn);
	} else if (drop.cause == UNRELIABLE_WRONG_QKEY) {
		arrival.outcome = CHECK_NO_SUCH_QP;
		refuse_input(&detail, "it has Q_Key %#x, and the QP has %#x", packet->headers.qkey,
			     qp->ud.qkey);
	} else {
		refuse_input(&detail, "it is dropped, and neither end gets an error");
	}
	check_arrival_failed(qp->base.check, &arrival);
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

static void append_peer(struct user_error *text, const struct ib_qp *qp)
{
	user_error_append(text, "is connected to QP %u at ", qp->attr.dest_qp_num);
	append_address(text, &qp->route->address);
}

void ib_explain_unacceptable(const struct ib_qp *qp, const struct ib_route *from,
			     const struct ib_packet *packet)
{
	static const char variants[2];
	struct user_error detail;

	refuse_input(&detail, "it is %s from ", is_datagram(packet) ? "UD" : "UC");
	append_address(&detail, &from->address);
	user_error_append(&detail, ", and the QP ");
	if (qp->base.type != (is_datagram(packet) ? IBV_QPT_UD : IBV_QPT_UC))
		user_error_append(&detail, "is of another type");
	else if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
		user_error_append(&detail, "is %s",
				  qp->state == IBV_QPS_ERR ? "in error" : "not yet in RTR");
	else if (!is_datagram(packet) && qp->route != from)
		append_peer(&detail, qp);
	else
		user_error_append(&detail, "has P_Key %#x, not %#x", ib_pkey_of(qp),
				  packet->headers.pkey);
	check_arrival_failed(qp->base.check,
			     &(struct check_arrival){
				     .outcome = CHECK_NO_SUCH_QP,
				     .peer_qpn = is_datagram(packet) ? packet->headers.src_qpn
								     : CHECK_UNKNOWN_QPN,
				     .detail = detail.text,
				     .variant = &variants[is_datagram(packet)],
			     });
}
