#include <dlfcn.h>
#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep {

SharedLibrary::SharedLibrary(std::string soname, const std::string& folder)
    : soname_(std::move(soname)), handle_(dlopen(soname_.c_str(), RTLD_LAZY)) {
  if (handle_ == nullptr) handle_ = dlopen((folder + "/" + soname_).c_str(), RTLD_LAZY);
  if (handle_ == nullptr)
    throw EnvironmentError(fmt::format(
        "cannot load {} ({}); install it, or add its folder to LD_LIBRARY_PATH", soname_, dlerror()));
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    throw EnvironmentError(fmt::format(
        "{} has no function {}; it is older than the one that Lockstep was built with", soname_, name));
  return address;
}

}  // namespace lockstep
