#include <unordered_set>

#include <lockstep/capture/described_steps.hpp>
#include <lockstep/capture/transfer_forms.hpp>
#include <lockstep/ptx/functors.hpp>

namespace lockstep::capture {
namespace {

using What = decltype(ptx::Operation::what);

What described_launch(const Launch& launch) {
  static const auto planned = ptx::Kernel::unknown("it was not captured");
  static const auto of_arrays = ptx::Kernel::unknown("it copies a CUDA array");
  if (launch.kind == Launch::Kind::planned) return ptx::Launch{planned};
  if (launch.kind == Launch::Kind::fill) {
    const auto form = unpacked<FillForm>(launch.form);
    const auto [to, value] = unpacked<FillArguments>(launch.arguments);
    return ptx::Transfer{{},
                         {to, form.element_bytes * form.width, {{form.pitch, form.height}}},
                         ptx::pattern_of(value, form.element_bytes)};
  }
  if (launch.kind == Launch::Kind::copy) {
    const auto form = unpacked<CopyForm>(launch.form);
    const auto own = unpacked<CopyArguments>(launch.arguments);
    const auto bytes_of = [&](const CopyEnd& end, std::uint64_t address) {
      return ptx::Lattice{address + (end.z * end.height + end.y) * end.pitch,
                          own.bytes,
                          {{end.pitch, form.height}, {end.pitch * end.height, form.depth}}};
    };
    if (form.from.type == CopyEnd::array_type || form.to.type == CopyEnd::array_type)
      return ptx::Launch{of_arrays};
    return ptx::Transfer{bytes_of(form.from, own.from), bytes_of(form.to, own.to), std::nullopt,
                         form.from.is_on_host(), form.to.is_on_host()};
  }
  ptx::Launch kernel = as_launched(launch.kernel->code(), unpacked<Dimensions>(launch.arguments),
                                   launch.cluster, launch.kernel->parameters, launch.arguments);
  kernel.groups_blocks = launch.is_cooperative || launch.cluster[0] != 0;
  return kernel;
}

What described_op(const Op& op) {
  static const auto call = ptx::Kernel::unknown("it is a call, whose launches are not known");
  const auto bytes_of = [](const Range& range) {
    return ptx::Lattice{reinterpret_cast<std::uintptr_t>(range.data()), range.bytes};
  };
  if (const auto* functor = std::get_if<Kernel>(&op.what)) return ptx::launch_of(*functor);
  if (const LaunchNode* node = launch_node(op)) return described_launch(node->data);
  if (std::holds_alternative<Copy>(op.what))
    return ptx::Transfer{bytes_of(op.reads[0]), bytes_of(op.writes[0])};
  return std::holds_alternative<Barrier>(op.what) ? What() : ptx::Launch{call};
}

}  // namespace

ptx::Launch KernelInfo::code() const {
  static const auto missing = ptx::Kernel::unknown(ptx::lacks_ptx);
  return find_code.valid() ? *find_code.get() : ptx::Launch{missing};
}

const ptx::Parameter* KernelInfo::uses_of(std::size_t parameter) const {
  if (!find_code.valid()) return nullptr;
  const std::vector<ptx::Parameter>& uses = find_code.get()->kernel->parameters;
  return std::ranges::equal(uses, parameters, {}, &ptx::Parameter::bytes, &KernelParameter::bytes)
             ? &uses.at(parameter)
             : nullptr;
}

ptx::Launch as_launched(ptx::Launch code, const Dimensions& dimensions,
                        const std::array<unsigned, 3>& cluster, std::span<const KernelParameter> parameters,
                        const std::string& arguments) {
  std::ranges::copy(cluster, std::copy_n(dimensions.begin(), 6, code.sizes.begin()));
  code.shared_bytes = dimensions.back();
  for (const auto& [offset, bytes] : parameters) code.arguments.push_back(arguments.substr(offset, bytes));
  return code;
}

std::vector<ptx::Operation> described(const Step& step) {
  std::vector<ptx::Operation> operations;
  for (const Launch& launch : step.launches)
    operations.push_back({launch.name, described_launch(launch), step.edges.at(operations.size())});
  return operations;
}

std::vector<ptx::Operation> described(const Segment& segment, ptx::Memory& memory) {
  std::vector<ptx::Operation> operations;
  for (const Op& op : segment.ops()) {
    ptx::add_buffers_of(memory, op);
    operations.push_back({op.name, described_op(op), segment.edges().at(operations.size())});
  }
  return operations;
}

std::string key_of(const std::vector<ptx::Operation>& step) {
  std::string key;
  for (const ptx::Operation& operation : step) {
    const std::string own = operation.key();
    key += packed(std::array{own.size(), operation.after.size()}) + own;
    for (const int earlier : operation.after) key += packed(earlier);
  }
  return key;
}

std::int64_t add_distinct_steps(const Steps& steps, std::int64_t first_number, ptx::Steps& to) {
  constexpr std::size_t most_operations = 200'000, most_distinct = 20'000;
  std::unordered_set<std::string> of_steps, of_operations;
  for (std::int64_t index = 0; index < steps.size(); ++index) {
    if (steps.original_of(index) != index) continue;
    std::vector<ptx::Operation> step = described(steps.at(index));
    if (!of_steps.insert(key_of(step)).second) continue;
    if (to.operations.size() > most_operations || of_operations.size() > most_distinct) return index;
    for (const ptx::Operation& operation : step) of_operations.insert(operation.key());
    to.add(first_number + index, std::move(step));
  }
  return steps.size();
}

Step without_unused_bytes(Step step) {
  for (Launch& launch : step.launches) {
    for (std::size_t i = 0; launch.kernel && i < launch.kernel->parameters.size(); ++i) {
      const ptx::Parameter* uses = launch.kernel->uses_of(i);
      if (uses == nullptr || uses->escapes) continue;
      const auto [offset, bytes] = launch.kernel->parameters[i];
      std::string used(bytes, '\0');
      for (const ptx::Parameter::Field& field : uses->fields)
        launch.arguments.copy(&used[field.offset], field.bytes, offset + field.offset);
      launch.arguments.replace(offset, bytes, used);
    }
  }
  return step;
}

}  // namespace lockstep::capture
