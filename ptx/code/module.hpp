#pragma once

#include <optional>

#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

/// The PTX of one translation unit. The body of a function is parsed only when it is asked for.
class Module {
 public:
  /// Throws `NotSupported` for text that it cannot read.
  explicit Module(std::string text, std::string machine_code = "");
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::string cubin;  ///< that the GPU runs; empty if that is not known

  /// The symbols of its kernels.
  [[nodiscard]] const std::vector<std::string>& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<Variable>& variables() const { return variables_; }
  /// The statement that declares a variable, with its initial values and without its linkage.
  [[nodiscard]] std::string_view declaration_of(const std::string& variable) const {
    return declarations_.at(variable);
  }
  /// Nothing if the module has no body for it. Throws `NotSupported` for a body that it cannot read.
  [[nodiscard]] std::optional<Function> function(const std::string& symbol) const;

 private:
  struct Unparsed {
    Function heading;
    std::string_view body;
  };

  std::string text_;
  std::vector<std::string> kernels_;
  std::vector<Variable> variables_;
  std::map<std::string, std::string_view> declarations_;
  std::map<std::string, Unparsed> functions_;
  std::map<std::int64_t, std::string> files_;
};

/// Strings, and the tables of the math library.
inline bool is_compilers_own(const std::string& variable) {
  return variable.starts_with("$str") || variable.starts_with("__unnamed_") ||
         variable.find("__cudart_") != std::string::npos;
}

}  // namespace lockstep::ptx
