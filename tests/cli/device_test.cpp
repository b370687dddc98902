// How the commands choose a GPU, and what they say of its state.
#include <fmt/format.h>

#include <lockstep/core/cuda/gpu_status.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {
namespace {

using DeviceChoice = SubjectCommandTest;

Words bench_on(const std::string& device) {
  return {"bench", "jacobi-small", "--strategies", "stream", "--seconds",
          "0",     "--device",     device,         "--out",  "out.json"};
}

TEST_F(DeviceChoice, EachIsBenchmarkedIntoItsOwnFileAndOneTooManyIsRefused) {
  const std::vector<Device> gpus = visible_devices();
  ASSERT_TRUE(exits(cli::success, bench_on("all")));
  for (const Device& gpu : gpus) {
    EXPECT_TRUE(contains(out, fmt::format("Device {}: {}", gpu.index, gpu.name)));
    EXPECT_TRUE(contains(read_text(fmt::format("out.{}.json", gpu.index)), gpu.name));
  }
  EXPECT_TRUE(exits(cli::bad_environment, bench_on(std::to_string(gpus.size()))));
  EXPECT_TRUE(contains(err, "--device"));
  EXPECT_FALSE(std::filesystem::exists("out.json"));
  ASSERT_TRUE(exits(cli::success, bench_on("0")));
  EXPECT_TRUE(contains(read_text("out.json"), gpus.front().name));
}

TEST_F(DeviceChoice, BenchFlagsAnotherProcessOnItsGpu) {
  const std::optional<GpuStatus> status = read_gpu_status(current_device());
  if (!status) GTEST_SKIP() << "NVML does not know the GPU";
  EXPECT_GT(status->clock_mhz, 0);
  EXPECT_LE(status->clock_mhz, status->highest_clock_mhz);
  Child other({"run", "case.toml", "--out", "out.h5", "--strategy", "stream", "--set", "time.dt=0.001",
               "--set", "time.steps=1e9", "--set", "output.probes=[]"});
  ASSERT_TRUE(other.wait_until([] { return std::filesystem::exists("out.h5.partial"); }));
  ASSERT_TRUE(exits(cli::success, bench_on("0")));
  EXPECT_TRUE(contains(read_text("out.json"), "another process was using the GPU"));
}

}  // namespace
}  // namespace lockstep::test
