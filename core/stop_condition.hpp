// A value that a step leaves in memory, and that says whether the run is over.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/portable.hpp>

namespace lockstep {

/// It is tested after every step, as by `do step(); while (!stop);`.
struct StopCondition {
  struct Test {
    enum class When { set, clear, below };

    When when;
    std::size_t bytes;  ///< of the value
    double limit = 0;

    /// A NaN is below every limit, since no further step would mend it.
    LOCKSTEP_HD bool operator()(const std::byte* at) const {
      if (when == When::below) {
        const double number = bytes == sizeof(float) ? *reinterpret_cast<const float*>(at)
                                                     : *reinterpret_cast<const double*>(at);
        return !(number >= limit);
      }
      bool is_set = false;
      for (std::size_t i = 0; i < bytes; ++i) is_set = is_set || at[i] != std::byte{};
      return is_set == (when == When::set);
    }
    bool operator==(const Test& other) const {
      return when == other.when && bytes == other.bytes && limit == other.limit;
    }
  };

  Range value;
  Test test;

  bool operator==(const StopCondition& other) const { return value == other.value && test == other.test; }
};

namespace detail {

template <class T>
Array<T> one_value(const Array<T>& array) {
  return array;
}
template <class T>
Array<T> one_value(T* device_pointer) {
  return Array<T>::borrowed(Place::device, device_pointer, 1);
}

template <StopCondition::Test::When When, class T>
StopCondition stop_when(const Array<T>& value, double limit = 0) {
  if constexpr (When == StopCondition::Test::When::below) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "it must be a float or a double");
  } else {
    static_assert(std::is_integral_v<T>, "a flag must be a bool or an integer");
  }
  return {value.range(0, 1), {When, sizeof(T), limit}};
}

}  // namespace detail

// Each takes a device pointer, or an `Array` whose first element it tests.

/// The run ends after the first step that leaves the flag non-zero.
template <class Value>
StopCondition stop_when_set(const Value& flag) {
  return detail::stop_when<StopCondition::Test::When::set>(detail::one_value(flag));
}

/// The run ends after the first step that leaves the flag zero.
template <class Value>
StopCondition stop_when_clear(const Value& flag) {
  return detail::stop_when<StopCondition::Test::When::clear>(detail::one_value(flag));
}

/// The run ends after the first step that leaves the value below `limit`.
template <class Value>
StopCondition stop_when_below(const Value& value, double limit) {
  return detail::stop_when<StopCondition::Test::When::below>(detail::one_value(value), limit);
}

}  // namespace lockstep
