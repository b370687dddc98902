// A user's own solver, described once. docs/library.md is the guide.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <lockstep/core/field.hpp>
#include <lockstep/core/plan.hpp>
#include <lockstep/core/step_cost.hpp>
#include <lockstep/core/stop_condition.hpp>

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

/// An array that carries over from step to step, of any trivially copyable type.
struct StateArray {
  template <class T>
  StateArray(std::string label, const Array<T>& values)
      : name(std::move(label)), range(values.range()), type(ElementType::of<T>()) {}

  StateArray(std::string label, Range bytes, const ElementType& elements)
      : name(std::move(label)), range(std::move(bytes)), type(elements) {}

  /// The same array, in which a NaN or an infinity is no fault.
  [[nodiscard]] StateArray allow_not_finite() const {
    StateArray allowed = *this;
    allowed.may_be_not_finite = true;
    return allowed;
  }
  [[nodiscard]] std::vector<double> widen(std::span<const std::byte> bytes) const {
    return lockstep::widen(type.scalar, bytes);
  }

  std::string name;
  Range range;
  ElementType type;
  bool may_be_not_finite = false;
};

/// `count` elements of the caller's device memory, as an array of the state. It touches no device.
template <class T>
StateArray borrow(std::string name, T* device_pointer, std::size_t count) {
  static_assert(!std::is_void_v<T> && !std::is_const_v<T>, "pass a pointer to the type that the step writes");
  return {std::move(name), Array<T>::borrowed(Place::device, device_pointer, count)};
}

struct Solver {
  Plan step;  ///< the same for every step
  std::vector<StateArray> state;
  std::optional<StopCondition> stop{};
  /// If it is given, its first element holds the number of steps done, from 0, for the kernels to read.
  Array<std::int64_t> step_number{};
  /// Lockstep puts here every array that `build` has made, so that each lives as long as the run.
  std::vector<std::shared_ptr<Buffer>> arrays{};
};

/// A run that has ended, on the host.
struct FinalState {
  Settings settings;
  std::int64_t steps = 0;
  Fields fields{};

  /// An array of the state. Throws `InputError` unless it has that name and that type.
  template <class T>
  [[nodiscard]] std::vector<T> array(const std::string& name) const {
    const std::vector<std::byte> bytes = bytes_of(name, ElementType::of<T>());
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }

 private:
  [[nodiscard]] std::vector<std::byte> bytes_of(const std::string& name, const ElementType& type) const;
};

/// A check against a known answer. It passes if `error` returns at most `limit`.
struct Accuracy {
  std::string name;
  std::function<double(const FinalState&)> error;
  double limit = 0;
  std::int64_t steps = 0;  ///< after which it is made; 0 for the whole case
};

struct Adopted;

struct Definition {
  std::string name;  ///< of the workload, of its table of keys, and of the case that has the defaults
  /// Makes the arrays at `settings.place()`, and the plan. It runs nothing, and is called for each run.
  std::function<Solver(const Settings& settings)> build;
  std::vector<Parameter> parameters{};  ///< `steps` is added to them
  std::int64_t steps = 1000;            ///< its default
  std::int64_t verify_steps = 10;
  bool device_only = false;  ///< some operation has no code for a CPU, so `stream` is the reference
  std::optional<Tolerance> tolerance{};  ///< for atomic sums; without it, every bit must agree
  std::vector<Accuracy> accuracy{};
  std::function<StepCost(const Settings& settings)> cost{};
  std::int64_t period = 0;                   ///< of what its `launch` operations queue, as in `Adopted`
  std::shared_ptr<const Adopted> adopted{};  ///< in place of `build`; `definition_of` sets it
};

/// An operation that launches kernels in the caller's own way. `enqueue` gets a cudaStream_t, and must queue
/// all its work there, without a wait or an allocation.
Op launch(std::string name, std::function<void(CUstream_st*)> enqueue, std::vector<Range> reads,
          std::vector<Range> writes);

}  // namespace lockstep
