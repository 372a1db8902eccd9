// A handle on one libbpf object: settings before loading, then its programs and maps by name.

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "addon.h"

namespace {

// libbpf prints to stderr unless told otherwise. What it says goes into the error's `log`.
thread_local std::string libbpfLog;

int collectLog(libbpf_print_level level, const char *format, va_list arguments) {
  char *text;
  if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0) return 0;
  libbpfLog += text;
  free(text);
  return 0;
}

Napi::Error loggedError(Napi::Env env, const char *call) {
  Napi::Error error = systemError(env, errno, call);
  error.Set("log", libbpfLog);
  libbpfLog.clear();
  return error;
}

class BpfObject : public Napi::ObjectWrap<BpfObject> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "BpfObject",
                       {
                           InstanceMethod<&BpfObject::setMaxEntries>("setMaxEntries"),
                           InstanceMethod<&BpfObject::setKeySize>("setKeySize"),
                           InstanceMethod<&BpfObject::setValueSize>("setValueSize"),
                           InstanceMethod<&BpfObject::setConstant>("setConstant"),
                           InstanceMethod<&BpfObject::enableProgram>("enableProgram"),
                           InstanceMethod<&BpfObject::shareMap>("shareMap"),
                           InstanceMethod<&BpfObject::load>("load"),
                           InstanceMethod<&BpfObject::programDescriptor>("programDescriptor"),
                           InstanceMethod<&BpfObject::copyProgram>("copyProgram"),
                           InstanceMethod<&BpfObject::programMisses>("programMisses"),
                           InstanceMethod<&BpfObject::run>("run"),
                           InstanceMethod<&BpfObject::update>("update"),
                           InstanceMethod<&BpfObject::remove>("remove"),
                           InstanceMethod<&BpfObject::mapMemory>("mmap"),
                           InstanceMethod<&BpfObject::close>("close"),
                       });
  }

  explicit BpfObject(const Napi::CallbackInfo &info) : ObjectWrap(info) {
    libbpf_set_print(collectLog);
    object = bpf_object__open_file(toText(info[0]).c_str(), nullptr);
    if (!object) throw loggedError(info.Env(), "bpf_object__open_file");
    bpf_program *each;
    bpf_object__for_each_program(each, object) bpf_program__set_autoload(each, false);
  }

  // Mappings are left alone here: their buffers may outlive this handle.
  ~BpfObject() override { bpf_object__close(object); }

 private:
  struct Mapping {
    void *start;
    size_t length;
    Napi::Reference<Napi::ArrayBuffer> buffer;
  };

  bpf_object *object = nullptr;
  std::vector<Mapping> mappings;

  bpf_object *opened(Napi::Env env) {
    if (!object) throw Napi::Error::New(env, "the BPF object is closed");
    return object;
  }

  // Every method's first argument names a map or a program.
  bpf_map *mapOf(const Napi::CallbackInfo &info) {
    bpf_map *found = bpf_object__find_map_by_name(opened(info.Env()), toText(info[0]).c_str());
    if (!found) throw Napi::Error::New(info.Env(), "the BPF object has no map " + toText(info[0]));
    return found;
  }

  bpf_program *programOf(const Napi::CallbackInfo &info) {
    bpf_program *found = bpf_object__find_program_by_name(opened(info.Env()), toText(info[0]).c_str());
    if (!found) throw Napi::Error::New(info.Env(), "the BPF object has no program " + toText(info[0]));
    return found;
  }

  void setMaxEntries(const Napi::CallbackInfo &info) {
    checked(info.Env(), bpf_map__set_max_entries(mapOf(info), toInt(info[1])), "bpf_map__set_max_entries");
  }

  void setKeySize(const Napi::CallbackInfo &info) {
    checked(info.Env(), bpf_map__set_key_size(mapOf(info), toInt(info[1])), "bpf_map__set_key_size");
  }

  void setValueSize(const Napi::CallbackInfo &info) {
    checked(info.Env(), bpf_map__set_value_size(mapOf(info), toInt(info[1])), "bpf_map__set_value_size");
  }

  void setConstant(const Napi::CallbackInfo &info) {
    std::string name = toText(info[0]);
    auto value = info[1].As<Napi::Uint8Array>();
    btf *types = bpf_object__btf(opened(info.Env()));
    bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    int sectionId = types && constants ? btf__find_by_name_kind(types, ".rodata", BTF_KIND_DATASEC) : -1;
    const btf_type *section = sectionId > 0 ? btf__type_by_id(types, sectionId) : nullptr;
    for (int index = 0; section && index < btf_vlen(section); index++) {
      const btf_var_secinfo &variable = btf_var_secinfos(section)[index];
      if (name != btf__name_by_offset(types, btf__type_by_id(types, variable.type)->name_off)) continue;
      if (variable.size != value.ByteLength()) break;
      size_t size;
      auto *initial = static_cast<const char *>(bpf_map__initial_value(constants, &size));
      std::string contents(initial, size);
      contents.replace(variable.offset, variable.size, reinterpret_cast<char *>(value.Data()), variable.size);
      checked(info.Env(), bpf_map__set_initial_value(constants, contents.data(), size), "bpf_map__set_initial_value");
      return;
    }
    throw Napi::Error::New(info.Env(), "the BPF object has no constant " + name + " of that size");
  }

  void enableProgram(const Napi::CallbackInfo &info) {
    bpf_program *program = programOf(info);
    checked(info.Env(), bpf_program__set_autoload(program, true), "bpf_program__set_autoload");
    if (info[1].IsUndefined()) return;
    bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(toInt(info[1])));
  }

  void shareMap(const Napi::CallbackInfo &info) {
    int descriptor = bpf_map__fd(Unwrap(info[1].As<Napi::Object>())->mapOf(info));
    // The owner has not created a map that this kernel lacks, and `load` will not either.
    if (descriptor >= 0) checked(info.Env(), bpf_map__reuse_fd(mapOf(info), descriptor), "bpf_map__reuse_fd");
  }

  void load(const Napi::CallbackInfo &info) {
    // A kernel without CONFIG_CGROUPS has no such map type. The code that uses the map is dead unless --cgroup is given.
    bpf_map *map;
    bpf_object__for_each_map(map, opened(info.Env())) {
      if (bpf_map__type(map) == BPF_MAP_TYPE_CGROUP_ARRAY && access("/proc/self/cgroup", F_OK) != 0) {
        bpf_map__set_autocreate(map, false);
      }
    }
    libbpfLog.clear();
    if (bpf_object__load(opened(info.Env())) < 0) throw loggedError(info.Env(), "bpf_object__load");
  }

  Napi::Value programDescriptor(const Napi::CallbackInfo &info) {
    return Napi::Number::New(info.Env(), checked(info.Env(), bpf_program__fd(programOf(info)), "bpf_program__fd"));
  }

  // After `load`, libbpf's instructions name the maps by their descriptors, so a copy shares them all.
  Napi::Value copyProgram(const Napi::CallbackInfo &info) {
    bpf_program *program = programOf(info);
    uint64_t placeholder = toWord(info[1]), value = toWord(info[2]);
    std::vector<bpf_insn> code(bpf_program__insns(program), bpf_program__insns(program) + bpf_program__insn_cnt(program));
    bool found = false;
    for (size_t at = 0; at + 1 < code.size(); at++) {
      if (code[at].code != (BPF_LD | BPF_DW | BPF_IMM) || code[at].src_reg != 0) continue;
      if ((uint64_t{uint32_t(code[at + 1].imm)} << 32 | uint32_t(code[at].imm)) != placeholder) continue;
      code[at].imm = value;
      code[at + 1].imm = value >> 32;
      found = true;
    }
    if (!found) throw Napi::Error::New(info.Env(), "the BPF program " + toText(info[0]) + " has no placeholder");
    int copy = bpf_prog_load(bpf_program__type(program), bpf_program__name(program), "Dual MIT/GPL", code.data(),
                             code.size(), nullptr);
    return Napi::Number::New(info.Env(), checked(info.Env(), copy, "BPF_PROG_LOAD"));
  }

  Napi::Value programMisses(const Napi::CallbackInfo &info) {
    bpf_prog_info details;
    memset(&details, 0, sizeof(details));
    uint32_t size = sizeof(details);
    checked(info.Env(), bpf_obj_get_info_by_fd(bpf_program__fd(programOf(info)), &details, &size), "bpf");
    return Napi::Number::New(info.Env(), details.recursion_misses);
  }

  Napi::Value run(const Napi::CallbackInfo &info) {
    uint64_t argument = toWord(info[1]);
    bpf_test_run_opts options;
    memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.ctx_in = &argument;
    options.ctx_size_in = sizeof(argument);
    checked(info.Env(), bpf_prog_test_run_opts(bpf_program__fd(programOf(info)), &options), "BPF_PROG_TEST_RUN");
    return Napi::Number::New(info.Env(), options.retval);
  }

  void update(const Napi::CallbackInfo &info) {
    auto key = info[1].As<Napi::Uint8Array>();
    auto value = info[2].As<Napi::Uint8Array>();
    int result = bpf_map__update_elem(mapOf(info), key.Data(), key.ByteLength(), value.Data(), value.ByteLength(), 0);
    checked(info.Env(), result, "BPF_MAP_UPDATE_ELEM");
  }

  void remove(const Napi::CallbackInfo &info) {
    auto key = info[1].As<Napi::Uint8Array>();
    int result = bpf_map__delete_elem(mapOf(info), key.Data(), key.ByteLength(), 0);
    if (result != -ENOENT) checked(info.Env(), result, "BPF_MAP_DELETE_ELEM");
  }

  Napi::Value mapMemory(const Napi::CallbackInfo &info) {
    bpf_map *map = mapOf(info);
    bool whole = info.Length() == 1;
    size_t offset = whole ? 0 : toInt(info[1]);
    size_t length = whole ? (size_t{bpf_map__value_size(map)} + 7) / 8 * 8 * bpf_map__max_entries(map) : toInt(info[2]);
    int protection = whole || info[3].ToBoolean() ? PROT_READ | PROT_WRITE : PROT_READ;
    void *start = mmap(nullptr, length, protection, MAP_SHARED, bpf_map__fd(map), offset);
    if (start == MAP_FAILED) throw systemError(info.Env(), errno, "mmap");
    auto buffer = Napi::ArrayBuffer::New(info.Env(), start, length);
    mappings.push_back({start, length, Napi::Persistent(buffer)});
    return buffer;
  }

  void close(const Napi::CallbackInfo &) {
    for (Mapping &mapping : mappings) {
      mapping.buffer.Value().Detach();
      munmap(mapping.start, mapping.length);
    }
    mappings.clear();
    bpf_object__close(object);
    object = nullptr;
  }
};

}  // namespace

void exportBpfObject(Napi::Env env, Napi::Object exports) {
  exports["BpfObject"] = BpfObject::define(env);
  exports["libbpfVersion"] = libbpf_version_string();
}
