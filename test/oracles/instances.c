// Lists every inline instance of an ELF file as libdw sees it, one a line, separated by tabs:
// section, offset of the entry in it, name, declared line, parent's name, call file, call line, call column.

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <stdio.h>

static Dwfl_Module *module;
static Dwarf_Addr bias;

static Dwarf_Word number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);
	return value;
}

static void print_entry(Dwarf_Die *die)
{
	Dwarf_Addr address, base, end, section_bias;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (dwarf_entrypc(die, &address) == 0 || dwarf_ranges(die, 0, &base, &address, &end) > 0) {
		address += bias;
		section = dwfl_module_address_section(module, &address, &section_bias);
	}
	if (!section) {
		printf("none\t0");
		return;
	}
	Elf *elf = dwfl_module_getelf(module, &section_bias);
	elf_getshdrstrndx(elf, &names);
	printf("%s\t%lu", elf_strptr(elf, names, gelf_getshdr(section, &header)->sh_name), address);
}

static void walk(Dwarf_Die *outer, const char *parent, Dwarf_Files *files)
{
	Dwarf_Die die;

	for (int done = dwarf_child(outer, &die); !done; done = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		const char *name = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ? dwarf_diename(&die) : parent;

		if (tag == DW_TAG_inlined_subroutine) {
			print_entry(&die);
			printf("\t%s\t%lu\t%s\t%s\t%lu\t%lu\n", name, number(&die, DW_AT_decl_line), parent,
			       dwarf_filesrc(files, number(&die, DW_AT_call_file), NULL, NULL),
			       number(&die, DW_AT_call_line), number(&die, DW_AT_call_column));
		}
		if (tag != DW_TAG_structure_type && tag != DW_TAG_enumeration_type)
			walk(&die, name, files);
	}
}

int main(int count, char **words)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_build_id_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	Dwfl *session = dwfl_begin(&callbacks);

	module = count == 2 ? dwfl_report_offline(session, "", words[1], -1) : NULL;
	if (!module || dwfl_report_end(session, NULL, NULL) != 0 || !dwfl_module_getdwarf(module, &bias)) {
		fprintf(stderr, "instances: %s\n", dwfl_errmsg(-1));
		return 1;
	}
	for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));) {
		Dwarf_Files *files = NULL;

		dwarf_getsrcfiles(unit, &files, NULL);
		walk(unit, "", files);
	}
	return 0;
}
