#include <lockstep/core/edges.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/captured/loaded_program.hpp>

namespace lockstep::captured {
namespace {

/// It is aligned like the original.
Range memory_for(const ScratchCopy& copy) {
  constexpr std::size_t alignment = 256;
  const std::size_t bytes = copy.end - copy.begin;
  const Array<std::byte> all(Place::device, bytes + alignment);
  return all.range((copy.begin - reinterpret_cast<std::uintptr_t>(all.range().data())) % alignment, bytes);
}

}  // namespace

LoadedProgram::LoadedProgram(std::shared_ptr<const Program> program) : program_(std::move(program)) {
  const auto upload = [](const std::vector<std::uint32_t>& words) {
    return words.empty() ? Range() : Array<std::uint32_t>(Place::device, words).range();
  };
  for (const Part& part : program_->parts) {
    const Range spare =
        part.spare_bytes > 0 ? Array<std::byte>(Place::device, part.spare_bytes).range() : Range();
    const auto load = [&](const FusedKernel& kernel) {
      kernels_[&kernel] = {fusion::entry_of(kernel.cubin),
                           upload(kernel.tables),
                           {upload(kernel.copy_lists[0]), upload(kernel.copy_lists[1])},
                           spare};
      for (const FusedKernel::Argument& argument : kernel.arguments) {
        if (argument.copy && !copies_.contains(argument.copy.get()))
          copies_[argument.copy.get()] = memory_for(*argument.copy);
      }
    };
    std::ranges::for_each(part.kernels, load);
    if (part.copy_back) load(*part.copy_back);
  }
}

std::int64_t LoadedProgram::passes_of_a_batch() const {
  constexpr std::int64_t most_nodes = 512, most_passes = 4096;
  std::int64_t nodes = 0;
  for (const Part& part : program_->parts) nodes += std::max<std::int64_t>(std::ssize(part.kernels), 1);
  return std::clamp<std::int64_t>(
      most_nodes / nodes * std::max<std::int64_t>(program_->parts[0].most_passes, 1), 1, most_passes);
}

Op LoadedProgram::launch_of(const FusedKernel& kernel, Passes passes, bool keeps_all,
                            std::size_t lists) const {
  const Loaded& loaded = kernels_.at(&kernel);
  Op op{kernel.name, Kernel{.device = loaded.entry,
                            .shape = kernel.shape,
                            .args = std::vector<std::byte>(kernel.argument_bytes)}};
  const auto address_of = [&](const Range& range) -> std::uint64_t {
    return range.buffer ? reinterpret_cast<std::uintptr_t>(op.reads.emplace_back(range).data()) : 0;
  };
  const Heading heading{static_cast<std::uint32_t>(passes.size()), keeps_all ? 1U : 0U,
                        address_of(loaded.tables), address_of(loaded.copy_lists.at(lists)),
                        address_of(loaded.spare)};
  std::vector<std::byte>& bytes = std::get<Kernel>(op.what).args;
  std::memcpy(bytes.data(), &heading, sizeof heading);
  for (const auto& [offset, operation, pass, input, copy] : kernel.arguments) {
    if (pass >= std::ssize(passes)) continue;
    const std::uint64_t value = input.value_in(*passes[pass]->code[operation].launch()) +
                                (copy ? address_of(copies_.at(copy.get())) - copy->begin : 0);
    std::memcpy(&bytes[offset], &value, input.bytes);
  }
  return op;
}

// Two launches bring the state back by themselves, so an even number is better than a copy.
void LoadedProgram::add_launches(const Part& part, Passes passes, bool is_last, std::vector<Op>& to) const {
  if (part.kernels.empty()) return to.push_back(passes[0]->ops[part.operations[0]]);
  const std::size_t count = passes.size();
  std::size_t launches = (count - 1) / std::max<std::int64_t>(part.most_passes, 1) + 1;
  if (part.copy_back && launches % 2 == 1 && launches < count) ++launches;
  for (std::size_t launch = 0; launch < launches; ++launch) {
    const std::size_t first = launch * count / launches, end = (launch + 1) * count / launches;
    for (const FusedKernel& kernel : part.kernels)
      to.push_back(launch_of(kernel, passes.subspan(first, end - first), is_last && end == count,
                             part.copy_back ? launch % 2 : 0));
  }
  if (part.copy_back && launches % 2 == 1) to.push_back(launch_of(*part.copy_back, passes.first(1), true, 0));
}

Plan LoadedProgram::plan_for(Passes passes) const {
  constexpr std::size_t lanes = 16;
  const std::vector<Part>& parts = program_->parts;
  Plan plan;
  std::vector<Op> ops;
  std::vector<std::size_t> part_of;
  const auto end_segment = [&] {
    if (ops.empty()) return;
    Edges edges = find_edges(ops.size(), [&](std::size_t a, std::size_t b) {
      return b - a == lanes || program_->are_ordered[part_of[a]][part_of[b]];
    });
    plan.emplace_back("fused", std::exchange(ops, {}), std::move(edges));
    part_of.clear();
  };
  const std::size_t at_once = parts[0].most_passes > 0 ? passes.size() : 1;
  for (std::size_t pass = 0; pass < passes.size(); pass += at_once) {
    for (std::size_t number = 0; number < parts.size(); ++number) {
      const Op& first = passes[pass]->ops[parts[number].operations[0]];
      if (std::holds_alternative<Call>(first.what)) {
        end_segment();
        plan.emplace_back(first.name, std::vector{first});
        continue;
      }
      add_launches(parts[number], passes.subspan(pass, at_once), pass + at_once == passes.size(), ops);
      part_of.resize(ops.size(), number);
    }
  }
  end_segment();
  return plan;
}

}  // namespace lockstep::captured
