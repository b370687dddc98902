#include <lockstep/bench/timing/results.hpp>

namespace lockstep {
namespace {

std::string variant_of(const Row& row) {
  return (row.point.empty() ? "" : "/" + row.point) + (row.cold ? "/cold" : "");
}

double per_step(double total, const Sample& sample) { return total / static_cast<double>(sample.steps); }

}  // namespace

Row blank_row(const NamedCase& subject, const Check& check, bool cold) {
  return {subject.name,
          check.name,
          subject.point,
          cold,
          subject.workload->describe().size,
          subject.fingerprint,
          check.state_hash,
          check.counters.launches(),
          check.counters.instantiations};
}

void Row::summarize() {
  std::vector<double> seconds;
  std::vector<double> submit;
  std::vector<double> in_calls;
  for (const Sample& sample : samples) {
    seconds.push_back(sample.step_seconds());
    submit.push_back(per_step(sample.submit_seconds, sample));
    in_calls.push_back(per_step(sample.call_seconds, sample));
  }
  const Sample& first = samples.front();
  steps = first.steps;
  time = Estimate(seconds);
  submit_seconds = median(submit);
  call_seconds = median(in_calls);
  launches = per_step(static_cast<double>(first.counters.launches()), first);
}

std::string Row::name() const { return case_name + "/" + strategy + variant_of(*this); }
std::string Row::group() const { return case_name + variant_of(*this); }

}  // namespace lockstep
