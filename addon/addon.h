// What the addon's files share: argument conversion, and errors shaped like Node's own system errors.

#pragma once

#include <napi.h>

#include <cstdint>
#include <string>

// An Error whose `code` is the name of `number` (EINVAL) and whose `syscall` is `call`.
Napi::Error systemError(Napi::Env env, int number, const std::string &call);

// Returns `result` unless it is negative, in which case errno is thrown. libbpf 1.x sets errno too.
int checked(Napi::Env env, long result, const std::string &call);

// Each of these throws if the value has another type.
int32_t toInt(const Napi::Value &value);
uint64_t toWord(const Napi::Value &bigint);
std::string toText(const Napi::Value &value);

void exportBpfObject(Napi::Env env, Napi::Object exports);
void exportEvents(Napi::Env env, Napi::Object exports);
void exportFeatures(Napi::Env env, Napi::Object exports);
void exportUprobes(Napi::Env env, Napi::Object exports);
