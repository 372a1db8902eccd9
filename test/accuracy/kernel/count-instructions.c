/*
 * A plugin for QEMU that counts the executions of each instruction in the guest's modules, which must be loaded
 * without KASLR. The counters are a sparse file, with eight bytes for each byte of code, that the host can read at
 * any time. Debian does not package the header, so the few calls that are used are declared here.
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_MODULE 0xffffffffc0000000
#define SPAN (128 << 20)

typedef struct block block;
typedef struct instruction instruction;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*translated)(uint64_t, block *));
size_t qemu_plugin_tb_n_insns(const block *);
instruction *qemu_plugin_tb_get_insn(const block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const instruction *);
void qemu_plugin_register_vcpu_insn_exec_cb(instruction *, void (*run)(unsigned, void *), int flags, void *data);

int qemu_plugin_version = 1;
static uint64_t *counters;

static void count(unsigned cpu, void *counter)
{
	static void *last;

	/* QEMU starts a `rep` instruction anew for each turn, and a probe fires once. */
	if (counter != last)
		++*(uint64_t *)counter;
	last = counter;
}

static void instrument(uint64_t plugin, block *translated)
{
	for (size_t index = 0; index < qemu_plugin_tb_n_insns(translated); index++) {
		instruction *each = qemu_plugin_tb_get_insn(translated, index);
		uint64_t offset = qemu_plugin_insn_vaddr(each) - FIRST_MODULE;

		if (offset < SPAN)
			qemu_plugin_register_vcpu_insn_exec_cb(each, count, 0, &counters[offset]);
	}
}

/* The one argument is `counters=PATH`. */
int qemu_plugin_install(uint64_t plugin, const void *machine, int argc, char **argv)
{
	const size_t size = SPAN * sizeof(*counters);
	int file = argc == 1 ? open(strchr(argv[0], '=') + 1, O_RDWR | O_CREAT, 0600) : -1;

	if (file < 0 || ftruncate(file, size))
		return 1;
	counters = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
	return counters == MAP_FAILED;
}
