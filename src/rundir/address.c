#include "rundir/address.h"

void fabric_address_name(const struct fabric_address *address, char name[FABRIC_ADDRESS_NAME_SIZE])
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *bytes = (const uint8_t *)address;

	for (size_t i = 0; i < sizeof(*address); i++) {
		name[2 * i] = digits[bytes[i] >> 4];
		name[2 * i + 1] = digits[bytes[i] & 0xf];
	}
	name[FABRIC_ADDRESS_NAME_SIZE - 1] = '\0';
}
