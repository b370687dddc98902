// A recording that no GPU has made.
#pragma once

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::test {

inline record::Operation launch_of(std::size_t kernel, std::uint64_t argument = 0) {
  return {.kind = record::Operation::Kind::kernel,
          .launch = {
              kernel, {1, 1, 1, 32, 1, 1, 0}, {reinterpret_cast<const char*>(&argument), sizeof argument}}};
}

inline record::Checksums::Array array_of(std::uint64_t number, std::uint64_t sum, std::uint64_t bytes = 8) {
  return {number, bytes, {sum, sum, sum}};
}

struct HandMade {
  /// Each of 4 recorded steps out of 1,000 is a kernel, a copy to the host, and another kernel.
  HandMade() {
    using namespace record;
    run = {
        .command = {"./app"},
        .gpu = "GPU",
        .is_whole = true,
        .modules = {{{0, 4}}},
        .kernels = {{"first", "first", {{0, 8}}}, {"_Z3a<b", "a<b", {{0, 8}}}},
        .window =
            {.first_step = 5,
             .regions = {{.address = 4096, .bytes = 8, .number = 1, .start = {{4, 8}}, .end = {{12, 8}}}},
             .sites = {{.kind = Site::Kind::copy_to_host, .where = "at <app>.cu:7", .host_may_read = true}}},
        .step_start = "each launch of 'first'",
        .steps = 1000,
        .forms = {{{0, 1}, 998, 2, 1, Form::most_variants, true}},
        .changes = {{0, 0, record::Change::most_values}},
        .totals = {3000, 2000, 1000, 8000, {0.046, 0.05}},
        .step_seconds = 100e-6,
        .host_seconds = 50e-6,
        .checksums = {{4, {array_of(1, 40), array_of(2, 7)}},
                      {512, {array_of(1, 41), array_of(2, 7)}},
                      {1000, {array_of(1, 42), array_of(2, 7)}}},
        .at_end = {array_of(1, 42), array_of(2, 7)},
        .downloads = {{8, 1000, {5, 5, 5}}}};
    const Operation copy{
        .kind = Operation::Kind::copy,
        .transfer = {{Transfer::Memory::device, 4096, 8, 1}, {Transfer::Memory::pageable, 64, 8, 1}, 8},
        .waits = true,
        .site = 0};
    std::vector<Operation>& operations = run.window.operations;
    for (int step = 0; step < 4; ++step) {
      run.window.step_starts.push_back(operations.size());
      operations.insert(operations.end(), {launch_of(0, step), copy, launch_of(1)});
    }
    for (int index = 1; index < std::ssize(operations); ++index) operations[index].after = {index - 1};
  }

  void save(const std::string& name) const {
    const Claim claim({name, FileKind::recording}, 0);
    StagedFile staged(claim);
    record::write_recording(run, data, staged.descriptor(), name);
    staged.commit();
  }

  record::RecordedRun run;
  std::string data = "codebefore\n\nand then, and what no blob names";
};

}  // namespace lockstep::test
