// Takes the place of toolkit.cpp in a build without NVRTC and nvJitLink.
#include <lockstep/fusion/toolkit.hpp>

namespace lockstep::fusion {
namespace {

constexpr const char* no_compiler = "it needs a build with NVRTC and nvJitLink, of CUDA 12.8 or later";

}  // namespace

std::optional<std::string> why_no_compiler() { return no_compiler; }
std::string link(const std::string& /*source*/, std::span<const std::string_view> /*fatbins*/,
                 int /*architecture*/) {
  throw NotSupported(no_compiler);
}
std::string assemble(const std::string& /*ptx*/, int /*architecture*/) { throw NotSupported(no_compiler); }
const void* load_kernel(const std::string& /*cubin*/) { throw NotSupported(no_compiler); }

}  // namespace lockstep::fusion
