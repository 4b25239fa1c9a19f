#include "check/ends.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/verb_names.h"

#define FILE_FORMAT "runs/%s/qp.%s.%x"

enum {
	HOST_NAME_SIZE = 16,
	RETIRED_LIMIT = 256,
};

struct end {
	struct qp_settings settings;
	bool is_destroyed;
	char host[HOST_NAME_SIZE];
};

static const struct fabric_config *fabric;
static const char *host_name;

/* The destroyed QPs whose files remain. */
static struct retired {
	struct fabric_address address;
	uint32_t qpn;
} retired[RETIRED_LIMIT];
static uint64_t retired_count;

void ends_start(const struct fabric_config *run_fabric, const char *host)
{
	fabric = run_fabric;
	host_name = host;
}

static bool has_file(const struct check_qp *qp)
{
	return fabric && (qp->settings.type == IBV_QPT_RC || qp->settings.type == IBV_QPT_UC);
}

static bool transfer(const struct fabric_address *address, uint32_t qpn, int flags, struct end *end)
{
	struct caller_state caller = caller_state_save();
	char name[FABRIC_ADDRESS_NAME_SIZE];
	ssize_t length = 0;
	int fd;

	fabric_address_name(address, name);
	fd = state_open(fabric, flags, FILE_FORMAT, fabric->run_name, name, qpn);
	if (fd >= 0) {
		length = flags == O_RDONLY ? read(fd, end, sizeof(*end))
					   : write(fd, end, sizeof(*end));
		close(fd);
	}
	caller_state_restore(caller);
	return length == sizeof(*end);
}

static void publish(const struct check_qp *qp, bool is_destroyed)
{
	struct end end;

	memset(&end, 0, sizeof(end));
	end.settings = qp->settings;
	end.is_destroyed = is_destroyed;
	strncpy(end.host, host_name, sizeof(end.host) - 1);
	transfer(&qp->address, qp->qpn, O_WRONLY | O_CREAT, &end);
}

void ends_publish(const struct check_qp *qp)
{
	if (has_file(qp))
		publish(qp, false);
}

void ends_retire(const struct check_qp *qp)
{
	struct retired *oldest = &retired[retired_count % RETIRED_LIMIT];
	char name[FABRIC_ADDRESS_NAME_SIZE];
	struct end end;

	if (!has_file(qp))
		return;
	publish(qp, true);
	fabric_address_name(&oldest->address, name);
	/* Its number may be in use again. */
	if (retired_count++ >= RETIRED_LIMIT &&
	    transfer(&oldest->address, oldest->qpn, O_RDONLY, &end) && end.is_destroyed)
		state_unlink(fabric, FILE_FORMAT, fabric->run_name, name, oldest->qpn);
	*oldest = (struct retired){ qp->address, qp->qpn };
}

static bool find_peer(const struct check_qp *qp, struct end *peer)
{
	if (!has_file(qp) || !qp->settings.has_peer ||
	    !transfer(&qp->settings.peer, qp->settings.peer_qpn, O_RDONLY, peer))
		return false;
	peer->host[sizeof(peer->host) - 1] = '\0';
	return true;
}

void ends_name_peer(const struct check_qp *qp, uint32_t peer_qpn, struct finding *finding)
{
	struct end peer;

	finding_add(finding, "QP %u", peer_qpn);
	if (find_peer(qp, &peer) && peer.host[0])
		finding_add(finding, " on %s", peer.host);
}

static bool is_mutual(const struct check_qp *qp, const struct end *peer)
{
	return !peer->is_destroyed && qp_settings_lead_to(&peer->settings, &qp->address, qp->qpn);
}

static bool explain_psns(const struct check_qp *qp, const struct end *peer, struct finding *finding)
{
	if (qp->settings.type != IBV_QPT_RC || qp->settings.sq_psn == peer->settings.rq_psn)
		return false;
	finding_add(finding, "; this QP's sq_psn is %u (%#x), but the peer's rq_psn is %u (%#x)",
		    qp->settings.sq_psn, qp->settings.sq_psn, peer->settings.rq_psn,
		    peer->settings.rq_psn);
	return true;
}

