#include <cstdlib>

#include <gtest/gtest.h>
#include <unistd.h>

#include <lockstep/tests/support/planted.hpp>

#ifdef __SANITIZE_ADDRESS__
/// HDF5 leaks the header of an object that fails its checksum.
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }
#endif

/// With --as-lockstep first it is the program itself, for the tests that need a process to signal.
int main(int argc, char** argv) {
  setenv("LOCKSTEP_CACHE_DIR",
         (testing::TempDir() + "lockstep-test-cache-" + std::to_string(getuid())).c_str(), 0);
  if (argc > 1 && std::string_view(argv[1]) == "--as-lockstep") {
    lockstep::cli::Program program = lockstep::test::planted_program();
    program.relaunch = {program.own_command().at(0), argv[1]};
    return lockstep::cli::run_process(argc - 1, argv + 1, program);
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
