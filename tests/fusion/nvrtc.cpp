#include <memory>

#include <fmt/format.h>
#include <nvrtc.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>
#include <lockstep/tests/fusion/nvrtc.hpp>

namespace lockstep::test {
namespace {

struct Nvrtc {
  SharedLibrary library{LOCKSTEP_NVRTC_SONAME, LOCKSTEP_NVRTC_FOLDER};

  LOCKSTEP_LOADED_FUNCTION(nvrtcCompileProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcCreateProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcDestroyProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetCUBIN);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetCUBINSize);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetPTX);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetPTXSize);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetProgramLog);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetProgramLogSize);
  LOCKSTEP_LOADED_FUNCTION(nvrtcVersion);

  /// NVRTC looks for its builtins only on the loader's path.
  Nvrtc() {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    const SharedLibrary builtins(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor),
                                 LOCKSTEP_NVRTC_FOLDER);
  }
};

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS) throw Error("NVRTC gave no output");
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

}  // namespace

Compilation compile_source(const std::string& source, const std::vector<const char*>& options) {
  static const Nvrtc api;
  nvrtcProgram program = nullptr;
  if (api.nvrtcCreateProgram(&program, source.c_str(), "random.cu", 0, nullptr, nullptr) != NVRTC_SUCCESS)
    throw Error("NVRTC could not start");
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  if (api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS)
    throw Error("NVRTC: " + fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  const std::string ptx = fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  return {ptx.substr(0, ptx.find('\0')), fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)};
}

}  // namespace lockstep::test
