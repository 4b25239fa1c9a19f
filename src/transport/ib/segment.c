#include "transport/ib/segment.h"

uint8_t ib_data_opcode(enum ib_operation operation, enum ib_position position)
{
	/* Columns by enum ib_position: middle, first, last, only. */
	static const uint8_t opcodes[][IB_ONLY + 1] = {
		[IB_SEND] = { IB_OP_SEND_MIDDLE, IB_OP_SEND_FIRST, IB_OP_SEND_LAST,
			      IB_OP_SEND_ONLY },
		[IB_SEND_WITH_IMM] = { IB_OP_SEND_MIDDLE, IB_OP_SEND_FIRST, IB_OP_SEND_LAST_IMM,
				       IB_OP_SEND_ONLY_IMM },
		[IB_SEND_WITH_INV] = { IB_OP_SEND_MIDDLE, IB_OP_SEND_FIRST, IB_OP_SEND_LAST_INV,
				       IB_OP_SEND_ONLY_INV },
		[IB_WRITE] = { IB_OP_WRITE_MIDDLE, IB_OP_WRITE_FIRST, IB_OP_WRITE_LAST,
			       IB_OP_WRITE_ONLY },
		[IB_WRITE_WITH_IMM] = { IB_OP_WRITE_MIDDLE, IB_OP_WRITE_FIRST, IB_OP_WRITE_LAST_IMM,
					IB_OP_WRITE_ONLY_IMM },
	};

	return opcodes[operation][position];
}

uint8_t ib_read_response_opcode(enum ib_position position)
{
	static const uint8_t opcodes[] = {
		[IB_FIRST] = IB_OP_READ_RESPONSE_FIRST,
		[IB_MIDDLE] = IB_OP_READ_RESPONSE_MIDDLE,
		[IB_LAST] = IB_OP_READ_RESPONSE_LAST,
		[IB_ONLY] = IB_OP_READ_RESPONSE_ONLY,
	};

	return opcodes[position];
}

enum ib_operation ib_operation_of(const struct ib_opcode_row *row)
{
	if (row->kind == IB_KIND_WRITE)
		return row->headers & IB_IMMDT ? IB_WRITE_WITH_IMM : IB_WRITE;
	if (row->headers & IB_IETH)
		return IB_SEND_WITH_INV;
	return row->headers & IB_IMMDT ? IB_SEND_WITH_IMM : IB_SEND;
}

struct ib_headers ib_headers_in_burst(const struct ib_packet *burst, struct ib_slice slice,
				      uint32_t psn_mask)
{
	const struct ib_opcode_row *row = burst->row;
	enum ib_position in_burst = ib_position_of(slice, burst->payload_length);
	struct ib_headers headers = burst->headers;

	if (row->kind == IB_KIND_READ_RESPONSE)
		headers.opcode = ib_read_response_opcode(in_burst & row->position);
	else if (row->kind <= IB_KIND_WRITE && !(row->headers & IB_DETH))
		headers.opcode = (headers.opcode & IB_SERVICE_MASK) |
				 ib_data_opcode(ib_operation_of(row), in_burst & row->position);
	headers.psn =
		psn_add(psn_mask, headers.psn, slice.offset >> ib_mtu_shift(headers.burst_mtu));
	headers.burst_mtu = 0;
	headers.ack_req &= (bool)(in_burst & IB_LAST);
	headers.is_solicited &= (bool)(in_burst & IB_LAST);
	return headers;
}
