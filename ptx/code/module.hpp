#pragma once

#include <optional>

#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

/// The PTX of one translation unit. The body of a function is parsed only when it is asked for.
class Module {
 public:
  /// Throws `NotSupported` for text that it cannot read.
  explicit Module(std::string text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// The symbols of its kernels.
  [[nodiscard]] const std::vector<std::string>& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<Variable>& variables() const { return variables_; }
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
  std::map<std::string, Unparsed> functions_;
  std::map<std::int64_t, std::string> files_;
};

}  // namespace lockstep::ptx
