// A plugin for qemu-user that counts the executions of each instruction of a position-independent A64 program. At the
// end it writes them to the file `counts=PATH`: eight bytes for each four of code, from address 0. Debian does not
// package the header, so the few calls that are used are declared here.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INLINE_ADD 0

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*translated)(uint64_t, void *));
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*ended)(uint64_t, void *), void *data);
void qemu_plugin_register_vcpu_insn_exec_inline(void *instruction, int operation, void *counter, uint64_t step);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
uint64_t qemu_plugin_start_code(void), qemu_plugin_end_code(void);

int qemu_plugin_version = 1;
static uint64_t *counters, size;

static void instrument(uint64_t plugin, void *block) {
  if (!counters) {
    size = (qemu_plugin_end_code() - qemu_plugin_start_code()) / 4;
    counters = calloc(size, sizeof(*counters));
  }
  for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); index++) {
    void *instruction = qemu_plugin_tb_get_insn(block, index);
    uint64_t place = (qemu_plugin_insn_vaddr(instruction) - qemu_plugin_start_code()) / 4;
    if (place < size) qemu_plugin_register_vcpu_insn_exec_inline(instruction, INLINE_ADD, &counters[place], 1);
  }
}

static void save(uint64_t plugin, void *file) {
  fwrite(counters, sizeof(*counters), size, file);
  fclose(file);
}

int qemu_plugin_install(uint64_t plugin, const void *machine, int count, char **arguments) {
  FILE *file = count == 1 ? fopen(strchr(arguments[0], '=') + 1, "w") : NULL;
  if (!file) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
  qemu_plugin_register_atexit_cb(plugin, save, file);
  return 0;
}
