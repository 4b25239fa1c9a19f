#include "cli/pcap/pcapng.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/log.h"

enum block_type {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
};

enum option_code {
	OPTION_END = 0,
	OPTION_COMMENT = 1,
	SECTION_APPLICATION = 4,
	INTERFACE_NAME = 2,
	INTERFACE_DESCRIPTION = 3,
	INTERFACE_TIME_RESOLUTION = 9,
	PACKET_FLAGS = 2,
};

enum {
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,
	MAJOR_VERSION = 1,
	NANOSECOND_DIGITS = 9,
	FLAG_INBOUND = 1,
	FLAG_OUTBOUND = 2,
	WORD_SIZE = 4,
	LENGTH_OFFSET = 4, /* in a block */
	BLOCK_LIMIT = PCAPNG_FRAME_LIMIT + 4 * PCAPNG_TEXT_LIMIT,
};

/* How much of the buffer's first `length` bytes is whole blocks. */
static size_t whole_blocks_in(const struct pcapng *file, size_t length)
{
	size_t whole = 0;

	for (;;) {
		uint32_t block_length;

		memcpy(&block_length, &file->buffer[whole + LENGTH_OFFSET], sizeof(block_length));
		if (whole + block_length > length)
			return whole;
		whole += block_length;
	}
}

int pcapng_flush(struct pcapng *file)
{
	size_t done = 0;

	while (!file->err && done < file->buffered) {
		ssize_t length = write(file->fd, &file->buffer[done], file->buffered - done);

		if (length > 0) {
			done += (size_t)length;
			continue;
		}
		file->err = length ? -errno : -ENOSPC;
		done = whole_blocks_in(file, done);
		if (ftruncate(file->fd, file->written + (off_t)done))
			log_debug("cannot cut the capture to its whole blocks: %s",
				  strerror(errno));
	}
	file->written += (off_t)done;
	file->buffered = 0;
	return file->err;
}

static void put_padded(struct pcapng *file, const void *bytes, size_t length)
{
	size_t padded = align_up(length, WORD_SIZE);

	memset(mempcpy(&file->buffer[file->buffered], bytes, length), 0, padded - length);
	file->buffered += padded;
}

static void put_word(struct pcapng *file, uint32_t word)
{
	put_padded(file, &word, sizeof(word));
}

static void put_option(struct pcapng *file, enum option_code code, const void *value, size_t length)
{
	put_word(file, code | (uint32_t)length << 16);
	put_padded(file, value, length);
}

static void put_text(struct pcapng *file, enum option_code code, const char *text)
{
	if (text[0])
		put_option(file, code, text, strnlen(text, PCAPNG_TEXT_LIMIT));
}

/* Returns where the block starts. */
static size_t begin_block(struct pcapng *file, enum block_type type)
{
	size_t start;

	if (file->buffered + BLOCK_LIMIT > sizeof(file->buffer))
		pcapng_flush(file);
	start = file->buffered;
	put_word(file, type);
	put_word(file, 0);
	return start;
}

static void end_block(struct pcapng *file, size_t start)
{
	uint32_t length;

	put_word(file, OPTION_END);
	length = (uint32_t)(file->buffered + sizeof(length) - start);
	put_word(file, length);
	memcpy(&file->buffer[start + LENGTH_OFFSET], &length, sizeof(length));
}

void pcapng_begin(struct pcapng *file, int fd)
{
	const int64_t unknown_length = -1;
	size_t start;

	file->fd = fd;
	file->err = 0;
	file->written = 0;
	file->buffered = 0;
	start = begin_block(file, BLOCK_SECTION);
	put_word(file, BYTE_ORDER_MAGIC);
	put_word(file, MAJOR_VERSION);
	put_padded(file, &unknown_length, sizeof(unknown_length));
	put_text(file, SECTION_APPLICATION, "verbsim " VERBSIM_VERSION);
	end_block(file, start);
}

void pcapng_add_interface(struct pcapng *file, enum pcapng_link_type type, const char *name,
			  const char *description)
{
	const uint8_t resolution = NANOSECOND_DIGITS;
	size_t start = begin_block(file, BLOCK_INTERFACE);

	put_word(file, type);
	put_word(file, PCAPNG_FRAME_LIMIT);
	put_text(file, INTERFACE_NAME, name);
	put_text(file, INTERFACE_DESCRIPTION, description);
	put_option(file, INTERFACE_TIME_RESOLUTION, &resolution, sizeof(resolution));
	end_block(file, start);
}

void pcapng_add_packet(struct pcapng *file, const struct pcapng_packet *packet, const void *frame,
		       size_t length)
{
	const uint32_t flags = packet->is_inbound ? FLAG_INBOUND : FLAG_OUTBOUND;
	size_t start = begin_block(file, BLOCK_PACKET);

	put_word(file, packet->interface);
	put_word(file, (uint32_t)(packet->time_ns >> 32));
	put_word(file, (uint32_t)packet->time_ns);
	put_word(file, (uint32_t)length); /* captured length */
	put_word(file, (uint32_t)length); /* original length */
	put_padded(file, frame, length);
	put_option(file, PACKET_FLAGS, &flags, sizeof(flags));
	put_text(file, OPTION_COMMENT, packet->comment);
	end_block(file, start);
}
