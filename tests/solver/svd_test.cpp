// `sector-svd` under the strategies for calls that block.
#include <atomic>

#include <Eigen/Eigenvalues>

#include <lockstep/core/cuda/pools.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/solver/sector_svd/sectors.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/gpu.hpp>

namespace lockstep::test {
namespace {

class Svd : public SubjectTest {
 protected:
  void SetUp() override {
    SubjectTest::SetUp();
    if (LOCKSTEP_CUSOLVER == 0) GTEST_SKIP() << "this build has no cuSOLVER";
  }

  static std::unique_ptr<Strategy> make(const char* name, int handles = 2) {
    StrategyKind kind = Registry().find(name);
    kind.options.handles = handles;
    return kind.make();
  }

  static Fields factored(const sector_svd::Case& spec, Strategy& strategy) {
    const auto run = start_run(spec, strategy);
    run->advance(2);
    return run->state();
  }

  const sector_svd::Case mixed{
      {{6, 5}, {5, 6}, {1, 1}, {0, 3}, {4, 0}, {1, 7}, {9, 1}, {60, 41}, {35, 70}}, false, 0, 40};
  const std::array<const char*, 3> pooled{"blocking", "threaded", "submit-join"};
};

/// The eigenvalues of [0 A; A' 0] are the singular values of A, their negatives, and zeros.
Eigen::VectorXd values_by_eigen(const sector_svd::Case& spec, std::size_t sector) {
  const auto [m, n] = spec.shapes[sector];
  Eigen::MatrixXd lower = Eigen::MatrixXd::Zero(m + n, m + n);
  lower.bottomLeftCorner(m, n) = Eigen::Map<const Eigen::MatrixXd>(block_of(spec, sector).data(), m, n);
  return Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(lower, Eigen::EigenvaluesOnly)
      .eigenvalues()
      .reverse();
}

TEST_F(Svd, EveryShapeIsRightAndHasTheSameBitsUnderEveryStrategy) {
  const std::array pools{cuda::device_pools(1), cuda::device_pools(2),
                         cuda::device_pools(4)};  // so that each handle is made once
  for (const auto& [single, rank] : {std::pair{false, 0}, {true, 0}, {false, 3}, {true, 3}}) {
    SCOPED_TRACE(testing::Message() << "single " << single << ", rank " << rank);
    sector_svd::Case spec = mixed;
    spec.single = single;
    spec.rank = rank;
    const Fields expected = factored(spec, *make("stream"));
    for (const char* name : pooled) {
      for (const int handles : {1, 2, 4})
        EXPECT_TRUE(same_bits(expected, factored(spec, *make(name, handles))))
            << name << ", " << handles << " handles";
    }
    const sector_svd::Defects defects = defects_of(spec, expected);
    EXPECT_TRUE(defects.ordered);
    EXPECT_LT(defects.reconstruction, 10);
    EXPECT_LT(defects.orthogonality, 10);

    std::vector<std::vector<double>> all;
    for (std::size_t sector = 0; sector < spec.shapes.size(); ++sector) {
      const std::vector<double>& values = all.emplace_back(expected[3 * sector + 1].rows[0].values);
      const Eigen::VectorXd wanted = values_by_eigen(spec, sector);
      ASSERT_EQ(std::ssize(values), std::min(spec.shapes[sector][0], spec.shapes[sector][1]));
      for (int k = 0; k < std::ssize(values); ++k)
        EXPECT_NEAR(values[k], wanted[k], (single ? 1e-5 : 1e-13) * wanted[0]);
    }
    EXPECT_EQ(expected.back().rows[0].values, sector_svd::truncate(all, 40));
  }
}

TEST_F(Svd, GraphStrategiesSayWhyTheyCannotRunIt) {
  for (const StrategyKind& kind : fine_kinds()) {
    if (!kind.makes_graphs) continue;
    try {
      factored(mixed, *kind.make());
      ADD_FAILURE() << kind.name << " ran it";
    } catch (const NotSupported& reason) {
      EXPECT_TRUE(contains(reason.what(), "'SVD of sector 0 (6x5)' cannot be captured"));
    }
  }
}

TEST_F(Svd, PooledStrategiesRefuseOperationsThatDependOnEachOther) {
  for (const char* name : pooled) {
    const auto strategy = make(name);
    const State sum = filled(*strategy, 1);
    const Op call{"call", Call({[](cudaStream_t) {}, nullptr}), {}, {sum.range()}};
    strategy->submit({Segment("one", {call}), Segment("another", {call})});
    EXPECT_EQ(strategy->counters().calls, 2);
    EXPECT_THROW(strategy->submit({Segment("both", {call, call})}), NotSupported);
    EXPECT_THROW(strategy->submit({add_to(sum, 1, filled(*strategy, 1))}), NotSupported);
  }
}

/// Watches every call, and makes that of sector 7 fail after it has queued its work.
class Saboteur final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  void queue(const Plan& plan) override {
    std::vector<Op> ops = plan.at(0).ops();
    for (Op& op : ops) {
      Call::Body body = *std::get<Call>(op.what).body;
      body.with_handle = [this, real = body.with_handle,
                          victim = op.name.find("sector 7") != std::string::npos](
                             const cuda::SolverHandle& handle, cudaStream_t stream) {
        EXPECT_LE(++inside_, options().handles);
        EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess) << "a stream is handed out idle";
        real(handle, stream);
        --inside_;
        if (victim && armed) throw EnvironmentError("planted");
      };
      op.what = Call(body);
    }
    ForwardingStrategy::queue({Segment("factor", ops)});
  }

  bool armed = true;

 private:
  std::atomic<int> inside_ = 0;
};

TEST_F(Svd, PlantedFailureIsNamedLeaksNothingAndLeavesThePoolsUsable) {
  const auto pools = cuda::device_pools(2);
  const Fields expected = factored(mixed, *make("stream"));
  for (const char* name : pooled) {
    SCOPED_TRACE(name);
    const std::size_t held = Buffer::bytes_in_use(Place::device);
    Saboteur strategy(make(name));
    try {
      factored(mixed, strategy);
      ADD_FAILURE() << "the failure was lost";
    } catch (const EnvironmentError& error) {
      EXPECT_STREQ(error.what(), "operation 'SVD of sector 7 (60x41)': planted");
    }
    EXPECT_EQ(Buffer::bytes_in_use(Place::device), held);
    ASSERT_EQ(pools->handles.leases_out() + pools->streams.leases_out(), 0U);
    for (const auto& handle : std::array{pools->handles.acquire(), pools->handles.acquire()})
      EXPECT_EQ(handle->workspace_in_use(), 0U);
    strategy.armed = false;
    EXPECT_TRUE(same_bits(expected, factored(mixed, strategy)));
  }
}

TEST_F(Svd, HostTimeInsideTheCallsIsCounted) {
  const auto strategy = make("blocking");
  EXPECT_EQ(strategy->seconds_in_calls(), 0);
  factored(mixed, *strategy);
  EXPECT_GT(strategy->seconds_in_calls(), 0);
  EXPECT_EQ(strategy->counters().calls, 2 * 7) << "an empty sector makes no call";
}

}  // namespace
}  // namespace lockstep::test
