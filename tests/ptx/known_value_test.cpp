// What the evaluator derives for an instruction must hold for every value of its symbols.
#include <random>

#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/known_value.hpp>
#include <lockstep/ptx/threads/integers.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

using ptx::KnownValue;
using ptx::Wide;

/// A register, with its bits at each of some points.
struct SampledRegister {
  KnownValue known;
  ptx::Lanes bits;
};

class RandomIntegers {
 public:
  RandomIntegers(unsigned seed, int bits) : random_(seed), bits_(bits) {
    for (ptx::Symbol& symbol : symbols_) {
      const Wide low = pick({0, 0, 1, 4, -3, 1000});
      symbol.bounds = {low, low + pick({0, 1, 7, 99, 255, 2'000'000'000})};
      const auto count = static_cast<std::uint64_t>(symbol.bounds.high - low + 1);
      SampledRegister& made = registers_.emplace_back(SampledRegister{KnownValue::of({0, {{&symbol, 1}}})});
      for (int point = 0; point < points; ++point)
        made.bits.push_back(
            static_cast<std::uint64_t>(pick({low, symbol.bounds.high, low + random_() % count})));
    }
  }

  /// Returns whether anything is known of the result of one more instruction.
  bool check_another() {
    using enum ptx::Statement::Kind;
    static const std::vector<std::pair<std::string, ptx::Statement::Kind>> operations{
        {"add", add},       {"sub", subtract}, {"mul.lo", multiply}, {"div", divide},
        {"rem", remainder}, {"min", minimum},  {"max", maximum},     {"and", bit_and},
        {"or", bit_or},     {"xor", bit_xor},  {"shl", shift_left},  {"shr", shift_right},
        {"setp.lt", less},  {"setp.eq", equal}};
    const auto& [name, kind] = operations[random_() % operations.size()];
    const bool is_signed = random_() % 2 == 0 && kind != bit_and && kind != bit_or && kind != bit_xor;
    const SampledRegister a = any_register(), b = random_() % 2 == 0 ? any_register() : any_constant();
    const std::string text = fmt::format("{}.{}{} r, a, b;", name, is_signed ? 's' : 'u', bits_);
    const ptx::Value real = ptx::computed(kind, {static_cast<std::uint8_t>(bits_), is_signed},
                                          ptx::Value::of(a.bits), ptx::Value::of(b.bits));
    if (real.cause() != nullptr) return false;  // a division by zero
    SampledRegister result{ptx::result_of(ptx::instructions_of(text)[0], std::array{a.known, b.known})};
    for (int point = 0; point < points; ++point) {
      result.bits.push_back(real.in_lane(point));
      EXPECT_TRUE(allows(result.known, point, result.bits.back()))
          << text << " of " << a.bits[point] << " and " << b.bits[point];
    }
    return registers_.emplace_back(std::move(result)).known.bounds.has_value();
  }

 private:
  static constexpr int points = 24;

  Wide pick(const std::vector<Wide>& values) { return values[random_() % values.size()]; }
  SampledRegister any_register() { return registers_[random_() % registers_.size()]; }
  SampledRegister any_constant() {
    const Wide value = pick({0, 1, 2, 3, 8, 31, 32, 100, 255, 256, -1, -256, INT32_MAX, -(Wide{1} << 32U)});
    return {KnownValue::of(value), ptx::Lanes(points, static_cast<std::uint64_t>(value))};
  }

  [[nodiscard]] bool allows(const KnownValue& known, int point, std::uint64_t bits) const {
    if (!known.bounds) return true;
    ptx::Bounds bounds = *known.bounds;
    if (known.sum) {
      Wide value = known.sum->constant;
      for (const auto& [symbol, factor] : known.sum->factors)
        value += factor * static_cast<std::int64_t>(registers_[symbol - symbols_.data()].bits[point]);
      bounds = {value, value};
    }
    const auto above_low = static_cast<std::uint64_t>(bits - bounds.low);
    return ptx::extended(above_low, {static_cast<std::uint8_t>(bits_)}) <= bounds.high - bounds.low;
  }

  std::mt19937 random_;
  int bits_;
  std::array<ptx::Symbol, 2> symbols_{};
  std::vector<SampledRegister> registers_;
};

TEST(KnownValue, HoldsForEveryValueOfItsSymbols) {
  int known = 0;
  for (unsigned seed = 0; seed < 4000 && !HasFailure(); ++seed) {
    RandomIntegers program(seed, seed % 2 == 0 ? 32 : 64);
    for (int i = 0; i < 10; ++i) known += program.check_another() ? 1 : 0;
  }
  EXPECT_GT(known, 20'000) << "knowing nothing would be right too";
}

TEST(KnownValue, FindsTheRowAndTheColumnOfAnIndex) {
  const std::array<ptx::Symbol, 2> symbols{{{"x", {0, 99}}, {"y", {0, 49}}}};
  const std::array sources{KnownValue::of({0, {{symbols.data(), 1}, {&symbols[1], 100}}}),
                           KnownValue::of(100)};
  EXPECT_EQ(ptx::result_of(ptx::instructions_of("rem.s64 r, i, n;")[0], sources),
            KnownValue::of({0, {{symbols.data(), 1}}}));
  EXPECT_EQ(ptx::result_of(ptx::instructions_of("div.u32 r, i, n;")[0], sources),
            KnownValue::of({0, {{&symbols[1], 1}}}));
}

}  // namespace
}  // namespace lockstep::test
