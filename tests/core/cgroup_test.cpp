// Limits of memory and CPU time, on made-up /proc and /sys trees.
#include <cstdlib>
#include <fstream>

#include <gtest/gtest.h>

#include <lockstep/core/support/cgroup.hpp>

namespace lockstep::test {
namespace {

class Cgroup : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "lockstep-cgroup-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void put(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  /// Writes a file of a group.
  void set(const std::string& file, const std::string& text) const { put("sys/fs/cgroup/" + file, text); }

  void use_v2(const std::string& group, const std::string& top = "/") const {
    put("proc/self/cgroup", "0::" + group);
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 " + top +
                                   " /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  }

  /// Beside a version 2 hierarchy that does not control memory, as systemd mounts them.
  void use_v1(const std::string& group, const std::string& top = "/") const {
    put("proc/self/cgroup", "5:cpuset:/other\n4:hugetlb,memory:" + group + "\n0::/");
    put("proc/self/mountinfo",
        "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
        "32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n33 30 0:29 " +
            top + " /sys/fs/cgroup/memory rw - cgroup cgroup rw,hugetlb,memory");
  }

  [[nodiscard]] std::optional<std::size_t> free_bytes() const { return cgroup_free_bytes(root_); }
  [[nodiscard]] std::optional<int> cores() const { return cgroup_cores(root_); }

 private:
  std::filesystem::path root_;
};

TEST_F(Cgroup, TheTightestCpuQuotaCounts) {
  use_v2("/job/step");
  set("job/step/cpu.max", "max 100000");
  EXPECT_EQ(cores(), std::nullopt);
  set("job/cpu.max", "250000 100000");
  set("cpu.max", "800000 100000");
  EXPECT_EQ(cores(), 3);

  put("proc/self/cgroup", "5:cpuset:/other\n3:cpu,cpuacct:/job");
  put("proc/self/mountinfo", "33 30 0:29 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct");
  set("cpu/job/cpu.cfs_period_us", "100000");
  set("cpu/job/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cores(), std::nullopt);
  set("cpu/job/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(cores(), 1);
}

TEST_F(Cgroup, NoLimitIsNone) {
  EXPECT_EQ(free_bytes(), std::nullopt);
  use_v2("/job");
  set("job/memory.max", "max");
  set("job/memory.current", "100");
  EXPECT_EQ(free_bytes(), std::nullopt);
  use_v1("/job");
  set("memory/job/memory.limit_in_bytes", "9223372036854771712");
  set("memory/job/memory.usage_in_bytes", "100");
  EXPECT_EQ(free_bytes(), std::nullopt);
}

TEST_F(Cgroup, TheLimitOfASlurmJobHoldsForItsTasks) {
  use_v2("/slurm/job_7/step_0/task_0");
  set("slurm/job_7/step_0/task_0/memory.max", "max");
  set("slurm/job_7/memory.max", "8000000000");
  set("slurm/job_8/memory.max", "10");
  EXPECT_EQ(free_bytes(), 8'000'000'000U);
}

TEST_F(Cgroup, TheGroupWithTheLeastRoomDecides) {
  use_v2("/job/step");
  set("job/step/memory.max", "500");
  set("job/memory.max", "1000");
  EXPECT_EQ(free_bytes(), 500U);
  set("job/memory.current", "800");
  EXPECT_EQ(free_bytes(), 200U);
  set("job/memory.current", "1001");
  EXPECT_EQ(free_bytes(), 0U);
}

TEST_F(Cgroup, CachedFilesAreFreeAndSharedMemoryIsNot) {
  use_v2("/job");
  set("job/memory.max", "1000");
  set("job/memory.current", "900");
  set("job/memory.stat",
      "anon 190\nfile 700\nshmem 300\ninactive_file 250\nactive_file 150\nslab_reclaimable 10");
  EXPECT_EQ(free_bytes(), 510U);
  set("job/memory.current", "400");  // the two files are not read at the same moment
  EXPECT_EQ(free_bytes(), 1000U);
}

TEST_F(Cgroup, VersionOneCountsTheSame) {
  use_v1("/slurm/job_7/step_0");
  set("memory/other/memory.limit_in_bytes", "10");
  set("memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712");
  set("memory/slurm/job_7/memory.limit_in_bytes", "1000");
  set("memory/slurm/job_7/memory.usage_in_bytes", "900");
  set("memory/slurm/job_7/memory.stat",
      "inactive_file 1\ntotal_cache 700\ntotal_inactive_file 250\ntotal_active_file 150");
  EXPECT_EQ(free_bytes(), 500U);
  set("memory/slurm/job_7/memory.use_hierarchy", "0");
  EXPECT_EQ(free_bytes(), std::nullopt);
}

TEST_F(Cgroup, AContainerSeesItsOwnGroupAtTheMountPoint) {
  use_v2("/");
  set("memory.max", "1000");
  EXPECT_EQ(free_bytes(), 1000U);
  use_v2("/a pod:1/app", "/a\\040pod:1");
  set("app/memory.max", "700");
  EXPECT_EQ(free_bytes(), 700U);
  use_v1("/docker/abc", "/docker/abc");
  set("memory/memory.limit_in_bytes", "600");
  EXPECT_EQ(free_bytes(), 600U);
  set("memory/memory.stat", "hierarchical_memory_limit 400");
  EXPECT_EQ(free_bytes(), 400U);
}

TEST_F(Cgroup, TheLimitOfAMountThatDoesNotHoldTheProcessIsIgnored) {
  set("memory.max", "1000");
  use_v2("/job_10", "/job_1");
  EXPECT_EQ(free_bytes(), std::nullopt);
  use_v2("/../elsewhere");
  EXPECT_EQ(free_bytes(), std::nullopt);
}

}  // namespace
}  // namespace lockstep::test
