// Cases and comparisons that several suites share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <lockstep/core/workload.hpp>
#include <lockstep/solver/built_in.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep::test {

using teukolsky::Case;
using teukolsky::Evolution;
using teukolsky::Mode;
using teukolsky::Problem;
using teukolsky::TileSize;

/// What a case has beside the linear terms. They combine with `|`.
enum Feature : unsigned { linear = 0, cubic = 1, damped = 2, sourced = 4 };

/// Three steps from data that is non-zero everywhere, with probes at both ends and in the middle. The
/// sources, one of each kind, act from the first step.
Case seeded_case(int spin_weight, int l_max, int points, unsigned features = linear);
/// The same, from a Gaussian in each of `modes` that is wide enough to be non-zero everywhere.
Case gaussian_case(int spin_weight, int l_max, const std::vector<Mode>& modes, unsigned features = linear);
NamedCase named(const Case& spec);

StrategyKind reference_kind();
Outcome evolve(const Case& spec, const StrategyKind& kind, TileSize tile = {});

testing::AssertionResult same_bits(const Fields& expected, const Fields& actual);
testing::AssertionResult same_bits(const Outcome& expected, const Outcome& actual);
testing::AssertionResult contains(const std::string& text, const std::string& part);

struct Subject {
  StrategyKind kind;
  bool may_refuse = false;
  TileSize tile{};
};

/// Compares the state and the probes of each subject with those of one run of `cpu`. A subject must refuse
/// a case that `exceeds_limits`, and nothing else unless it `may_refuse`.
void expect_identical(const Case& spec, const std::vector<Subject>& subjects);

/// The strategies under test, among them "fused" and "fused-step". Each test program defines these two.
std::vector<Subject> subjects();
std::optional<std::string> why_no_subjects();

StrategyKind subject_kind(const std::string& name);

/// Skips a test whose subjects cannot run, or fails it if LOCKSTEP_REQUIRE_GPU is set.
void skip_without_subjects();

class SubjectTest : public testing::Test {
 protected:
  void SetUp() override { skip_without_subjects(); }
};

/// Runs each segment in a random order that its edges allow, which exposes a missing edge without a GPU.
std::unique_ptr<Strategy> make_cpu_shuffled(const Target& target, std::uint64_t seed);

}  // namespace lockstep::test
