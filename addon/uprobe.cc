// The calls that only uprobes need.

#include "addon.h"

void exportUprobes(Napi::Env, Napi::Object) {}
