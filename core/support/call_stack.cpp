#include <filesystem>

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <lockstep/core/support/call_stack.hpp>

namespace lockstep {

CallStack CallStack::here() {
  CallStack stack;
  stack.addresses_.resize(64);
  stack.addresses_.resize(backtrace(stack.addresses_.data(), static_cast<int>(stack.addresses_.size())));
  return stack;
}

std::vector<CallStack::Frame> CallStack::frames() const {
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  std::vector<Frame> frames;
  for (void* address : addresses_) {
    Dl_info info{};
    link_map* module = nullptr;
    if (dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) continue;
    frames.push_back(
        {info.dli_sname != nullptr ? info.dli_sname : "",
         *module->l_name != '\0' ? std::filesystem::absolute(module->l_name, ignored).string() : program,
         reinterpret_cast<std::uintptr_t>(address) - 1 - module->l_addr});
  }
  return frames;
}

}  // namespace lockstep
