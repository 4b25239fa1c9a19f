-- Wireshark dissectors for what `verbsim run --pcap` writes and Wireshark does not know: EFA's SRD,
-- and Omni-Path's TID RDMA.
--
--   wireshark -X lua_script:verbsim.lua FILE      or copy it to ~/.local/lib/wireshark/plugins/

-- Gives a protocol its fields, from rows of name, type, title and ProtoField's further arguments.
local function declare(proto, prefix, rows)
	local fields = {}
	for _, row in ipairs(rows) do
		local name = row[1]
		fields[name] = ProtoField[row[2]](prefix .. "." .. name, row[3], row[4], row[5], row[6])
		proto.fields[name] = fields[name]
	end
	return fields
end

local function dissect_payload(bytes, pinfo, tree)
	if bytes:len() > 0 then
		Dissector.get("data"):call(bytes:tvb(), pinfo, tree)
	end
end

-- SRD. The layout is verbsim's own, and little-endian: see src/transport/srd/wire.h.

local SRD_IP_PROTOCOL = 253
local SRD_REPLY_SIZE, SRD_SEND_SIZE, SRD_RDMA_SIZE = 8, 24, 48
local SRD_FLAG_IMMEDIATE = 1

local srd_opcodes = { "SEND", "WRITE", "READ", "DATAGRAM", "ACK", "READ_DATA", "END" }
local srd_sizes = { SRD_SEND_SIZE, SRD_RDMA_SIZE, SRD_RDMA_SIZE, SRD_SEND_SIZE, SRD_REPLY_SIZE,
	SRD_REPLY_SIZE, SRD_SEND_SIZE }
local srd_statuses = { [0] = "OK", "BAD_DEST_QPN", "FEATURE_MISMATCH", "UNKNOWN_PEER",
	"BAD_ADDRESS", "BAD_LENGTH", "RNR", "AWAITS_END" }

local srd = Proto("srd", "Scalable Reliable Datagram (verbsim)")
local srd_fields = declare(srd, "srd", {
	{ "opcode", "uint8", "Opcode", base.DEC, srd_opcodes },
	{ "has_immediate", "bool", "Has immediate data", 8, nil, SRD_FLAG_IMMEDIATE },
	{ "unsolicited", "bool", "Takes no receive", 8, nil, 2 },
	{ "dest_qpn", "uint16", "Destination QP", base.HEX },
	{ "src_qpn", "uint16", "Source QP", base.HEX },
	{ "psn", "uint32", "PSN" },
	{ "oldest_psn", "uint32", "Oldest unanswered PSN" },
	{ "qkey", "uint32", "Q_Key", base.HEX },
	{ "immediate", "uint32", "Immediate data", base.HEX },
	{ "address", "uint64", "Remote address", base.HEX },
	{ "rkey", "uint32", "R_Key", base.HEX },
	{ "length", "uint32", "Length of the transfer" },
	{ "segment_offset", "uint32", "Segment offset" },
	{ "segment_length", "uint32", "Segment length" },
	{ "status", "uint8", "Status", base.DEC, srd_statuses },
	{ "count", "uint16", "PSNs answered" },
})

-- Each of these two returns its part of the summary line.
local function dissect_srd_reply(header, tree)
	local status, count = header(1, 1), header(2, 2)
	tree:add_le(srd_fields.status, status)
	tree:add_le(srd_fields.count, count)
	return string.format("count=%d %s", count:le_uint(), srd_statuses[status:uint()] or "?")
end

local function dissect_srd_request(header, tree)
	tree:add_le(srd_fields.has_immediate, header(1, 1))
	tree:add_le(srd_fields.unsolicited, header(1, 1))
	tree:add_le(srd_fields.dest_qpn, header(2, 2))
	tree:add_le(srd_fields.src_qpn, header(4, 2))
	tree:add_le(srd_fields.oldest_psn, header(12, 4))
	tree:add_le(srd_fields.qkey, header(16, 4))
	if header(1, 1):bitfield(7, 1) == SRD_FLAG_IMMEDIATE then
		tree:add_le(srd_fields.immediate, header(20, 4))
	end
	local summary = string.format("QP 0x%04x > 0x%04x", header(4, 2):le_uint(), header(2, 2):le_uint())
	if header:len() < SRD_RDMA_SIZE then
		return summary
	end
	tree:add_le(srd_fields.address, header(24, 8))
	tree:add_le(srd_fields.rkey, header(32, 4))
	tree:add_le(srd_fields.length, header(36, 4))
	tree:add_le(srd_fields.segment_offset, header(40, 4))
	tree:add_le(srd_fields.segment_length, header(44, 4))
	return string.format("%s %d+%d of %d", summary, header(40, 4):le_uint(), header(44, 4):le_uint(),
		header(36, 4):le_uint())
