#pragma once

#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

/// One HTML page that needs no other file and no script.
std::string make_report(const std::vector<Results>& results, const std::vector<Findings>& findings,
                        const std::vector<StepAdvice>& recordings = {},
                        const std::vector<Explanation>& explanations = {});

}  // namespace lockstep
