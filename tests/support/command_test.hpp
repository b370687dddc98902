#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/hdf5.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {

using Words = std::vector<std::string>;

/// 9 modes on 41 points for 20 steps. Tests name its lines by number.
inline const std::string small_case = R"(workload = "teukolsky"
[equation]
spin_weight = 0
l_max = 2
mass = 0.5
a = 0.45
[grid]
r_star_min = -5.0
r_star_max = 5.0
points = 41
[time]
dt = 0.01
steps = 20
[output]
probes = [1.1, -5]
[[initial]]
l = 1
m = 1
center = 1.0
width = 2.0
direction = "ingoing"
[[source]]
kind = "pulse"
l = 2
m = 0
width = 1.5
t_center = 0.5
r_center = 2
)";

/// As another program would write it.
inline void write_text(const std::filesystem::path& file, std::string_view text) {
  std::ofstream(file, std::ios::binary) << text;
}

inline std::vector<double> read_all(const std::string& path, const std::string& name) {
  const Hdf5File file(path, Hdf5File::Mode::read);
  const Hdf5File::Extent shape = file.shape(name);
  return file.read(name, Hdf5File::Extent(shape.size()), shape);
}

inline std::string hash_of(const std::vector<double>& values) {
  return Sha256().add(std::as_bytes(std::span(values))).finish();
}

/// Runs command lines in an empty folder of its own, which holds `small_case` as case.toml.
class CommandTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "lockstep-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = std::filesystem::absolute(pattern);
    std::filesystem::current_path(folder_);
    write_text("case.toml", small_case);
  }

  void TearDown() override {
    if (folder_.empty()) return;
    std::filesystem::current_path(home_);
    std::filesystem::remove_all(folder_);
  }

  /// Whether the command, with a --set for each of `settings`, exits with `status`.
  testing::AssertionResult exits(int status, Words words, const Words& settings = {}) {
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    std::ostringstream results;
    std::ostringstream errors;
    const int actual = cli::run(words, results, errors, program);
    out = results.str();
    err = errors.str();
    if (actual == status) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "exit status " << actual << "\n" << out << err;
  }

  cli::Program program = cli::full_program();
  std::string out;  ///< of the last command
  std::string err;

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
  std::filesystem::path folder_;
};

/// For the tests that both programs run: it skips them as `SubjectTest` does.
class SubjectCommandTest : public CommandTest {
 protected:
  void SetUp() override {
    skip_without_subjects();
    if (!IsSkipped() && !HasFailure()) CommandTest::SetUp();
  }

  static bool on_gpu() { return subjects().front().kind.target.place == Place::device; }
};

}  // namespace lockstep::test