end

function srd.dissector(tvb, pinfo, root)
	local opcode = tvb:len() > 0 and tvb(0, 1):uint()
	local size = srd_sizes[opcode]
	if not size or tvb:len() < size then
		return 0
	end
	local header = tvb(0, size):tvb()
	local tree = root:add(srd, tvb(0, size))
	local is_reply = size == SRD_REPLY_SIZE
	local psn = header(is_reply and 4 or 8, 4)
	tree:add_le(srd_fields.opcode, header(0, 1))
	tree:add_le(srd_fields.psn, psn)
	local summary = (is_reply and dissect_srd_reply or dissect_srd_request)(header, tree)
	dissect_payload(tvb(size, tvb:len() - size), pinfo, root)
	pinfo.cols.protocol = "SRD"
	pinfo.cols.info = string.format("%s PSN=%.0f %s", srd_opcodes[opcode], psn:le_uint(), summary)
	return tvb:len()
end

DissectorTable.get("ip.proto"):add(SRD_IP_PROTOCOL, srd)

-- TID RDMA. Wireshark decodes the LRH and BTH; this adds the KDETH header that follows them.

local BTH, KDETH, PAYLOAD, CRCS_SIZE = 0, 12, 48, 6
local FIRST_TID_OPCODE = 0xe0

-- Which of the KDETH header's nine words has each field.
local tid_layouts = {
	{ name = "WRITE_REQ", reth = 2 },
	{ name = "WRITE_RESP", aeth = 2, flow_psn = 6, flow_qp = 7, has_entries = true },
	{ name = "WRITE_DATA", is_data = true },
	{ name = "WRITE_DATA_LAST", is_data = true },
	{ name = "READ_REQ", reth = 2, flow_psn = 6, flow_qp = 7, has_entries = true },
	{ name = "READ_RESP", aeth = 2, verbs_psn = 7, is_data = true },
	{ name = "RESYNC" },
	{ name = "ACK", aeth = 2, flow_psn = 5, verbs_psn = 6, flow_qp = 7 },
}
local tid_opcodes = {}
for i, layout in ipairs(tid_layouts) do
	tid_opcodes[FIRST_TID_OPCODE + i - 1] = layout.name
end

local tid = Proto("tid", "TID RDMA (verbsim)")
local tid_fields = declare(tid, "tid", {
	{ "opcode", "uint8", "Opcode", base.HEX, tid_opcodes },
	{ "psn", "uint32", "PSN", base.HEX, nil, 0x7fffffff },
	{ "generation", "uint32", "Generation", base.DEC, nil, 0x7ffff800 },
	{ "sequence", "uint32", "Sequence", base.DEC, nil, 0x000007ff },
	{ "suppress_header", "bool", "Suppress header", 32, nil, 0x20000000 },
	{ "interrupt", "bool", "Interrupt", 32, nil, 0x10000000 },
	{ "slots", "uint32", "TID slots", base.DEC, nil, 0x0c000000 },
	{ "pair", "uint32", "TID pair", base.DEC, nil, 0x03ff0000 },
	{ "large_units", "bool", "Offset counts 64 bytes, not 4", 32, nil, 0x00008000 },
	{ "offset", "uint32", "Offset", base.DEC, nil, 0x00007fff },
	{ "j_key", "uint16", "J_Key", base.HEX },
	{ "lane", "uint16", "UDP port for data" },
	{ "address", "uint64", "Remote address", base.HEX },
	{ "rkey", "uint32", "R_Key", base.HEX },
	{ "length", "uint32", "Length" },
	{ "syndrome", "uint8", "Syndrome", base.HEX },
	{ "msn", "uint24", "MSN" },
	{ "flow_psn", "uint32", "Flow PSN", base.HEX },
	{ "flow_qp", "uint32", "Flow QP", base.HEX },
	{ "verbs_psn", "uint32", "Verbs PSN", base.HEX },
	{ "verbs_qp", "uint32", "Verbs QP", base.HEX },
	{ "entry", "uint32", "TID entry", base.HEX },
	{ "entry_pair", "uint32", "Pair", base.DEC, nil, 0xffc00000 },
	{ "entry_slots", "uint32", "Slots", base.DEC, nil, 0x00300000 },
	{ "entry_pages", "uint32", "Pages", base.DEC, nil, 0x000007ff },
})

