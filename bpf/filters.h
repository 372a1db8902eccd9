// Whether the run is on, and whether the current task is one of its own. The sampler shares these maps with the probes.

#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "probe.h"

// The kernel lends its memory-reading helpers only to programs under a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};

// The loader sets the number of entries.
#define SHARED_ARRAY(name, value_type)                                                                                 \
  struct {                                                                                                             \
    __uint(type, BPF_MAP_TYPE_ARRAY);                                                                                  \
    __uint(map_flags, BPF_F_MMAPABLE);                                                                                 \
    __uint(max_entries, 1);                                                                                            \
    __type(key, __u32);                                                                                                \
    __type(value, value_type);                                                                                         \
  } name SEC(".maps")

SHARED_ARRAY(it_control, struct control);
SHARED_ARRAY(it_cpus, __u64);

// The command and its descendants, by task_struct address: that needs no field offset, and outlasts the change of ID
// when a thread calls exec.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, __u8);
} it_tasks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, 4);
  __uint(value_size, 4);
} it_cgroup SEC(".maps");

static __always_inline void *element(void *array, __u32 index) {
  return bpf_map_lookup_elem(array, &index);
}

// The process ID in the high half and the thread ID in the low one; 0 for a task of another namespace.
static __always_inline __u64 current_ids(const volatile struct pid_namespace *namespace) {
  if (namespace->inode == 0) return bpf_get_current_pid_tgid();
  struct bpf_pidns_info ids = {};
  bpf_get_ns_current_pid_tgid(namespace->device, namespace->inode, &ids, sizeof(ids));
  return (__u64)ids.tgid << 32 | ids.pid;
}

static __always_inline bool passes_filters(__u32 cpu) {
  __u32 features = settings.features;
  if (features & FILTER_CPU) {
    __u64 *wanted = element(&it_cpus, cpu);
    if (!wanted || !*wanted) return false;
  }
  if (features & (FILTER_PID | FILTER_TID)) {
    __u64 ids = current_ids(&settings.target_namespace);
    if ((features & FILTER_PID) && ids >> 32 != settings.pid) return false;
    if ((features & FILTER_TID) && (__u32)ids != settings.tid) return false;
  }
  if (features & FILTER_TASKS) {
    __u64 task = bpf_get_current_task();
    if (!bpf_map_lookup_elem(&it_tasks, &task)) return false;
  }
  if (features & FILTER_COMM) {
    __u64 comm[COMM_BYTES / 8] = {};
    bpf_get_current_comm(comm, sizeof(comm));
    if (comm[0] != settings.comm[0] || comm[1] != settings.comm[1]) return false;
  }
  return !(features & FILTER_CGROUP) || bpf_current_task_under_cgroup(&it_cgroup, 0) == 1;
}
