#include <bit>
#include <cmath>
#include <stdexcept>

#include <lockstep/ptx/threads/integers.hpp>

namespace lockstep::ptx {
namespace {

using Bits = std::uint64_t;

/// Each case has a loop of its own, which the compiler can vectorize.
template <class Operation>
Value for_each_lane(const Value& a, const Value& b, Operation operation) {
  const Lanes *xs = a.lanes(), *ys = b.lanes();
  if (xs == nullptr && ys == nullptr) return {Bits{operation(*a.constant(), *b.constant())}};
  Lanes results((xs != nullptr ? xs : ys)->size());
  if (xs != nullptr && ys != nullptr) {
    std::ranges::transform(*xs, *ys, results.begin(), operation);
  } else if (xs != nullptr) {
    std::ranges::transform(*xs, results.begin(), [&, y = *b.constant()](Bits x) { return operation(x, y); });
  } else {
    std::ranges::transform(*ys, results.begin(), [&, x = *a.constant()](Bits y) { return operation(x, y); });
  }
  return Value::of(std::move(results));
}

Value divided(bool wants_remainder, Statement::Type type, const Value& a, const Value& b) {
  bool is_by_zero = false;
  const Value result = for_each_lane(a, b, [&](Bits x, Bits y) -> Bits {
    x = extended(x, type);
    y = extended(y, type);
    is_by_zero = is_by_zero || y == 0;
    if (y == 0) return 0;
    if ((x | y) >> 32U == 0) {
      const auto short_x = static_cast<std::uint32_t>(x), short_y = static_cast<std::uint32_t>(y);
      return wants_remainder ? short_x % short_y : short_x / short_y;
    }
    if (!type.is_signed) return wants_remainder ? x % y : x / y;
    const Wide wide_x = static_cast<std::int64_t>(x), wide_y = static_cast<std::int64_t>(y);
    return static_cast<Bits>(wants_remainder ? wide_x % wide_y : wide_x / wide_y);
  });
  return is_by_zero ? Value{Cause::instruction} : result;
}

Value truncated(Statement::Type type, const Value& bits) {
  if (bits.constant() == nullptr) return {Cause::floating_point};
  const double real = type.bits == 64 ? std::bit_cast<double>(*bits.constant())
                                      : std::bit_cast<float>(static_cast<std::uint32_t>(*bits.constant()));
  return std::abs(real) < INT32_MAX ? Value{static_cast<Bits>(static_cast<std::int64_t>(real))}
                                    : Value{Cause::floating_point};
}

}  // namespace

Value computed(Statement::Kind kind, Statement::Type type, const Value& a, const Value& b) {
  using enum Statement::Kind;
  const auto each = [&](auto operation) { return for_each_lane(a, b, operation); };
  const unsigned unused = 64U - type.bits;
  // It has the order of the integers.
  const auto key = [unused, sign = type.is_signed ? Bits{1} << 63U : 0](Bits x) {
    return (x << unused) ^ sign;
  };
  const auto places = [](Bits y) { return static_cast<std::uint32_t>(y); };
  const Statement::Type plain{type.bits};
  switch (kind) {
    case add:
      return each([](Bits x, Bits y) { return x + y; });
    case subtract:
      return each([](Bits x, Bits y) { return x - y; });
    case multiply:
      return each([](Bits x, Bits y) { return x * y; });
    case bit_and:
      return each([=](Bits x, Bits y) { return extended(x & y, plain); });
    case bit_or:
      return each([=](Bits x, Bits y) { return extended(x | y, plain); });
    case bit_xor:
      return each([=](Bits x, Bits y) { return extended(x ^ y, plain); });
    case less:
      return each([=](Bits x, Bits y) -> Bits { return key(x) < key(y) ? 1 : 0; });
    case equal:
      return each([=](Bits x, Bits y) -> Bits { return key(x) == key(y) ? 1 : 0; });
    case minimum:
      return each([=](Bits x, Bits y) { return key(x) < key(y) ? x : y; });
    case maximum:
      return each([=](Bits x, Bits y) { return key(x) < key(y) ? y : x; });
    case convert:
      return each([=](Bits x, Bits /*y*/) { return extended(x, type); });
    case count_ones:
      return each([=](Bits x, Bits /*y*/) -> Bits { return std::popcount(x << unused); });
    case leading_zeros:
      return each([=](Bits x, Bits /*y*/) -> Bits { return std::countl_zero(extended(x, plain)) - unused; });
    case truncate:
      return truncated(type, a);
    case shift_left:
      return each([=](Bits x, Bits y) { return places(y) < type.bits ? x << places(y) : 0; });
    case shift_right:
      return each([=](Bits x, Bits y) -> Bits {
        if (type.is_signed) return static_cast<std::int64_t>(extended(x, type)) >> std::min(places(y), 63U);
        return places(y) < type.bits ? extended(x, type) >> places(y) : 0;
      });
    case multiply_high:
      return each([=](Bits x, Bits y) -> Bits {
        __extension__ using Product = unsigned __int128;
        const auto factor = [=](Bits bits) {
          return type.is_signed ? static_cast<Product>(static_cast<std::int64_t>(extended(bits, type)))
                                : extended(bits, type);
        };
        return static_cast<Bits>(factor(x) * factor(y) >> type.bits);
      });
    case divide:
    case remainder:
      return divided(kind == remainder, type, a, b);
    default:
      throw std::logic_error("not an operation of two integers");
  }
}

}  // namespace lockstep::ptx
