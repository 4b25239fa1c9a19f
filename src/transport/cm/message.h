/* The connection manager's messages: management datagrams (MADs) of InfiniBand's CM class. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	CM_MAD_SIZE = 256,
	CM_PRIVATE_DATA_LIMIT = 224,
	CM_IP_HEADER_SIZE = 36,
};

/* The MAD's attribute id. SIDR asks which datagram QP serves a port. */
enum cm_kind {
	CM_REQ = 0x10,
	CM_MRA = 0x11,
	CM_REJ = 0x12,
	CM_REP = 0x13,
	CM_RTU = 0x14,
	CM_DREQ = 0x15,
	CM_DREP = 0x16,
	CM_SIDR_REQ = 0x17,
	CM_SIDR_REP = 0x18,
};

/* What an MRA or a REJ answers. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

enum cm_reject_reason {
	CM_REJECT_TIMEOUT = 4,
	CM_REJECT_NO_LISTENER = 8,
	CM_REJECT_CONSUMER = 28,
	CM_REJECT_VENDOR_OPTION = 35,
};

enum cm_sidr_status {
	CM_SIDR_SUCCESS,
	CM_SIDR_NO_LISTENER,
	CM_SIDR_REJECTED,
};

enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
};

/* A path record, as seen from the local adapter. Timeouts are codes for ib_timeout_ns(). */
struct cm_path {
	uint8_t local_gid[16];
	uint8_t remote_gid[16];
	uint16_t local_lid;
	uint16_t remote_lid;
	uint16_t pkey;
	uint32_t flow_label;
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t rate;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t service_level;
	uint8_t is_subnet_local;
	uint8_t ack_timeout;
};

/* In host order, and from its sender's point of view. Fields that its kind lacks are zero. */
struct cm_message {
	enum cm_kind kind;
	uint64_t transaction;
	uint32_t sender_id;
	uint32_t recipient_id;

	uint64_t service_id;
	uint64_t guid;
	uint32_t qkey;
	uint32_t qpn; /* the sender's, but in a DREQ the recipient's */
	uint32_t psn; /* the first that the sender expects */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t transport; /* enum cm_transport */
	uint8_t has_flow_control;
	uint8_t has_srq;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	struct cm_path path;

	uint8_t recipient_timeout; /* how long the recipient may take to answer */
	uint8_t sender_timeout;    /* the same for the sender; in an MRA, the time requested */
	uint8_t cm_retries;

	uint8_t subject;     /* enum cm_subject */
	uint8_t guid_length; /* in a REJ: 8 if it names its sender, else 0 */
	uint16_t status;     /* enum cm_reject_reason or enum cm_sidr_status */

	uint32_t ece_vendor;
	uint32_t ece_options;
	uint8_t private_data[CM_PRIVATE_DATA_LIMIT];
};

/* Messages do not give the length of their private data, so the whole field is delivered. */
size_t cm_private_data_size(enum cm_kind kind);

void cm_encode(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE]);

/* Safe on arbitrary bytes. False if they are not a CM message that we know. */
bool cm_decode(const uint8_t mad[CM_MAD_SIZE], struct cm_message *message);

/* What rdma_cm puts at the start of a request's private data. IPv4 addresses are mapped here. */
struct cm_ip_header {
	struct in6_addr source;
	struct in6_addr destination;
	uint16_t source_port;
};

void cm_encode_ip_header(const struct cm_ip_header *header, struct cm_message *request);
bool cm_decode_ip_header(const struct cm_message *request, struct cm_ip_header *header);

static inline uint64_t cm_service_id(uint16_t port_space, uint16_t port)
{
	return (uint64_t)port_space << 16 | port;
}
