#include <lockstep/cli/built_in/program.hpp>

int main(int argc, char** argv) {
  return lockstep::cli::run_process(argc, argv, lockstep::cli::full_program());
}
