#include <numeric>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/io/json_nesting.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/roles.hpp>

namespace lockstep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation::Operation, name, kind, threads, bytes_read, bytes_written,
                                   reads, writes, after, address_arguments, why_unknown)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation::Array, name, bytes, role, gives_addresses)

namespace {

constexpr int explanation_format = 1;

/// The first of those with the most common number of operations.
const ptx::Steps::Step& usual_step(const ptx::Steps& steps) {
  std::map<std::size_t, int> counts;
  for (const ptx::Steps::Step& step : steps.steps) ++counts[step.end - step.first];
  return *std::ranges::max_element(
      steps.steps, {}, [&](const ptx::Steps::Step& step) { return counts[step.end - step.first]; });
}

Explanation::Operation explained(const ptx::Operation& operation, const ptx::Accesses& accesses,
                                 const std::vector<ptx::ArrayUse>& uses) {
  using enum ptx::Mode;
  const ptx::Launch* launch = operation.launch();
  const ptx::ByteSet reads = accesses.likely[read] | accesses.likely[atomic],
                     writes = accesses.likely[write] | accesses.likely[atomic];
  Explanation::Operation result{
      .name = operation.name,
      .kind = launch != nullptr             ? "kernel"
              : operation.what.index() == 0 ? "host"
                                            : "transfer",
      .bytes_read = reads.size(),
      .bytes_written = writes.size(),
      .why_unknown = accesses.why_unknown() + (accesses.is_unbounded ? ", so it may touch anything" : "")};
  for (int i = 0; i < std::ssize(uses); ++i) {
    if (reads.has_any(uses[i].allocation->start, uses[i].allocation->end())) result.reads.push_back(i);
    if (writes.has_any(uses[i].allocation->start, uses[i].allocation->end())) result.writes.push_back(i);
  }
  if (launch == nullptr) return result;
  result.threads = std::accumulate(launch->sizes.begin(), launch->sizes.begin() + 6, std::uint64_t{1},
                                   std::multiplies<>());
  for (int i = 0; i < std::ssize(launch->kernel->steers); ++i) {
    if (std::ranges::count(launch->kernel->steers[i], true) > 0) result.address_arguments.push_back(i + 1);
  }
  return result;
}

}  // namespace

Explanation explain(std::string subject, std::string steps, const ptx::Analysis& analysis) {
  const ptx::Steps::Step& step = usual_step(analysis.steps());
  Explanation explanation{std::move(subject), std::move(steps), step.number};
  const std::vector<ptx::ArrayUse> uses = ptx::array_uses(analysis);
  for (const ptx::ArrayUse& use : uses)
    explanation.arrays.push_back({analysis.memory().name_of(*use.allocation), use.allocation->bytes,
                                  word_of(use.role), use.gives_addresses});
  std::map<std::string, std::vector<const ptx::Kernel*>> namesakes;  // such as the instances of a template
  for (std::vector<int>& after : analysis.dependencies(step.first, step.end)) {
    const std::size_t index = step.first + explanation.operations.size();
    explanation.operations.push_back(explained(analysis.operations()[index], analysis.of(index), uses));
    Explanation::Operation& one = explanation.operations.back();
    one.after = std::move(after);
    const ptx::Launch* launch = analysis.operations()[index].launch();
    if (launch == nullptr) continue;
    std::vector<const ptx::Kernel*>& kernels = namesakes[one.name];
    if (std::ranges::count(kernels, launch->kernel.get()) == 0) kernels.push_back(launch->kernel.get());
    if (const auto place = std::ranges::find(kernels, launch->kernel.get()) - kernels.begin(); place > 0)
      one.name += fmt::format(" ({})", place + 1);
  }
  for (ptx::Hazard& hazard : ptx::find_hazards(analysis).found)
    explanation.hazards.push_back(std::move(hazard.text));
  return explanation;
}

std::string to_json(const Explanation& explanation) {
  const nlohmann::json root{
      {"format_version", explanation_format}, {"case", explanation.subject},
      {"steps", explanation.steps},           {"step", explanation.step},
      {"bandwidth", explanation.bandwidth},   {"bandwidth_source", explanation.bandwidth_source},
      {"operations", explanation.operations}, {"arrays", explanation.arrays},
      {"hazards", explanation.hazards},       {"fusion", explanation.fusion}};
  return root.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::optional<Explanation> parse_explanation(const std::string& json, const std::string& file) try {
  require_shallow_json(json, file);
  const auto root = nlohmann::json::parse(json, nullptr, false);
  if (!root.is_object() || !root.contains("hazards")) return std::nullopt;
  if (root.at("format_version") != explanation_format)
    throw InputError(fmt::format("{} has format_version {}, and this release reads {}", file,
                                 root.at("format_version").dump(), explanation_format));
  const Explanation read{root.at("case"),
                         root.at("steps"),
                         root.at("step"),
                         root.at("bandwidth"),
                         root.at("bandwidth_source"),
                         root.at("operations"),
                         root.at("arrays"),
                         root.at("hazards"),
                         root.value("fusion", std::vector<std::string>())};
  const auto are_below = [](const std::vector<int>& indices, std::ptrdiff_t end) {
    return std::ranges::all_of(indices, [&](int index) { return index >= 0 && index < end; });
  };
  for (const Explanation::Operation& one : read.operations) {
    if (!are_below(one.reads, std::ssize(read.arrays)) || !are_below(one.writes, std::ssize(read.arrays)) ||
        !are_below(one.after, &one - read.operations.data()))
      throw InputError(
          fmt::format("{} is damaged: an operation names an array or an operation that is not there", file));
  }
  return read;
} catch (const nlohmann::json::exception& error) {
  throw InputError(fmt::format("{} is damaged ({}); run explain again", file, error.what()));
}

}  // namespace lockstep
