// The addon's entry point. It holds thin handles on libbpf and perf events and no policy; src/trace/addon.ts types it.

#include "addon.h"

#include <uv.h>

#include <cerrno>
#include <cstring>

// The kernel's internal "not supported", which BPF calls leak and the C library cannot name.
static constexpr int KERNEL_ENOTSUPP = 524;

Napi::Error systemError(Napi::Env env, int number, const std::string &call) {
  if (number == KERNEL_ENOTSUPP) number = ENOTSUP;
  char buffer[64];
  std::string name = uv_err_name_r(-number, buffer, sizeof(buffer));
  if (name[0] != 'E') name = "E" + std::to_string(number);
  Napi::Error error = Napi::Error::New(env, name + ": " + strerror(number) + ", " + call);
  error.Set("code", name);
  error.Set("syscall", call);
  return error;
}

int checked(Napi::Env env, long result, const std::string &call) {
  if (result < 0) throw systemError(env, errno, call);
  return static_cast<int>(result);
}

int32_t toInt(const Napi::Value &value) { return value.As<Napi::Number>().Int32Value(); }

uint64_t toWord(const Napi::Value &bigint) {
  bool lossless;
  return bigint.As<Napi::BigInt>().Uint64Value(&lossless);
}

std::string toText(const Napi::Value &value) { return value.As<Napi::String>().Utf8Value(); }

static Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  exportBpfObject(env, exports);
  exportEvents(env, exports);
  exportFeatures(env, exports);
  exportUprobes(env, exports);
  return exports;
}

NODE_API_MODULE(inlinetrace, initialize)
