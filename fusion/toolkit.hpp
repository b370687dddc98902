// NVRTC compiles the source of a fused kernel, and nvJitLink inlines the functors into it. Neither needs a
// GPU.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lockstep/core/error.hpp>

namespace lockstep::fusion {

/// With the log of the tool.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// Why this build cannot compile at run time, if it cannot.
std::optional<std::string> why_no_compiler();

/// Without the last, the linker would replace a variable that only the host writes by its first value.
inline constexpr std::array link_options{
    "-lto", "-ptx", "-fma=0", "-kernels-used=fused", "-no-cache", "-variables-used=*"};

// These throw `NotSupported` if a library cannot be loaded.

/// What NVRTC has made. The options decide which of these are empty.
struct Compilation {
  std::string ir, ptx, cubin;
};
Compilation compile_source(const std::string& source, const char* name,
                           const std::vector<const char*>& options);

/// The PTX of the kernel `fused`, with the LTO IR of `fatbins` linked in.
std::string link(const std::string& source, std::span<const std::string_view> fatbins, int architecture);
std::string assemble(const std::string& ptx, int architecture);
/// The kernel `fused` of a cubin. It stays loaded.
const void* load_kernel(const std::string& cubin);

}  // namespace lockstep::fusion
