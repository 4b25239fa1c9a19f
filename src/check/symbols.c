#include "check/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/bits.h"

#define OWN_PROGRAM "/proc/self/exe"

enum {
	SYMBOLS_PER_READ = 32,
	NAME_SIZE = 160,
};

struct module {
	uintptr_t address; /* the address to look up */
	const char *path;  /* empty for the program, NULL if nothing is loaded there */
	uintptr_t base;
};

static int match_module(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct module *module = argument;

	(void)size;
	for (unsigned i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    module->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			module->path = info->dlpi_name;
			module->base = info->dlpi_addr;
			return 1;
		}
	}
	return 0;
}

static struct module module_at(uintptr_t address)
{
	struct module module = { .address = address };

	dl_iterate_phdr(match_module, &module);
	return module;
}

bool symbol_is_verbsims(uintptr_t address)
{
	const char *own = module_at((uintptr_t)module_at).path;
	const char *path = module_at(address).path;
	const char *slash = own ? strrchr(own, '/') : NULL;

	return slash && path && strncmp(own, path, slash + 1 - own) == 0;
}

static bool read_section(int fd, const Elf64_Ehdr *header, unsigned index, Elf64_Shdr *section)
{
	return pread(fd, section, sizeof(*section),
		     (off_t)(header->e_shoff + index * sizeof(*section))) == sizeof(*section);
}

/* Returns the offset of the function's name in the table's strings, or 0. */
static uint32_t search_table(int fd, const Elf64_Shdr *table, uint64_t offset)
{
	Elf64_Sym symbols[SYMBOLS_PER_READ];

	for (uint64_t done = 0; done < table->sh_size; done += sizeof(symbols)) {
		ssize_t size = pread(fd, symbols, MIN_OF(sizeof(symbols), table->sh_size - done),
				     (off_t)(table->sh_offset + done));

		if (size <= 0)
			break;
		for (size_t i = 0; i < size / sizeof(*symbols); i++)
			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
			    offset - symbols[i].st_value < symbols[i].st_size)
				return symbols[i].st_name;
	}
	return 0;
}

static bool find_name(int fd, uint64_t offset, char name[NAME_SIZE])
{
	Elf64_Ehdr header;
	Elf64_Shdr table;
	Elf64_Shdr strings;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	for (unsigned i = 0; i < header.e_shnum && read_section(fd, &header, i, &table); i++) {
		bool has_symbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
		uint32_t found = has_symbols ? search_table(fd, &table, offset) : 0;

		if (found && read_section(fd, &header, table.sh_link, &strings))
			return pread(fd, name, NAME_SIZE - 1, (off_t)(strings.sh_offset + found)) >
			       0;
	}
	return false;
}

void symbol_print(uintptr_t address, FILE *out)
{
	struct module module = module_at(address);
	char name[NAME_SIZE] = "";
	char *program = NULL;
	int fd;

	if (!module.path) {
		fprintf(out, "%#" PRIxPTR, address);
		return;
	}
	fd = open(module.path[0] ? module.path : OWN_PROGRAM, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		if (find_name(fd, address - module.base, name))
			fprintf(out, "%s ", name);
		close(fd);
	}
	if (!module.path[0]) {
		program = calloc(PATH_MAX, 1);
		module.path = program && readlink(OWN_PROGRAM, program, PATH_MAX - 1) > 0
				      ? program
				      : program_invocation_name;
	}
	fprintf(out, "(%s+%#" PRIxPTR ")", module.path, address - module.base);
	free(program);
}