static unsigned mtu_bytes(const struct qp_settings *settings)
{
	return 128U << MIN_OF(settings->path_mtu, IBV_MTU_4096);
}

static bool explain_mtus(const struct check_qp *qp, const struct end *peer, struct finding *finding)
{
	if (qp->settings.path_mtu == peer->settings.path_mtu)
		return false;
	finding_add(finding, "; this QP's path_mtu is %u, but the peer's is %u",
		    mtu_bytes(&qp->settings), mtu_bytes(&peer->settings));
	return true;
}

/*
 * Different MTUs do no harm until a message is longer than the smaller one. After a reset, the peer
 * may still have the settings of the last connection. Both cases are only notes.
 */
void ends_compare(struct check_qp *qp, const struct stack *site)
{
	struct finding finding;
	struct end peer;
	bool psns_differ;

	if (qp->has_compared_ends)
		return;
	qp->has_compared_ends = true;
	if (!find_peer(qp, &peer) || !is_mutual(qp, &peer))
		return;
	finding = (struct finding){ .rule = RULE_ENDS_DIFFER, .site = site };
	finding_add(&finding, "%s is connected to ", qp->name);
	ends_name_peer(qp, qp->settings.peer_qpn, &finding);
	psns_differ = explain_psns(qp, &peer, &finding);
	finding.is_only_a_note = !psns_differ || qp->settings.was_reset || peer.settings.was_reset;
	if (explain_mtus(qp, &peer, &finding) || psns_differ)
		finding_report(&finding);
}

static bool explain_state(const struct check_qp *qp, const struct end *peer,
			  struct finding *finding)
{
	const struct qp_settings *theirs = &peer->settings;

	if (peer->is_destroyed)
		finding_add(finding, "; the peer's QP has been destroyed");
	else if (theirs->state < IBV_QPS_RTR || theirs->state == IBV_QPS_ERR)
		finding_add(finding, "; the peer's QP is in %s", qp_state_name(theirs->state));
	else if (theirs->type != qp->settings.type)
		finding_add(finding, "; this QP is %s, but the peer's is %s",
			    qp_type_name(qp->settings.type), qp_type_name(theirs->type));
	else if (theirs->peer_qpn != qp->qpn)
		finding_add(finding, "; the peer's dest_qp_num is %u, but this QP's number is %u",
			    theirs->peer_qpn, qp->qpn);
	else if (!is_mutual(qp, peer))
		finding_add(finding, "; the peer's address vector leads to another adapter");
	else
		return false;
	return true;
}

void ends_explain_silence(const struct check_qp *qp, struct finding *finding)
{
	struct end peer;

	finding->names_cause = find_peer(qp, &peer) && (explain_state(qp, &peer, finding) ||
							explain_psns(qp, &peer, finding));
}

static bool explain_rights(const struct end *peer, uint32_t rights, struct finding *finding)
{
	if (!(rights & ~peer->settings.access))
		return false;
	finding_add(finding, "; it needs %s, but the peer's qp_access_flags are %s",
		    access_names(rights).text, access_names(peer->settings.access).text);
	return true;
}

static bool explain_depths(const struct check_qp *qp, const struct end *peer, uint32_t rights,
			   struct finding *finding)
{
	if (!(rights & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)) ||
	    MAX_OF(qp->settings.max_rd_atomic, 1) <= peer->settings.max_dest_rd_atomic)
		return false;
	finding_add(finding,
		    "; this QP's max_rd_atomic is %u, but the peer's max_dest_rd_atomic is %u",
		    qp->settings.max_rd_atomic, peer->settings.max_dest_rd_atomic);
	return true;
}

void ends_explain_refusal(const struct check_qp *qp, uint32_t rights, struct finding *finding)
{
	struct end peer;

	finding->names_cause = find_peer(qp, &peer) && (explain_rights(&peer, rights, finding) ||
							explain_mtus(qp, &peer, finding) ||
							explain_depths(qp, &peer, rights, finding));
}
