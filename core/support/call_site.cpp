#include <algorithm>
#include <array>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/core/support/call_site.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/symbols.hpp>

namespace lockstep {
namespace {

using Frame = CallStack::Frame;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_in_a_cuda_library(const Frame& frame) {
  return starts_with_any(frame.file.substr(frame.file.rfind('/') + 1),
                         {"libcuda", "libcupti", "libcublas", "libcusparse", "libcufft", "libcusolver",
                          "libcurand", "libcudnn", "libnccl"});
}

/// For inlined code, addr2line may give the name of the function round it.
bool is_in_a_header_of_cuda(std::string_view line) {
  return std::ranges::any_of(std::array{"/cuda_runtime.h:", "/thrust/", "/cub/", "/cccl/"},
                             [&](const char* part) { return line.find(part) != std::string_view::npos; });
}

}  // namespace

std::string library_call(const std::vector<Frame>& frames) {
  const auto call = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return starts_with_any(frame.symbol,
                           {"cublas", "cusparse", "cufft", "cusolver", "curand", "cudnn", "nccl"});
  });
  return call != frames.rend() ? call->symbol : "";
}

std::string call_site(const std::vector<Frame>& frames) {
  const auto first = std::find_if(frames.rbegin(), frames.rend(), is_in_a_cuda_library).base();
  if (first == frames.end()) return "";
  std::vector<std::string> command{"/usr/bin/env", "addr2line", "--functions",
                                   "--inlines",    "--exe",     first->file};
  for (auto frame = first; frame != frames.end() && frame->file == first->file; ++frame)
    command.push_back(fmt::format("{:#x}", frame->offset));
  const ChildProcess resolver(command, "/");
  constexpr double most_seconds = 20;
  if (const auto end = resolver.wait(most_seconds); !end || end->status != 0) return "";

  // The runtime, and the templates of the toolkit, are linked into the program.
  std::istringstream lines(resolver.output());
  for (std::string symbol, line; std::getline(lines, symbol) && std::getline(lines, line);) {
    const std::string function = kernel_name(symbol.c_str());
    if (starts_with_any(function, {"??", "cuda", "__cuda", "libcudart", "__device_stub",
                                   "thrust::", "cub::", "lockstep::CallStack"}))
      continue;
    if (is_in_a_header_of_cuda(line)) continue;
    line = line.substr(0, line.find(" (discriminator"));
    if (!line.ends_with(":?") && !line.ends_with(":0")) return "at " + line.substr(line.rfind('/') + 1);
    return starts_with_any(function, {"std::"}) ? "in the step itself" : "in " + function;
  }
  return "";
}

}  // namespace lockstep
