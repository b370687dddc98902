#pragma once

#include <set>

#include <lockstep/io/stored_run.hpp>
#include <lockstep/tests/files/system_faults.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {

class FilesTest : public CommandTest {
 protected:
  void TearDown() override {
    SystemFaults::reset();
    CommandTest::TearDown();
  }

  static Words resume(const std::string& file, const Words& settings) {
    Words words{"run", "case.toml", "--out", file, "--resume", "--strategy", "cpu-fused"};
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    return words;
  }

  static std::int64_t steps_done(const std::string& file) {
    return std::filesystem::exists(file) ? StoredRun(file).checkpoint().whole_attribute("steps_done") : 0;
  }

  /// The step, and a hash of each dataset.
  static Words contents(const std::string& file) {
    Words all{std::to_string(steps_done(file))};
    for (const char* name : {"/state", "/r_star", "/probes/r_star", "/probes/t", "/probes/u", "/probes/pi",
                             "/snapshots/t", "/snapshots/state"})
      all.push_back(hash_of(read_all(file, name)));
    return all;
  }

  /// The files here whose names start so.
  static std::set<std::string> files_named(const std::string& start) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(".")) {
      if (entry.path().filename().string().starts_with(start)) names.insert(entry.path().filename());
    }
    return names;
  }

  /// Runs until the disk fills up, once the journal has reached `steps`. That leaves it, as a kill would.
  void leave_journal(const std::string& file, const Words& settings, std::int64_t steps) {
    for (std::int64_t call = 1; steps_done(file) < steps; call += 3) {
      for (const std::string& name : files_named(file)) std::filesystem::remove(name);
      SystemFaults{call, SystemFaults::Failure::from_then_on}.apply();
      const bool failed = exits(cli::bad_environment, resume(file, settings));
      SystemFaults::reset();
      ASSERT_TRUE(failed) << err;
    }
    ASSERT_TRUE(std::filesystem::exists(file + ".journal-state"));
  }
};

}  // namespace lockstep::test
