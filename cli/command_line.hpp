// The options of one command. Only cli.cpp includes CLI11, which takes longer to compile
// than all commands together.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace lockstep::cli {

struct Option {
  /// The variable that receives the value. A `bool` makes the option a flag, and a vector makes it an option
  /// that may be repeated.
  using Variable = std::variant<bool*, int*, std::int64_t*, double*, std::optional<double>*, std::string*,
                                std::vector<std::string>*, std::vector<int>*>;
  /// No output may be the same file as an input.
  enum class File { none, input, output };

  const char* names;  ///< "--out", "--strategy,--strategies", or without dashes a positional argument
  Variable variable;
  const char* help;
  const char* value_name = nullptr;
  File file = File::none;
  bool required = false;
  bool commas = false;  ///< whether they separate values
  int values = 0;       ///< exactly so many, if not 0
  std::vector<std::string> choices{};
  std::optional<std::pair<double, double>> range{};
  const char* excludes = nullptr;  ///< an option that was added before it
};

class CommandLine {
 public:
  void add(Option option) { options_.push_back(std::move(option)); }
  void add_output(const char* names, std::string& file, const char* help, const char* value_name = "FILE",
                  bool required = false) {
    add({names, &file, help, value_name, Option::File::output, required});
  }

  [[nodiscard]] const std::vector<Option>& options() const { return options_; }

  bool can_record = false;                      ///< the program can
  std::vector<std::string>* program = nullptr;  ///< gets the words after --, if the command wants them

 private:
  std::vector<Option> options_;
};

}  // namespace lockstep::cli
