// The verdicts of the verifier, and the files that hold them.
#include <atomic>
#include <bit>
#include <cmath>
#include <thread>

#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/suite.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::test {
namespace {

using Status = Check::Status;

Fields one_row(const std::vector<double>& values) { return {{"u", 4, true, {{"row", values}}}}; }

TEST(Difference, CountsUlpsAcrossZero) {
  const auto ulp_distance = [](double a, double b) {
    return ulps_between(std::bit_cast<std::uint64_t>(a), std::bit_cast<std::uint64_t>(b), sizeof a);
  };
  const double tiny = std::nextafter(0.0, 1.0);
  EXPECT_EQ(ulp_distance(1, 1), 0U);
  EXPECT_EQ(ulp_distance(2, 1), std::uint64_t{1} << 52U);
  EXPECT_EQ(ulp_distance(0.0, -0.0), 1U);
  EXPECT_EQ(ulp_distance(-tiny, tiny), 3U);
}

TEST(Difference, ComparesBitsAndShapes) {
  EXPECT_FALSE(first_difference(one_row({}), one_row({0, 0, 0, 0})));
  const Difference found = first_difference(one_row({}), one_row({0, 0, -0.0, 1})).value_or(Difference{});
  EXPECT_EQ(found.where, "u, row, point 1, real part");
  EXPECT_EQ(found.count, 2U);
  EXPECT_THROW(first_difference(one_row({}), Fields{}), CheckError);
  EXPECT_EQ(first_difference(one_row({}), Fields{{"u", 6, true, {{"row", {}}}}}).value().where,
            "the length of u");
  EXPECT_THROW(first_difference(one_row({}), Fields{}), CheckError);
}

TEST(Difference, InTheProbesAloneIsFound) {
  EXPECT_TRUE(
      first_difference(Outcome{one_row({}), one_row({})}, Outcome{one_row({}), one_row({0, 0, 0, 1})}));
}

TEST(Reference, RunsAgainOnlyBeforeItBlamesAnotherRun) {
  const Outcome right{one_row({1, 2, 3, 4})};
  const Outcome wrong{one_row({1, 2, 3, 5})};
  for (const bool is_deterministic : {true, false}) {
    int reruns = 0;
    Reference reference(right, [&] { return ++reruns, is_deterministic ? right : wrong; });
    EXPECT_EQ(reference.judge(right).verdict, Verdict::identical);
    EXPECT_EQ(reruns, 0);
    EXPECT_EQ(reference.judge(wrong).verdict,
              is_deterministic ? Verdict::differs : Verdict::not_deterministic);
    EXPECT_EQ(reference.judge(right).holds(), is_deterministic)
        << "beside a reference that varies, it is luck";
    EXPECT_EQ(reruns, 1);
  }
}

TEST(Verdicts, EachHasAWordOfItsOwnThatTheManualShows) {
  const std::string manual = read_text(LOCKSTEP_DOCS "/verify.md");
  for (int value = 0; value <= static_cast<int>(Verdict::missing); ++value) {
    const std::string& word = word_of(static_cast<Verdict>(value));
    EXPECT_EQ(verdict_named(word), static_cast<Verdict>(value));
    EXPECT_NE(manual.find("`" + word + "`"), std::string::npos) << word;
  }
  EXPECT_EQ(word_of(verdict_named("A PROGRAM'S OWN")), "A PROGRAM'S OWN");
}

/// Notes whether a run was started by another thread than the one that made this.
class ThreadWatch final : public Workload {
 public:
  [[nodiscard]] Description describe() const override { return inner_->describe(); }
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    return inner_->refusal(target);
  }
  [[nodiscard]] std::unique_ptr<lockstep::Run> start(Strategy& strategy) const override {
    if (std::this_thread::get_id() != maker_) ran_elsewhere = true;
    return inner_->start(strategy);
  }

  mutable std::atomic<bool> ran_elsewhere = false;

 private:
  std::shared_ptr<const Workload> inner_ = named(seeded_case(0, 0, 20)).workload;
  std::thread::id maker_ = std::this_thread::get_id();
};

