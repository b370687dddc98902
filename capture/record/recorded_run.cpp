#include <fmt/format.h>

#include <lockstep/capture/record/recorded_run.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::record {

std::string Region::describe() const {
  if (kind == Kind::variable) return fmt::format("the variable '{}'", kernel_name(symbol.c_str()));
  return fmt::format("{}allocation {} ({})",
                     kind == Kind::pinned    ? "page-locked "
                     : kind == Kind::managed ? "managed "
                                             : "",
                     number, in_bytes(static_cast<double>(bytes)));
}

std::string Checksums::Array::describe() const {
  return fmt::format(
      "{} ({})", number < Region::first_variable ? fmt::format("allocation {}", number) : "a device variable",
      in_bytes(static_cast<double>(bytes)));
}

std::string Site::describe() const {
  constexpr std::array names{"wait", "copy to the host", "copy to the GPU", "allocation",
                             "free", "host function"};
  return names.at(static_cast<std::size_t>(kind)) + (where.empty() ? "" : " " + where);
}

std::string Window::describe() const {
  return steps() == 1 ? "step " + with_commas(first_step)
                      : fmt::format("steps {} to {}", with_commas(first_step), with_commas(last_step()));
}

std::pair<std::size_t, std::size_t> Window::bounds_of(std::int64_t step) const {
  return {step_starts.at(step), step + 1 < steps() ? step_starts[step + 1] : operations.size()};
}

void RecordedRun::for_each_blob(const std::function<void(Blob&)>& visit) {
  for (Module& module : modules) {
    visit(module.cubin);
    visit(module.portable);
  }
  for (Region& region : window.regions) {
    for (Blob& chunk : region.start) visit(chunk);
    for (Blob& chunk : region.end) visit(chunk);
  }
  for (Operation& operation : window.operations) visit(operation.transfer.data);
}

std::string RecordedRun::describe_window() const {
  return fmt::format("{} of {}{}", window.describe(), is_whole ? "" : "at least ", with_commas(steps));
}

std::string RecordedRun::describe(const Change& change) const {
  const Kernel& kernel = kernels.at(change.kernel);
  return fmt::format(
      "{} of '{}' {}",
      change.parameter < kernel.parameters.size() ? fmt::format("argument {}", change.parameter + 1)
                                                  : "the grid",
      kernel.name,
      change.values < Change::most_values ? fmt::format("takes {} values", change.values) : "keeps changing");
}

}  // namespace lockstep::record
