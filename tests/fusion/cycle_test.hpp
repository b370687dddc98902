// Cycles of kernels that a test compiles, on four arrays at made-up addresses.
#pragma once

#include <regex>

#include <lockstep/fusion/captured/recipe.hpp>
#include <lockstep/tests/fusion/disassembler.hpp>
#include <lockstep/tests/ptx/compiled.hpp>

namespace lockstep::test {

class CycleTest : public CompiledTest {
 protected:
  static constexpr int width = 96, height = 64, n = width * height, blocks = n / 256;
  static constexpr std::uint64_t u = 1 << 24, v = 2 << 24, w = 3 << 24, table = 4 << 24;

  explicit CycleTest(const char* source) : source_(source) {}

  void SetUp() override {
    CompiledTest::SetUp();
    if (const auto reason = why_no_disassembler()) GTEST_SKIP() << *reason;
    compile(source_);
  }

  static std::unique_ptr<captured::Cycle> cycle_of(const std::vector<ptx::Launch>& launches,
                                                   int architecture = 90) {
    const auto memory = std::make_shared<ptx::Memory>();
    for (const std::uint64_t start : {u, v, w, table}) memory->add({start, sizeof(float) * n});
    std::vector<ptx::Operation> operations;
    operations.reserve(launches.size());
    for (const ptx::Launch& one : launches) operations.push_back({one.kernel->symbol, one});
    return std::make_unique<captured::Cycle>(std::move(operations), memory, captured::Gpu{architecture}, 1);
  }

  static captured::Members all_of(const captured::Cycle& cycle) { return cycle.stretches().at(0); }
  static captured::Program program_of(const captured::Cycle& cycle, const captured::Recipe& recipe = {}) {
    return captured::ProgramMaker(cycle, all_of(cycle)).make(recipe);
  }
  static std::ptrdiff_t count_of(const std::string& pattern, const std::string& text) {
    const std::regex wanted(pattern);
    return std::distance(std::sregex_iterator(text.begin(), text.end(), wanted), {});
  }

 private:
  const char* source_;
};

}  // namespace lockstep::test