TEST(Verify, ReferencesRunConcurrentlyHoweverManyCasesThereAre) {
  std::vector<NamedCase> cases(45);
  for (std::size_t k = 0; k < cases.size(); ++k)
    cases[k] = {std::to_string(k), "test", "", std::make_shared<ThreadWatch>()};
  const Verification done = verify_cases(
      Registry(), cases, {{"cpu"}, {}, {}, VerifyRequest::Depth::short_runs, [](const std::string&) {}});
  EXPECT_FALSE(any_failed(done.checks()));
  for (const NamedCase& subject : cases)
    EXPECT_TRUE(dynamic_cast<const ThreadWatch*>(subject.workload.get())->ran_elsewhere) << subject.name;
}

TEST(Verify, NoExceptionOfCompilingAheadEndsTheProcess) {
  Registry registry;
  bool has_thrown = false;
  registry.kinds().front().compile_ahead = [&](const Plan& /*plan*/) {
    has_thrown = true;
    throw std::bad_alloc();
  };
  const Verification done =
      verify_cases(registry, {named(seeded_case(0, 0, 20))},
                   {{"cpu"}, {}, {}, VerifyRequest::Depth::short_runs, [](const std::string&) {}});
  EXPECT_TRUE(has_thrown);
  EXPECT_FALSE(any_failed(done.checks()));
}

TEST(Verify, StateThatIsNotFiniteFailsEvenWhenAllAgree) {
  Case spec = seeded_case(0, 1, 20);
  spec.dt = 1e3;
  StrategyKind twin = reference_kind();
  twin.name = "twin";
  const auto checks = compare_strategies(named(spec), reference_kind(), {twin});
  ASSERT_EQ(checks.size(), 2U);
  for (const Check& check : checks) {
    EXPECT_EQ(check.status, Status::failed);
    EXPECT_EQ(word_of(check.verdict), "NOT FINITE");
    EXPECT_TRUE(contains(check.detail, "(l, m) = (0, 0), point 0"));
  }
}

TEST(Verify, ReferenceAloneIsNotCompared) {
  StrategyKind absent = reference_kind();
  absent.name = "absent";
  absent.unavailable = "no such GPU";
  const auto checks =
      compare_strategies(named(seeded_case(0, 1, 20)), reference_kind(), {reference_kind(), absent});
  ASSERT_EQ(checks.size(), 2U);
  EXPECT_EQ(word_of(checks[0].verdict), "not compared");
  EXPECT_EQ(checks[0].status, Status::skipped);
  EXPECT_EQ(checks[1].status, Status::skipped);
  EXPECT_EQ(checks[1].detail, "no such GPU");
}

TEST(Verify, HashCountsOnlyForTheSameCase) {
  const NamedCase subject = named(seeded_case(0, 1, 20));
  const RecordedHashes hashes = parse_hashes(
      to_json(RecordedHashes{{"test", {subject.fingerprint, 50, "abc", "fused", "a GPU"}}}), "file");
  EXPECT_EQ(check_hash(subject, "abc", hashes).status, Status::passed);
  const Check mismatch = check_hash(subject, "abd", hashes);
  EXPECT_EQ(mismatch.status, Status::failed);
  for (const char* part : {"abc", "abd", "fused on a GPU"}) EXPECT_TRUE(contains(mismatch.detail, part));
  EXPECT_EQ(check_hash(subject, "abc", {}).status, Status::skipped);
  EXPECT_EQ(check_hash(named(seeded_case(0, 1, 21)), "abd", hashes).status, Status::skipped);
}

TEST(Verify, DamagedHashFileIsRefused) {
  for (const char* text : {"", "[]", R"({"format_version": 2, "cases": {}})",
                           R"({"format_version": 1, "cases": {"test": {"steps": 1}}})"})
    EXPECT_THROW(parse_hashes(text, "file"), InputError) << text;
}

TEST(Verify, ReportsShowAFailure) {
  const std::vector<Check> checks{
      {"a<b", Check::Kind::strategy, "graph", Status::failed, Verdict::differs, "x & y"}};
  EXPECT_TRUE(contains(to_json(checks), R"("passed": false)"));
  for (const char* part : {R"(failures="1")", "a&#60;b", R"(<failure message="DIFFERS: x &#38; y"/>)"})
    EXPECT_TRUE(contains(to_junit(checks), part));
}

}  // namespace
}  // namespace lockstep::test
