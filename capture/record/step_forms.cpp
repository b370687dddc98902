#include <algorithm>
#include <utility>

#include <boost/container_hash/hash.hpp>

#include <lockstep/capture/record/step_forms.hpp>

namespace lockstep::record {
namespace {

constexpr std::size_t most_forms = 1024, most_argument_bytes = std::size_t{1} << 26U;
constexpr std::size_t dimension_bytes = sizeof(KernelLaunch::dimensions);

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

void note_value(std::vector<std::size_t>& values, std::size_t value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace

void StepForms::add(const Operation& operation, bool splits) {
  if (arguments_.size() > most_argument_bytes) return;
  const bool is_kernel = operation.kind == Operation::Kind::kernel;
  boost::hash_combine(key_, 8 * (is_kernel ? operation.launch.kernel : 0) +
                                2 * static_cast<std::size_t>(operation.kind) + (splits ? 1 : 0));
  if (!starts_in_a_graph_) starts_in_a_graph_ = !splits;
  if (!std::exchange(is_in_a_graph_, !splits) && !splits) ++form_.graphs;
  if (is_kernel) {
    form_.kernels.push_back(operation.launch.kernel);
    arguments_ += operation.launch.arguments;
    arguments_.append(reinterpret_cast<const char*>(operation.launch.dimensions.data()), dimension_bytes);
  } else if (!splits) {
    const Transfer& transfer = operation.transfer;
    for (const std::uint64_t word :
         {transfer.from.address, transfer.to.address, transfer.bytes(), std::uint64_t{transfer.value}})
      boost::hash_combine(transfers_, word);
  }
}

std::optional<std::size_t> StepForms::end_step(std::int64_t step) {
  auto known = by_key_.find(key_);
  if (known == by_key_.end() && seen_.size() < most_forms &&
      kept_bytes_ + arguments_.size() <= most_argument_bytes) {
    known = by_key_.emplace(key_, seen_.size()).first;
    form_.first_step = step;
    if (form_.graphs > 1 && is_in_a_graph_ && starts_in_a_graph_ == true)
      --form_.graphs;  // one reaches into the next step
    seen_.push_back({form_, arguments_});
    kept_bytes_ += arguments_.size();
  }
  std::optional<std::size_t> index;
  if (known != by_key_.end() && seen_[known->second].form.kernels == form_.kernels) {
    Seen& seen = seen_[index.emplace(known->second)];
    ++seen.form.steps;
    if (std::ssize(seen.variants) < Form::most_variants)
      note_value(seen.variants, hash_of(arguments_) + transfers_);
    if (arguments_ != seen.first_arguments) note_changes(seen);
  } else {
    ++steps_without_form_;
  }
  form_.kernels.clear();
  form_.graphs = 0;
  arguments_.clear();
  key_ = transfers_ = 0;
  is_in_a_graph_ = false;
  starts_in_a_graph_.reset();
  return index;
}

void StepForms::note_changes(Seen& seen) const {
  std::size_t start = 0;
  for (const std::size_t number : seen.form.kernels) {
    const Kernel& kernel = (*kernels_)[number];
    for (std::size_t index = 0; index <= kernel.parameters.size(); ++index) {
      const auto [offset, bytes] = index < kernel.parameters.size()
                                       ? kernel.parameters[index]
                                       : capture::KernelParameter{kernel.argument_bytes(), dimension_bytes};
      const std::string_view now = std::string_view(arguments_).substr(start + offset, bytes);
      const std::string_view first = std::string_view(seen.first_arguments).substr(start + offset, bytes);
      if (now == first) continue;
      auto& [change, values] = seen.changes[start + offset];
      if (values.empty()) values.push_back(hash_of(first));
      if (std::ssize(values) < Change::most_values) note_value(values, hash_of(now));
      change = {number, index, std::ssize(values)};
    }
    start += kernel.argument_bytes() + dimension_bytes;
  }
}

void StepForms::describe(const std::set<std::size_t>& forms_in_window, RecordedRun& run) const {
  std::map<std::pair<std::size_t, std::size_t>, std::int64_t> values;
  for (const Seen& seen : seen_) {
    Form& form = run.forms.emplace_back(seen.form);
    form.variants = std::ssize(seen.variants);
    form.is_in_window = forms_in_window.contains(run.forms.size() - 1);
    for (const auto& [offset, found] : seen.changes) {
      std::int64_t& most = values[{found.first.kernel, found.first.parameter}];
      most = std::max(most, found.first.values);
    }
  }
  for (const auto& [argument, count] : values)
    run.changes.push_back({argument.first, argument.second, count});
  std::ranges::stable_sort(run.changes, std::greater(), &Change::values);
  run.steps_without_form = steps_without_form_;
}

}  // namespace lockstep::record
