// The arrays of a user's solver, and checks of what they hold in the end.
#pragma once

#include <cstring>

#include <lockstep/adopt/settings.hpp>
#include <lockstep/core/field.hpp>

namespace lockstep {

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
  /// The same array, with this tolerance in place of the solver's.
  [[nodiscard]] StateArray within(Tolerance own) const {
    StateArray tolerant = *this;
    tolerant.tolerance = own;
    return tolerant;
  }

  std::string name;
  Range range;
  ElementType type;
  bool may_be_not_finite = false;
  std::optional<Tolerance> tolerance{};
};

/// `count` elements of the caller's device memory, as an array of the state. It touches no device.
template <class T>
StateArray borrow(std::string name, T* device_pointer, std::size_t count) {
  static_assert(!std::is_void_v<T> && !std::is_const_v<T>, "pass a pointer to the type that the step writes");
  return {std::move(name), Array<T>::borrowed(Place::device, device_pointer, count)};
}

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

}  // namespace lockstep
