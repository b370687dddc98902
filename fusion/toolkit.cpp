#include <vector>

#include <fmt/format.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/support/shared_library.hpp>
#include <lockstep/fusion/toolkit.hpp>

namespace lockstep::fusion {
namespace {

struct Nvrtc {
  SharedLibrary library{LOCKSTEP_NVRTC_SONAME, LOCKSTEP_NVRTC_FOLDER};

  LOCKSTEP_LOADED_FUNCTION(nvrtcCompileProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcCreateProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcDestroyProgram);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetCUBIN);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetCUBINSize);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetLTOIR);
  LOCKSTEP_LOADED_FUNCTION(nvrtcGetLTOIRSize);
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
    library.load_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  }
};

struct JitLink {
  SharedLibrary library{LOCKSTEP_NVJITLINK_SONAME, LOCKSTEP_NVJITLINK_FOLDER};

  LOCKSTEP_LOADED_FUNCTION(nvJitLinkAddData);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkComplete);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkCreate);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkDestroy);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetErrorLog);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetErrorLogSize);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetLinkedCubin);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetLinkedCubinSize);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetLinkedPtx);
  LOCKSTEP_LOADED_FUNCTION(nvJitLinkGetLinkedPtxSize);
};

template <class Library>
const Library& loaded() try {
  static const Library library;
  return library;
} catch (const EnvironmentError& error) {
  throw NotSupported(fmt::format("it needs NVRTC and nvJitLink, but {}", error.what()));
}

/// Both libraries hand out bytes through a pair of functions, and call success 0.
template <class Handle, class GetSize, class Get>
std::string fetch(Handle handle, GetSize get_size, Get get) {
  std::size_t size = 0;
  if (get_size(handle, &size) != 0) return {};
  std::string bytes(size, '\0');
  return get(handle, bytes.data()) == 0 ? bytes : std::string();
}

class JitLinker {
 public:
  JitLinker(int architecture, std::vector<const char*> options) {
    const std::string target = fmt::format("-arch=sm_{}", architecture);
    options.push_back(target.c_str());
    if (api_.nvJitLinkCreate(&handle_, options.size(), options.data()) != NVJITLINK_SUCCESS)
      throw CompileError("nvJitLink does not accept " + target);
  }
  ~JitLinker() { api_.nvJitLinkDestroy(&handle_); }
  JitLinker(const JitLinker&) = delete;
  JitLinker& operator=(const JitLinker&) = delete;

  void add(nvJitLinkInputType type, std::string_view bytes) const {
    check(api_.nvJitLinkAddData(handle_, type, bytes.data(), bytes.size(), "fused"));
  }
  [[nodiscard]] std::string ptx() const {
    check(api_.nvJitLinkComplete(handle_));
    return fetch(handle_, api_.nvJitLinkGetLinkedPtxSize, api_.nvJitLinkGetLinkedPtx);
  }
  [[nodiscard]] std::string cubin() const {
    check(api_.nvJitLinkComplete(handle_));
    return fetch(handle_, api_.nvJitLinkGetLinkedCubinSize, api_.nvJitLinkGetLinkedCubin);
  }

 private:
  void check(nvJitLinkResult result) const {
    if (result != NVJITLINK_SUCCESS)
      throw CompileError("nvJitLink: " +
                         fetch(handle_, api_.nvJitLinkGetErrorLogSize, api_.nvJitLinkGetErrorLog));
  }

  const JitLink& api_ = loaded<JitLink>();
  nvJitLinkHandle handle_ = nullptr;
};

}  // namespace

std::optional<std::string> why_no_compiler() { return std::nullopt; }

Compilation compile_source(const std::string& source, const char* name,
                           const std::vector<const char*>& options) {
  const auto& api = loaded<Nvrtc>();
  nvrtcProgram program = nullptr;
  if (api.nvrtcCreateProgram(&program, source.c_str(), name, 0, nullptr, nullptr) != NVRTC_SUCCESS)
    throw CompileError("NVRTC could not start");
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  if (api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS)
    throw CompileError("NVRTC: " + fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  const std::string ptx = fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  return {fetch(program, api.nvrtcGetLTOIRSize, api.nvrtcGetLTOIR), ptx.substr(0, ptx.find('\0')),
          fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)};
}

std::string link(const std::string& source, std::span<const std::string_view> fatbins, int architecture) {
  const JitLinker linker(architecture, {link_options.begin(), link_options.end()});
  const std::string target = fmt::format("-arch=compute_{}", architecture);
  const std::string ir =
      compile_source(source, "fused.cu",
                     {target.c_str(), "-dlto", "-rdc=true", "-fmad=false", "-w", "--minimal"})
          .ir;
  linker.add(NVJITLINK_INPUT_LTOIR, ir);
  for (const std::string_view fatbin : fatbins) linker.add(NVJITLINK_INPUT_FATBIN, fatbin);
  return linker.ptx();
}

std::string assemble(const std::string& ptx, int architecture) {
  const JitLinker linker(architecture, {"-Xptxas=-fmad=false", "-no-cache"});
  linker.add(NVJITLINK_INPUT_PTX, ptx);
  return linker.cubin();
}

const void* load_kernel(const std::string& cubin) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  LOCKSTEP_CUDA_CHECK(cudaLibraryGetKernel(&kernel, library, "fused"));
  return kernel;
}

}  // namespace lockstep::fusion
