// The keys of a user's case, and their values.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/buffer.hpp>

namespace lockstep {

/// A key of the workload's table in a case file, with its default and its limits.
struct Parameter {
  static Parameter whole(std::string name, std::int64_t fallback, std::int64_t low, std::int64_t high) {
    return {std::move(name), static_cast<double>(fallback), static_cast<double>(low),
            static_cast<double>(high), true};
  }
  static Parameter real(std::string name, double fallback, double low, double high) {
    return {std::move(name), fallback, low, high, false};
  }
  /// Without `choices`, it may be any string.
  static Parameter text(std::string name, std::string fallback, std::vector<std::string> choices = {}) {
    return {std::move(name), 0, 0, 0, false, std::move(fallback), std::move(choices)};
  }

  std::string name;
  double fallback, low, high;
  bool is_whole;
  std::optional<std::string> text_fallback{};  ///< set for a string
  std::vector<std::string> choices{};
};

/// The values of one case, checked, and where it is to run.
class Settings {
 public:
  Settings(Place place, std::map<std::string, double> values, std::map<std::string, std::string> texts = {})
      : place_(place), values_(std::move(values)), texts_(std::move(texts)) {}

  [[nodiscard]] Place place() const { return place_; }
  /// These throw `InputError` for a name that is not among the parameters of that kind.
  [[nodiscard]] double real(const std::string& name) const;
  [[nodiscard]] std::int64_t whole(const std::string& name) const {
    return static_cast<std::int64_t>(real(name));
  }
  [[nodiscard]] const std::string& text(const std::string& name) const;

  /// Whether these settings or a copy of them have been asked for `steps`. Those from `at` start afresh.
  [[nodiscard]] bool have_given_steps() const { return *have_given_steps_; }

  /// The same values, for another place.
  [[nodiscard]] Settings at(Place place) const { return {place, values_, texts_}; }
  /// A line "KEY = VALUE" for each.
  [[nodiscard]] std::string to_toml() const;

 private:
  Place place_;
  std::map<std::string, double> values_;
  std::map<std::string, std::string> texts_;
  std::shared_ptr<std::atomic<bool>> have_given_steps_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace lockstep
