// Perf events, BPF links and the few other system calls that Node lacks. Descriptors are plain, close-on-exec numbers.

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>

#include "addon.h"

namespace {

Napi::Value descriptorOf(Napi::Env env, long result, const char *call) {
  return Napi::Number::New(env, checked(env, result, call));
}

Napi::Value openPerfEvent(const Napi::CallbackInfo &info) {
  auto request = info[0].As<Napi::Object>();
  auto word = [&](const char *name) { return request.Get(name).IsUndefined() ? 0 : toWord(request.Get(name)); };
  bool named = request.Get("config1").IsString();
  std::string name = named ? toText(request.Get("config1")) : "";

  perf_event_attr attributes;
  memset(&attributes, 0, sizeof(attributes));
  attributes.size = sizeof(attributes);
  attributes.type = toInt(request.Get("type"));
  attributes.config = word("config");
  attributes.config1 = named ? reinterpret_cast<uintptr_t>(name.c_str()) : word("config1");
  attributes.config2 = word("config2");
  attributes.bp_type = word("breakpointType");
  attributes.sample_period = word("period") ?: 1;
  if (request.Get("tracksProcesses").ToBoolean()) {
    attributes.mmap = attributes.mmap2 = attributes.build_id = 1;
    attributes.task = attributes.comm = attributes.comm_exec = 1;
    attributes.sample_id_all = attributes.use_clockid = 1;
    attributes.sample_type = PERF_SAMPLE_TIME;
    attributes.clockid = CLOCK_MONOTONIC;
  }
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes.disabled = 1;
  int pid = toInt(request.Get("pid")), cpu = toInt(request.Get("cpu"));
  long result = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
  return descriptorOf(info.Env(), result, "perf_event_open");
}

void enablePerfEvent(const Napi::CallbackInfo &info) {
  auto request = info[1].ToBoolean() ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  checked(info.Env(), ioctl(toInt(info[0]), request, 0), "ioctl");
}

Napi::Value mapPerfRing(const Napi::CallbackInfo &info) {
  size_t length = sysconf(_SC_PAGESIZE) + toInt(info[1]);
  void *start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, toInt(info[0]), 0);
  if (start == MAP_FAILED) throw systemError(info.Env(), errno, "mmap");
  return Napi::ArrayBuffer::New(info.Env(), start, length);
}

void unmapPerfRing(const Napi::CallbackInfo &info) {
  auto ring = info[0].As<Napi::ArrayBuffer>();
  void *start = ring.Data();
  size_t length = ring.ByteLength();
  ring.Detach();
  if (length > 0) munmap(start, length);
}

Napi::Value linkPerfEvent(const Napi::CallbackInfo &info) {
  bpf_link_create_opts options;
  memset(&options, 0, sizeof(options));
  options.sz = sizeof(options);
  options.perf_event.bpf_cookie = info[2].As<Napi::Number>().Int64Value();
  int result = bpf_link_create(toInt(info[0]), toInt(info[1]), BPF_PERF_EVENT, &options);
  return descriptorOf(info.Env(), result, "BPF_LINK_CREATE");
}

Napi::Value setPerfEventProgram(const Napi::CallbackInfo &info) {
  checked(info.Env(), ioctl(toInt(info[1]), PERF_EVENT_IOC_SET_BPF, toInt(info[0])), "PERF_EVENT_IOC_SET_BPF");
  return descriptorOf(info.Env(), fcntl(toInt(info[1]), F_DUPFD_CLOEXEC, 0), "fcntl");
}

Napi::Value linkRawTracepoint(const Napi::CallbackInfo &info) {
  int result = bpf_raw_tracepoint_open(toText(info[1]).c_str(), toInt(info[0]));
  return descriptorOf(info.Env(), result, "BPF_RAW_TRACEPOINT_OPEN");
}

Napi::Value lockByte(const Napi::CallbackInfo &info) {
  std::string mode = toText(info[2]);
  struct flock lock = {};
  lock.l_type = mode == "exclusive" ? F_WRLCK : mode == "shared" ? F_RDLCK : F_UNLCK;
  lock.l_start = info[1].As<Napi::Number>().Int64Value();
  lock.l_len = 1;
  int result = fcntl(toInt(info[0]), F_OFD_SETLK, &lock);
  if (result < 0 && errno != EAGAIN && errno != EACCES) throw systemError(info.Env(), errno, "fcntl");
  return Napi::Boolean::New(info.Env(), result == 0);
}

// Only calls that change nothing, so that this cannot serve as a general syscall().
Napi::Value timeSystemCall(const Napi::CallbackInfo &info) {
  long number = toText(info[0]) == "getsid" ? SYS_getsid : SYS_getpgid;
  int count = toInt(info[1]);
  auto began = std::chrono::steady_clock::now();
  for (int turn = 0; turn < count; turn++) syscall(number, 0);
  std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - began;
  return Napi::Number::New(info.Env(), spent.count());
}

}  // namespace

void exportEvents(Napi::Env env, Napi::Object exports) {
  exports["openPerfEvent"] = Napi::Function::New<openPerfEvent>(env);
  exports["enablePerfEvent"] = Napi::Function::New<enablePerfEvent>(env);
  exports["mapPerfRing"] = Napi::Function::New<mapPerfRing>(env);
  exports["unmapPerfRing"] = Napi::Function::New<unmapPerfRing>(env);
  exports["linkPerfEvent"] = Napi::Function::New<linkPerfEvent>(env);
  exports["setPerfEventProgram"] = Napi::Function::New<setPerfEventProgram>(env);
  exports["linkRawTracepoint"] = Napi::Function::New<linkRawTracepoint>(env);
  exports["lockByte"] = Napi::Function::New<lockByte>(env);
  exports["timeSystemCall"] = Napi::Function::New<timeSystemCall>(env);
}
