#include <gtest/gtest.h>

#include <lockstep/ptx/rewrite/rounding.hpp>

namespace lockstep::test {
namespace {

/// Whether three sums of one product are pinned for certain, if ptxas gives the first no code and the others
/// these.
bool is_certain(const char* second, const char* third) {
  ptx::Body body;
  body.instructions =
      ptx::instructions_of("mul.f32 %p, %a, %b; sub.f32 %x, %c, %p; sub.f32 %y, %c, %p; sub.f32 %z, %p, %c;");
  for (const char* name : {"%a", "%b", "%c", "%p", "%x", "%y", "%z"}) body.registers[name] = "f32";
  int index = 0;
  for (ptx::Instruction& one : body.instructions) one.index = index++;
  std::string listing;
  for (const auto& [line, opcode] : {std::pair(1, "FMUL"), std::pair(3, second), std::pair(4, third)})
    listing += fmt::format("//## File \"kernel\", line {0}\n/*00{0}0*/ {1} R{0}, R8, R9 ;\n", line, opcode);
  return ptx::pin_rounding(body, ptx::MachineCode(listing), 1);
}

TEST(Rounding, OfADroppedSumIsCertainOnlyIfItsProductIsNeverContracted) {
  EXPECT_TRUE(is_certain("FADD", "FADD"));
  EXPECT_FALSE(is_certain("FADD", "FFMA"));
  EXPECT_FALSE(is_certain("FFMA", "FFMA"));
}

}  // namespace
}  // namespace lockstep::test
