// The fixture for tests of adopted programs: three arrays on the GPU, and the commands that run on them.
#pragma once

#include <regex>

#include <fmt/format.h>

#include <lockstep/api/adopt.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/support/foreign_kernels.hpp>

namespace lockstep::test {

inline const Words following{"graph-rebuild", "graph-update", "graph-node-update"};
/// Those of the next that take a step which says that it varies.
inline const Words updating{"graph", "graph-step", "graph-batch"};
inline const Words freezing{"stream-replay", "multi-stream", "graph",
                            "graph-step",    "graph-batch",  "graph-while"};

class Adoption : public SubjectCommandTest {
 protected:
  static constexpr std::size_t bytes = foreign::size * sizeof(float);

  void SetUp() override {
    SubjectCommandTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    for (int i = 0; i < foreign::size; ++i) start.push_back(1.0F / static_cast<float>(1 + i * i % 23));
    for (float** pointer : {&a, &b, &c}) *pointer = arrays_.emplace_back(Place::device, start).data();
    flag = reinterpret_cast<int*>(arrays_.emplace_back(Place::device, std::vector<float>(2)).data());
  }

  Adopted adopted(std::function<void(cudaStream_t)> step) const {
    return {.name = "loop",
            .step = std::move(step),
            .state = {borrow("a", a, foreign::size), borrow("b", b, foreign::size),
                      borrow("c", c, foreign::size)},
            .steps = 120};
  }
  /// With a host variable that counts the steps.
  Adopted counting(const std::function<void(cudaStream_t)>& step) {
    Adopted loop = adopted([this, step](cudaStream_t stream) {
      step(stream);
      ++done;
    });
    loop.reset = [this] { done = 0; };
    return loop;
  }
  void there_and_back(cudaStream_t stream, float source = 1) const {
    foreign::blend(stream, a, b, source);
    foreign::blend(stream, b, a, 0);
  }

  testing::AssertionResult verifies(int status, Adopted loop, Words more = {}) {
    program.definitions = {definition_of(std::move(loop))};
    more.insert(more.begin(), "verify");
    return exits(status, more);
  }
  [[nodiscard]] testing::AssertionResult says(const Words& checks, const std::string& result) const {
    for (const std::string& check : checks) {
      const std::string pattern = result == "skipped" ? fmt::format("Skipped ([a-z-]+, )*{}[,:]", check)
                                                      : fmt::format(" {}  +{}", check, result);
      if (!std::regex_search(out, std::regex(pattern)))
        return testing::AssertionFailure() << check << " is not " << result << " in\n" << out;
    }
    return testing::AssertionSuccess();
  }
  void expect_all_identical(const Adopted& loop, const std::string& summary) {
    for (const char* build : {"nodes", "capture"}) {
      EXPECT_TRUE(verifies(cli::success, loop, {"--graph-build", build}));
      EXPECT_TRUE(says(following, "identical"));
      EXPECT_TRUE(says(freezing, "identical"));
      EXPECT_TRUE(contains(out, summary));
    }
    EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
    EXPECT_TRUE(contains(out, "Advice for loop: "));
  }
  /// It is refused a graph for this reason, and `stream` times it.
  void expect_only_stream(Adopted loop, const Words& reasons) {
    EXPECT_TRUE(verifies(cli::check_failed, std::move(loop)));
    EXPECT_TRUE(out.starts_with("loop fails (NOT COMPARED).")) << out;
    EXPECT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
    EXPECT_TRUE(contains(out, "only your own loop (stream) was timed"));
    for (const std::string& reason : reasons) EXPECT_TRUE(contains(out, reason));
  }

  std::string hash_after(int steps, const std::string& strategy, const std::string& how = "--force",
                         int status = cli::success) {
    EXPECT_TRUE(exits(status, {"run", "loop", "--strategy", strategy, "--out", "out.h5", how},
                      {"loop.steps=" + std::to_string(steps)}));
    return status == cli::success ? Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("state_hash")
                                  : "";
  }
  void expect_resumes(const Words& strategies) {
    const std::string unbroken = hash_after(64, "stream");
    for (const std::string& strategy : strategies) {
      EXPECT_NE(hash_after(31, strategy), unbroken);
      EXPECT_EQ(hash_after(64, strategy, "--resume"), unbroken) << strategy;
    }
  }

  static std::vector<float> on_host(const float* array) {
    std::vector<float> values(foreign::size);
    device_memory::download(reinterpret_cast<const std::byte*>(array),
                            std::as_writable_bytes(std::span(values)));
    return values;
  }

  std::vector<float> start;
  float *a = nullptr, *b = nullptr, *c = nullptr;
  int* flag = nullptr;
  int done = 0;

 private:
  std::vector<Array<float>> arrays_;
};

}  // namespace lockstep::test
