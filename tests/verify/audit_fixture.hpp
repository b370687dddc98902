#pragma once

#include <regex>

#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/support/small_kernels.hpp>

namespace lockstep::test {

/// The two arrays of a small solver's state.
struct TwoArrays {
  explicit TwoArrays(const Settings& settings)
      : place(settings.place()),
        n(settings.whole("n")),
        x(place, std::vector<double>(n, 1)),
        z(place, std::vector<double>(n, 2)) {}

  template <class Functor>
  [[nodiscard]] Op op(const char* name, const Functor& functor, std::vector<Range> reads,
                      std::vector<Range> writes) const {
    return {name, point_kernel(functor, n), std::move(reads), std::move(writes)};
  }
  [[nodiscard]] Op mix() const { return op("mix", Mix{x.data()}, {}, {x.range()}); }
  [[nodiscard]] Solver solver(std::vector<Op> ops) const {
    return {{Segment("step", std::move(ops), Segment::Launch::graphed)}, {{"x", x}, {"z", z}}};
  }

  Place place;
  std::int64_t n;
  Array<double> x, z;
};

/// Runs commands on one solver, "mine".
class AuditTest : public SubjectCommandTest {
 protected:
  Definition& define(const std::function<Solver(const TwoArrays&)>& build) {
    program.definitions = {{"mine",
                            [build](const Settings& settings) { return build(TwoArrays(settings)); },
                            {Parameter::whole("n", 512, 1, 10'000'000)},
                            120}};
    return program.definitions[0];
  }

  testing::AssertionResult verifies(int status, const Words& settings = {}) {
    return exits(status, on_gpu() ? Words{"verify", "--require-gpu"} : Words{"verify", "--strategies", "cpu"},
                 settings);
  }

  testing::AssertionResult runs(int status, const std::string& strategy, int steps = 120,
                                const std::string& how = "--force") {
    return exits(status, {"run", "mine", "--strategy", strategy, "--out", "out.h5", how},
                 {"mine.steps=" + std::to_string(steps)});
  }
  static std::string plain() { return on_gpu() ? "stream" : "cpu"; }
  static std::string stored_hash() {
    return Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("state_hash");
  }

  [[nodiscard]] testing::AssertionResult prints(const std::string& pattern, std::ptrdiff_t times = 1) const {
    const std::regex wanted(pattern);
    const auto found = std::distance(std::sregex_iterator(out.begin(), out.end(), wanted), {});
    if (found == times) return testing::AssertionSuccess();
    return testing::AssertionFailure() << pattern << " is " << found << " times in\n" << out;
  }
};

}  // namespace lockstep::test