local function kdeth_word(tvb, index, size)
	return tvb(KDETH + 4 * index, size or 4)
end

local function dissect_tid_psn(tvb, tree, layout)
	local psn = tvb(BTH + 8, 4)
	local item = tree:add(tid_fields.psn, psn)
	if not (layout.is_data or layout.name == "RESYNC" or layout.name == "ACK") then
		return string.format("PSN=%d", psn:bitfield(1, 31))
	end
	item:add(tid_fields.generation, psn)
	item:add(tid_fields.sequence, psn)
	return string.format("generation=%d sequence=%d", psn:bitfield(1, 20), psn:bitfield(21, 11))
end

local function dissect_kdeth(tvb, tree, layout)
	if layout.is_data then
		for _, name in ipairs({ "suppress_header", "interrupt", "slots", "pair", "large_units", "offset" }) do
			tree:add_le(tid_fields[name], kdeth_word(tvb, 0))
		end
	end
	tree:add_le(tid_fields.j_key, kdeth_word(tvb, 1, 2))
	tree:add_le(tid_fields.lane, kdeth_word(tvb, 1):range(2, 2))
	if layout.reth then
		tree:add(tid_fields.address, kdeth_word(tvb, layout.reth, 8))
		tree:add(tid_fields.rkey, kdeth_word(tvb, layout.reth + 2))
		tree:add(tid_fields.length, kdeth_word(tvb, layout.reth + 3))
	end
	if layout.aeth then
		tree:add(tid_fields.syndrome, kdeth_word(tvb, layout.aeth, 1))
		tree:add(tid_fields.msn, kdeth_word(tvb, layout.aeth):range(1, 3))
	end
	for _, name in ipairs({ "flow_psn", "flow_qp", "verbs_psn" }) do
		if layout[name] then
			tree:add(tid_fields[name], kdeth_word(tvb, layout[name]))
		end
	end
	tree:add(tid_fields.verbs_qp, kdeth_word(tvb, 8))
end

local function dissect_tid_entries(tvb, tree)
	for offset = PAYLOAD, tvb:len() - CRCS_SIZE - 4, 4 do
		local entry = tvb(offset, 4)
		local item = tree:add_le(tid_fields.entry, entry)
		item:add_le(tid_fields.entry_pair, entry)
		item:add_le(tid_fields.entry_slots, entry)
		item:add_le(tid_fields.entry_pages, entry)
	end
end

local function describe_syndrome(tvb, layout)
	local class = layout.aeth and kdeth_word(tvb, layout.aeth, 1):bitfield(0, 3)
	return ({ [1] = " RNR NAK", [3] = " NAK" })[class or 0] or ""
end

local bth_opcode = Field.new("infiniband.bth.opcode")

function tid.dissector(frame, pinfo, root)
	local opcode = bth_opcode()
	local layout = opcode and tid_layouts[opcode.value - FIRST_TID_OPCODE + 1]
	if not layout or frame:len() < opcode.offset + PAYLOAD then
		return
	end
	local tvb = frame(opcode.offset):tvb()
	local tree = root:add(tid, tvb(KDETH, PAYLOAD - KDETH))
	tree:add(tid_fields.opcode, tvb(BTH, 1))
	local psn = dissect_tid_psn(tvb, tree, layout)
	dissect_kdeth(tvb, tree, layout)
	if layout.has_entries then
		dissect_tid_entries(tvb, tree)
	end
	pinfo.cols.protocol = "TID RDMA"
	pinfo.cols.info = string.format("TID %s QP=0x%06x %s%s", layout.name, kdeth_word(tvb, 8):uint(), psn,
		describe_syndrome(tvb, layout))
end

register_postdissector(tid)

-- Wireshark guesses at the protocol inside an InfiniBand payload, and calls one that is too short
-- for its guess malformed. Claiming short payloads first shows them as plain data.

local SHORTEST_GUESSED_PAYLOAD = 16

local short_payload = Proto("short_payload", "Short InfiniBand payload (verbsim)")
short_payload:register_heuristic("infiniband.payload", function(tvb, pinfo, root)
	if tvb:len() >= SHORTEST_GUESSED_PAYLOAD then
		return false
	end
	dissect_payload(tvb(), pinfo, root)
	return true
end)
