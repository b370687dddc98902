// The fixture for `lockstep gate` on real processes.
#pragma once

#include <fstream>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {

class LiveGate : public SubjectCommandTest {
 protected:
  /// A program that is this one with a planted fault. Each of its processes notes its number.
  static void write_program(const std::string& name, const std::string& fault = "",
                            const std::string& prelude = ":") {
    write_text(name, fmt::format("#!/bin/sh\necho $$ >>pids\n{}\n{} exec {} --as-lockstep \"$@\"\n", prelude,
                                 fault.empty() ? "" : "LOCKSTEP_TEST_FAULT=" + fault,
                                 shell_word(std::filesystem::read_symlink("/proc/self/exe"))));
    std::filesystem::permissions(name, std::filesystem::perms::owner_all);
  }
  static const char* strategy() { return on_gpu() ? "graph-step" : "cpu"; }
  static Words gate(const Words& more = {}, const char* seconds = "20") {
    Words words{"gate",     "./base",      "./head", "rk4",       "--strategies",
                strategy(), "--threshold", "300",    "--seconds", seconds};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  testing::AssertionResult judges(int status, const char* base_fault, const char* head_fault,
                                  const Words& words = gate()) {
    write_program("base", base_fault);
    write_program("head", head_fault);
    return exits(status, words);
  }

  /// A process that has ended but whose parent has not been told counts as gone.
  static int processes_left() {
    int alive = 0;
    std::ifstream pids("pids");
    for (std::string pid; pids >> pid;) {
      std::string status;
      std::getline(std::ifstream("/proc/" + pid + "/stat"), status);
      alive += !status.empty() && status.find(") Z ") == std::string::npos ? 1 : 0;
    }
    return alive;
  }
  static bool none_left_soon() {
    for (int tries = 0; tries < 1000 && processes_left() > 0; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return processes_left() == 0;
  }
};

}  // namespace lockstep::test
