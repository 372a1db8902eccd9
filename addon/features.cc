// Trials of what the running kernel can do. Nothing that they load is ever run.

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "addon.h"

namespace {

// True also if the trial is refused for another reason, such as privilege: the real load then names that reason.
Napi::Value hasHelper(const Napi::CallbackInfo &info) {
  auto helper = static_cast<bpf_func_id>(toInt(info[0]));
  return Napi::Boolean::New(info.Env(), libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, nullptr) != 0);
}

// Where `perf_event.kprobe.missed` ends in `struct bpf_link_info`. Debian 12's headers are older than that field.
constexpr uint32_t END_OF_MISSED = 56;

// A kernel cuts its description of a link to the fields that it has.
Napi::Value describesMissedHits(const Napi::CallbackInfo &info) {
  const bpf_insn returnZero[] = {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  perf_event_attr clock = {};
  clock.size = sizeof(clock);
  clock.type = PERF_TYPE_SOFTWARE;
  clock.sample_period = 1'000'000'000;
  clock.disabled = 1;
  int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "it_feature", "Dual MIT/GPL", returnZero, 2, nullptr);
  int event = syscall(SYS_perf_event_open, &clock, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
  int link = program < 0 || event < 0 ? -1 : bpf_link_create(program, event, BPF_PERF_EVENT, nullptr);
  uint64_t description[END_OF_MISSED / 8] = {};
  uint32_t size = sizeof(description);
  bool describes = link >= 0 && bpf_obj_get_info_by_fd(link, description, &size) == 0 && size == END_OF_MISSED;
  for (int descriptor : {link, event, program}) {
    if (descriptor >= 0) close(descriptor);
  }
  return Napi::Boolean::New(info.Env(), describes);
}

}  // namespace

void exportFeatures(Napi::Env env, Napi::Object exports) {
  exports["hasHelper"] = Napi::Function::New<hasHelper>(env);
  exports["describesMissedHits"] = Napi::Function::New<describesMissedHits>(env);
}
