// A user's own solver, described once. docs/library.md is the guide.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include <lockstep/core/plan.hpp>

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

  std::string name;
  double fallback, low, high;
  bool is_whole;
};

/// The values of one case, checked, and where it is to run.
class Settings {
 public:
  Settings(Place place, std::map<std::string, double> values) : place_(place), values_(std::move(values)) {}

  [[nodiscard]] Place place() const { return place_; }
  /// Both throw `InputError` for a name that is not among the parameters.
  [[nodiscard]] double real(const std::string& name) const;
  [[nodiscard]] std::int64_t whole(const std::string& name) const {
    return static_cast<std::int64_t>(real(name));
  }

 private:
  Place place_;
  std::map<std::string, double> values_;
};

/// An array that carries over from step to step. It is compared, hashed and stored as doubles.
struct StateArray {
  template <class T>
  StateArray(std::string label, const Array<T>& values)
      : name(std::move(label)),
        range(values.range()),
        widen([](std::span<const std::byte> bytes) {
          const auto* first = reinterpret_cast<const T*>(bytes.data());
          return std::vector<double>(first, first + bytes.size() / sizeof(T));
        }),
        narrow([](std::span<const double> wide) {
          std::vector<std::byte> bytes(wide.size() * sizeof(T));
          std::transform(wide.begin(), wide.end(), reinterpret_cast<T*>(bytes.data()),
                         [](double value) { return static_cast<T>(value); });
          return bytes;
        }) {
    static_assert(std::is_same_v<T, double> || (std::is_arithmetic_v<T> && sizeof(T) <= 4),
                  "a double must hold each value exactly");
  }

  std::string name;
  Range range;
  std::vector<double> (*widen)(std::span<const std::byte>);
  std::vector<std::byte> (*narrow)(std::span<const double>);  ///< its inverse
};

struct Solver {
  Plan step;  ///< the same for every step
  std::vector<StateArray> state;
};

struct Definition {
  std::string name;  ///< of the workload, of its table of keys, and of the case that has the defaults
  /// Makes the arrays at `settings.place()`, and the plan. It runs nothing, and is called for each run.
  std::function<Solver(const Settings& settings)> build;
  std::vector<Parameter> parameters{};  ///< `steps` is added to them
  std::int64_t steps = 1000;            ///< its default
  std::int64_t verify_steps = 10;
  bool device_only = false;  ///< some operation has no code for a CPU, so `stream` is the reference
};

/// An operation that launches kernels in the caller's own way. `enqueue` gets a cudaStream_t, and must queue
/// all its work there, without a wait or an allocation.
Op launch(std::string name, std::function<void(CUstream_st*)> enqueue, std::vector<Range> reads,
          std::vector<Range> writes);

}  // namespace lockstep
