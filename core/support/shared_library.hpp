#pragma once

#include <string>

namespace lockstep {

/// A library that is loaded when it is first needed, so that a program starts without it. It stays loaded.
class SharedLibrary {
 public:
  /// Loads `soname` as the dynamic linker would, or else from `folder`, where the build found it. Throws
  /// `EnvironmentError` if neither works.
  SharedLibrary(std::string soname, const std::string& folder);

  /// Throws `EnvironmentError` if the library has no such function.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const;

  std::string soname_;
  void* handle_;
};

}  // namespace lockstep

/// Declares a member that points to the function `name` of the `SharedLibrary` called `library`, with the
/// type that the library's header gives it. A name that the header maps to another, as cublasDgemm to
/// cublasDgemm_v2, is expanded first.
#define LOCKSTEP_LOADED_FUNCTION(name) LOCKSTEP_LOADED_SYMBOL(name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define LOCKSTEP_LOADED_SYMBOL(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
