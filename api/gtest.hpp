// Checks a step in your GoogleTest suite. See docs/embedded.md.
#pragma once

#include <gtest/gtest.h>

#include <lockstep/api/checks.hpp>

namespace lockstep {

/// For EXPECT_TRUE. It takes what `verify` takes.
template <class Program>
testing::AssertionResult verifies(const Program& program, const std::vector<std::string>& arguments = {}) {
  const CheckReport report = verify(program, arguments);
  if (report.passed()) return testing::AssertionSuccess() << report.text;
  return testing::AssertionFailure() << "'" << program.name << "' fails:\n" << report.failure;
}

}  // namespace lockstep

/// As EXPECT_TRUE(lockstep::verifies(...)), but without a GPU it skips the test.
#define LOCKSTEP_EXPECT_VERIFIED(...)                                                            \
  do {                                                                                           \
    if (const auto lockstep_reason = ::lockstep::why_no_gpu()) GTEST_SKIP() << *lockstep_reason; \
    const ::testing::AssertionResult lockstep_result = ::lockstep::verifies(__VA_ARGS__);        \
    if (!lockstep_result) ADD_FAILURE() << lockstep_result.message();                            \
  } while (false)
