// Prints what libdw finds about the parameters of a function at an address, for comparison with btfgen.
//
// Each line of input is "ADDRESS NAME". Each line of output is JSON: the rule for the CFA there and, for every instance
// of NAME in the function that holds the address, the entries of each parameter's location list that touch it.

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const unsigned char *location_lists;

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
	return value;
}

// libdw does not read location views. They are pairs of LEB128 numbers, one pair for each entry of the list.
static uint64_t next_view(const unsigned char **at)
{
	uint64_t value = 0;

	for (int shift = 0; *at; shift += 7) {
		value |= (uint64_t)(**at & 0x7f) << shift;
		if (!(*(*at)++ & 0x80))
			break;
	}
	return value;
}

static void print_bytes(const Dwarf_Block *block)
{
	printf(",\"bytes\":\"");
	for (size_t index = 0; index < block->length; index++)
		printf("%02x", block->data[index]);
	printf("\"");
}

static void print_operations(Dwarf_Attribute *attribute, Dwarf_Op *operations, size_t count)
{
	printf("[");
	for (size_t index = 0; index < count; index++) {
		Dwarf_Op *operation = &operations[index];
		Dwarf_Attribute inner;
		Dwarf_Block block;
		Dwarf_Die type;
		Dwarf_Op *nested;
		size_t nested_count;

		printf("%s{\"code\":%u,\"first\":\"%" PRIu64 "\",\"second\":\"%" PRIu64 "\"", index ? "," : "", operation->atom,
		       operation->number, operation->number2);
		switch (operation->atom) {
		case DW_OP_implicit_value:
			if (dwarf_getlocation_implicit_value(attribute, operation, &block) == 0)
				print_bytes(&block);
			break;
		case DW_OP_entry_value:
			if (dwarf_getlocation_attr(attribute, operation, &inner) == 0 &&
			    dwarf_getlocation(&inner, &nested, &nested_count) == 0) {
				printf(",\"nested\":");
				print_operations(&inner, nested, nested_count);
			}
			break;
		case DW_OP_const_type:
			if (dwarf_getlocation_attr(attribute, operation, &inner) == 0 && dwarf_formblock(&inner, &block) == 0)
				print_bytes(&block);
			// fall through
		case DW_OP_convert:
		case DW_OP_regval_type:
		case DW_OP_deref_type:
			if ((operation->atom != DW_OP_convert || operation->number != 0) &&
			    dwarf_getlocation_die(attribute, operation, &type) == 0) {
				uint64_t encoding = number_of(&type, DW_AT_encoding);

				printf(",\"bits\":%d,\"signed\":%d", dwarf_bytesize(&type) * 8,
				       encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
			}
		}
		printf("}");
	}
	printf("]");
}

static void print_entries(Dwarf_Die *die, unsigned name, Dwarf_Addr address)
{
	const unsigned char *views = dwarf_hasattr(die, DW_AT_GNU_locviews) ? location_lists + number_of(die, DW_AT_GNU_locviews) : NULL;
	const char *comma = "";
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	Dwarf_Op *operations;
	ptrdiff_t at = 0;
	size_t count;

	printf("[");
	while (dwarf_attr(die, name, &attribute) &&
	       (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0) {
		uint64_t start_view = next_view(&views), end_view = next_view(&views);

		if (address < start || address > end)
			continue;
		// The views at this address that the entry covers; -1 is all the rest.
		printf("%s{\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"operations\":", comma, address == start ? start_view : 0,
		       address == end ? end_view : -1);
		print_operations(&attribute, operations, count);
		printf("}");
		comma = ",";
	}
	printf("]");
}

static void print_parameter(Dwarf_Die *die, Dwarf_Addr address)
{
	Dwarf_Attribute attribute;
	Dwarf_Sword value;
	Dwarf_Block block;

	printf("{\"name\":\"%s\",\"entries\":", dwarf_diename(die) ?: "");
	print_entries(die, DW_AT_location, address);
	if (dwarf_attr_integrate(die, DW_AT_const_value, &attribute)) {
		// gcc writes a negative constant as DW_FORM_sdata, and any other without a sign.
		if (attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const ?
			    dwarf_formsdata(&attribute, &value) == 0 : dwarf_formudata(&attribute, (Dwarf_Word *)&value) == 0)
			printf(",\"constant\":\"%" PRId64 "\"", value);
		else if (dwarf_formblock(&attribute, &block) == 0)
			print_bytes(&block);
	}
	printf("}");
}

// gcc sometimes puts parameters inside a lexical block.
static void print_parameters(Dwarf_Die *scope, Dwarf_Addr address, int *printed)
{
	Dwarf_Die child;

	for (int last = dwarf_child(scope, &child); !last; last = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block)
			print_parameters(&child, address, printed);
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		printf("%s", (*printed)++ ? "," : "");
		print_parameter(&child, address);
	}
}

static void print_instances(Dwarf_Die *die, const char *name, Dwarf_Addr address, int *printed)
{
	int tag = dwarf_tag(die), parameters = 0;
	Dwarf_Addr entry = 0;
	Dwarf_Die child;

	if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && strcmp(dwarf_diename(die) ?: "", name) == 0) {
		Dwarf_Addr base, end;

		if (dwarf_entrypc(die, &entry) != 0)
			dwarf_ranges(die, 0, &base, &entry, &end);
		printf("%s{\"inline\":%d,\"isEntry\":%d,\"view\":%" PRIu64 ",\"line\":%" PRIu64 ",\"params\":[", (*printed)++ ? "," : "",
		       tag == DW_TAG_inlined_subroutine, entry == address, number_of(die, DW_AT_GNU_entry_view),
		       number_of(die, DW_AT_call_line));
		print_parameters(die, address, &parameters);
		printf("]}");
	}
	for (int last = dwarf_child(die, &child); !last; last = dwarf_siblingof(&child, &child))
		print_instances(&child, name, address, printed);
}

