#include <algorithm>
#include <sstream>

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <lockstep/core/support/call_stack.hpp>
#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/symbols.hpp>

namespace lockstep {
namespace {

struct Frame {
  explicit Frame(void* address) {
    Dl_info info{};
    link_map* module = nullptr;
    if (dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return;
    symbol = info.dli_sname != nullptr ? info.dli_sname : "";
    file = *module->l_name != '\0' ? module->l_name : fmt::format("/proc/{}/exe", getpid());
    offset = reinterpret_cast<std::uintptr_t>(address) - 1 - module->l_addr;
  }

  std::string symbol, file;
  std::uintptr_t offset = 0;  ///< of the call
};

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_in_a_cuda_library(void* address) {
  const std::string file = Frame(address).file;
  return starts_with_any(
      file.substr(file.rfind('/') + 1),
      {"libcuda", "libcublas", "libcusparse", "libcufft", "libcusolver", "libcurand", "libcudnn", "libnccl"});
}

}  // namespace

CallStack CallStack::here() {
  CallStack stack;
  stack.frames_.resize(64);
  stack.frames_.resize(backtrace(stack.frames_.data(), static_cast<int>(stack.frames_.size())));
  return stack;
}

std::string CallStack::library_call() const {
  const auto call = std::find_if(frames_.rbegin(), frames_.rend(), [](void* address) {
    return starts_with_any(Frame(address).symbol,
                           {"cublas", "cusparse", "cufft", "cusolver", "curand", "cudnn", "nccl"});
  });
  return call != frames_.rend() ? Frame(*call).symbol : "";
}

std::string CallStack::call_site() const {
  const auto first = std::find_if(frames_.rbegin(), frames_.rend(), is_in_a_cuda_library).base();
  if (first == frames_.end()) return "";
  const std::string file = Frame(*first).file;
  std::vector<std::string> command{"/usr/bin/env", "addr2line", "--functions", "--inlines", "--exe", file};
  for (auto address = first; address != frames_.end() && Frame(*address).file == file; ++address)
    command.push_back(fmt::format("{:#x}", Frame(*address).offset));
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
    line = line.substr(0, line.find(" (discriminator"));
    if (!line.ends_with(":?") && !line.ends_with(":0")) return "at " + line.substr(line.rfind('/') + 1);
    return starts_with_any(function, {"std::"}) ? "in the step itself" : "in " + function;
  }
  return "";
}

}  // namespace lockstep
