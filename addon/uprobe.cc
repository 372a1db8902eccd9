// The calls that only uprobes need.

#include <bpf/bpf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "addon.h"

// Two functions for the canary. The kernel emulates a push or a return, and has to single-step a move, which costs much more.
extern "C" void inlinetrace_emulated();
extern "C" void inlinetrace_stepped();
#ifdef __x86_64__
asm(".pushsection .text\n"
    ".globl inlinetrace_emulated, inlinetrace_stepped\n"
    ".hidden inlinetrace_emulated, inlinetrace_stepped\n"
    "inlinetrace_emulated: push %rax; pop %rax; ret\n"
    "inlinetrace_stepped: mov %rdi, %rax; ret\n"
    ".popsection");
#else
asm(".pushsection .text\n"
    ".globl inlinetrace_emulated, inlinetrace_stepped\n"
    ".hidden inlinetrace_emulated, inlinetrace_stepped\n"
    ".balign 4\n"
    "inlinetrace_emulated: ret\n"
    "inlinetrace_stepped: mov x1, x0; ret\n"
    ".popsection");
#endif

namespace {

// BPF_TRACE_UPROBE_MULTI and its part of `union bpf_attr`, from Linux 6.6. Debian 12's headers and libbpf are older.
constexpr uint32_t UPROBE_MULTI = 48;
struct MultiLinkRequest {
  uint32_t program, target, attachType, linkFlags;
  uint64_t path, offsets, semaphores, cookies;
  uint32_t count, flags, pid, padding;
};

long createMultiLink(int program, const char *path, const uint64_t *offsets, const uint64_t *cookies, size_t count,
                     int pid) {
  MultiLinkRequest request = {};
  request.program = program;
  request.attachType = UPROBE_MULTI;
  request.path = reinterpret_cast<uintptr_t>(path);
  request.offsets = reinterpret_cast<uintptr_t>(offsets);
  request.cookies = reinterpret_cast<uintptr_t>(cookies);
  request.count = count;
  request.pid = pid;
  return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

Napi::Value linkUprobes(const Napi::CallbackInfo &info) {
  auto offsets = info[2].As<Napi::BigUint64Array>(), cookies = info[3].As<Napi::BigUint64Array>();
  if (offsets.ElementLength() != cookies.ElementLength()) throw systemError(info.Env(), EINVAL, "linkUprobes");
  long link = createMultiLink(toInt(info[0]), toText(info[1]).c_str(), offsets.Data(), cookies.Data(),
                              offsets.ElementLength(), toInt(info[4]));
  return Napi::Number::New(info.Env(), checked(info.Env(), link, "BPF_LINK_CREATE"));
}

// Asks for links on a folder, which can never succeed, and tells the kernel's abilities from how it fails.
Napi::Value uprobeMultiSupport(const Napi::CallbackInfo &info) {
  const bpf_insn returnZero[] = {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  bpf_prog_load_opts options = {};
  options.sz = sizeof(options);
  options.expected_attach_type = static_cast<bpf_attach_type>(UPROBE_MULTI);
  int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "it_feature", "Dual MIT/GPL", returnZero, 2, &options);
  const char *support = "none";
  if (program >= 0) {
    const uint64_t zero = 0;
    auto failsWith = [&](int pid, int error) {
      return createMultiLink(program, "/", &zero, &zero, 1, pid) < 0 && errno == error;
    };
    // At first a PID chose one thread and not its process. The commit that mended that ("bpf: fix multi-uprobe PID
    // filtering logic", Linux 6.10) also began to reject a negative PID before looking at the path.
    if (failsWith(0, EBADF)) support = failsWith(-1, EINVAL) ? "full" : "system-wide";
    close(program);
  }
  return Napi::String::New(info.Env(), support);
}

Napi::Value mapFile(const Napi::CallbackInfo &info) {
  void *start = mmap(nullptr, toWord(info[1]), PROT_READ, MAP_PRIVATE, toInt(info[0]), 0);
  if (start == MAP_FAILED) throw systemError(info.Env(), errno, "mmap");
  return Napi::BigInt::New(info.Env(), static_cast<uint64_t>(reinterpret_cast<uintptr_t>(start)));
}

void unmapFile(const Napi::CallbackInfo &info) {
  checked(info.Env(), munmap(reinterpret_cast<void *>(toWord(info[0])), toWord(info[1])), "munmap");
}

// The kernel announces a waiting writer by a signal, and SIGIO would end the process. SIGURG is ignored by default.
Napi::Value takeReadLease(const Napi::CallbackInfo &info) {
  int file = toInt(info[0]);
  return Napi::Boolean::New(info.Env(), fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) == 0);
}

Napi::Value holdsReadLease(const Napi::CallbackInfo &info) {
  return Napi::Boolean::New(info.Env(), fcntl(toInt(info[0]), F_GETLEASE) == F_RDLCK);
}

auto canaryOf(const Napi::Value &form) {
  return toText(form) == "emulated" ? inlinetrace_emulated : inlinetrace_stepped;
}

Napi::Value canaryAddress(const Napi::CallbackInfo &info) {
  return Napi::BigInt::New(info.Env(), static_cast<uint64_t>(reinterpret_cast<uintptr_t>(canaryOf(info[0]))));
}

Napi::Value timeCanary(const Napi::CallbackInfo &info) {
  auto canary = canaryOf(info[0]);
  int count = toInt(info[1]);
  auto began = std::chrono::steady_clock::now();
  for (int turn = 0; turn < count; turn++) canary();
  std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - began;
  return Napi::Number::New(info.Env(), spent.count());
}

}  // namespace

void exportUprobes(Napi::Env env, Napi::Object exports) {
  exports["linkUprobes"] = Napi::Function::New<linkUprobes>(env);
  exports["uprobeMultiSupport"] = Napi::Function::New<uprobeMultiSupport>(env);
  exports["mapFile"] = Napi::Function::New<mapFile>(env);
  exports["unmapFile"] = Napi::Function::New<unmapFile>(env);
  exports["takeReadLease"] = Napi::Function::New<takeReadLease>(env);
  exports["holdsReadLease"] = Napi::Function::New<holdsReadLease>(env);
  exports["canaryAddress"] = Napi::Function::New<canaryAddress>(env);
  exports["timeCanary"] = Napi::Function::New<timeCanary>(env);
}