static void answer(Dwarf *dwarf, Dwarf_Addr address, const char *name)
{
	Dwarf_Die unit, host;
	Dwarf_Frame *frame;
	Dwarf_Op *operations;
	size_t count = 0;
	int printed = 0, last = 1;

	if (dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &frame) == 0)
		dwarf_frame_cfa(frame, &operations, &count);
	printf("{\"cfa\":");
	print_operations(NULL, operations, count);
	if (dwarf_addrdie(dwarf, address, &unit))
		last = dwarf_child(&unit, &host);
	while (!last && !(dwarf_tag(&host) == DW_TAG_subprogram && dwarf_haspc(&host, address) == 1))
		last = dwarf_siblingof(&host, &host);
	printf(",\"instances\":[");
	if (!last)
		print_instances(&host, name, address, &printed);
	printf("],\"frameBase\":");
	if (last)
		printf("[]");
	else
		print_entries(&host, DW_AT_frame_base, address);
	printf("}\n");
}

int main(int count, char **words)
{
	Dwarf *dwarf = count == 2 ? dwarf_begin(open(words[1], O_RDONLY), DWARF_C_READ) : NULL;
	char name[1024];
	Dwarf_Addr address;
	GElf_Shdr header;
	size_t names;

	if (!dwarf || elf_getshdrstrndx(dwarf_getelf(dwarf), &names) != 0)
		return 1;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(dwarf_getelf(dwarf), section));) {
		const char *section_name = elf_strptr(dwarf_getelf(dwarf), names, gelf_getshdr(section, &header)->sh_name);

		if (strcmp(section_name, ".debug_loclists") == 0)
			location_lists = elf_getdata(section, NULL)->d_buf;
	}
	while (scanf("%" SCNx64 " %1023s", &address, name) == 2)
		answer(dwarf, address, name);
	return 0;
}
