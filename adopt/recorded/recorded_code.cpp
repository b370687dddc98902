#include <lockstep/adopt/recorded/recorded_code.hpp>
#include <lockstep/capture/described_steps.hpp>
#include <lockstep/ptx/code/fatbin.hpp>

namespace lockstep::record {
namespace {

ptx::Allocation allocation_of(const std::shared_ptr<const RecordingFile>& file, const Region& region) {
  ptx::Allocation allocation{
      .start = region.address,
      .bytes = region.bytes,
      .name = region.describe(),
      .is_blank = region.start.empty() && region.kind == Region::Kind::device,
      .is_shared_with_host = region.kind == Region::Kind::managed || region.kind == Region::Kind::pinned};
  if (region.start.empty() || allocation.is_shared_with_host) return allocation;
  allocation.read = [file, &region](std::uint64_t offset, std::span<std::byte> to) {
    for (std::size_t done = 0, count = 0; done < to.size(); done += count) {
      const std::uint64_t within = (offset + done) % Region::chunk_bytes;
      const std::string_view chunk = file->bytes_of(region.start.at((offset + done) / Region::chunk_bytes));
      count = std::min(to.size() - done, Region::chunk_bytes - within);
      std::ranges::fill(to.subspan(done, count), std::byte{});
      if (!chunk.empty()) chunk.copy(reinterpret_cast<char*>(&to[done]), count, within);
    }
  };
  return allocation;
}

/// Allocations that have had the same memory at different times become one.
std::shared_ptr<ptx::Memory> memory_of(const std::shared_ptr<const RecordingFile>& file) {
  std::vector<ptx::Allocation> all;
  for (const Region& region : file->run().window.regions) all.push_back(allocation_of(file, region));
  std::ranges::stable_sort(all, {}, &ptx::Allocation::start);
  auto memory = std::make_shared<ptx::Memory>();
  for (auto next = all.begin(); next != all.end();) {
    ptx::Allocation joined = *next;
    for (++next; next != all.end() && next->start < joined.end(); ++next)
      joined = {joined.start, std::max(joined.end(), next->end()) - joined.start, joined.name, nullptr,
                joined.is_blank && next->is_blank};
    memory->add(std::move(joined));
  }
  return memory;
}

ptx::Lattice bytes_at(const Transfer::End& end, const Transfer& transfer, const Window& window) {
  const bool is_reachable =
      end.memory == Transfer::Memory::device ||
      (end.memory == Transfer::Memory::pinned &&
       std::ranges::any_of(window.regions, [&](const Region& region) { return region.has(end.address); }));
  if (!is_reachable) return {};
  return {end.address,
          transfer.width,
          {{end.pitch, transfer.height}, {end.pitch * end.slice_rows, transfer.depth}}};
}

ptx::Launch launch_of(const KernelLaunch& given, const RecordedRun& run, RecordedCode& code) {
  const Kernel& kernel = run.kernels[given.kernel];
  ptx::Launch launch = capture::as_launched({code.kernel(given.kernel)}, given.dimensions, given.cluster,
                                            kernel.parameters, given.arguments);
  launch.groups_blocks = given.is_cooperative || given.cluster[0] != 0;
  for (const ptx::Variable& variable : launch.kernel->program.variables) {
    const auto region = std::ranges::find_if(run.window.regions, [&](const Region& one) {
      return one.module == kernel.module && one.symbol == variable.name;
    });
    launch.variables.push_back(region != run.window.regions.end() ? region->address : 0);
  }
  return launch;
}

}  // namespace

std::shared_ptr<const ptx::Kernel> RecordedCode::kernel(std::size_t index) {
  std::shared_ptr<const ptx::Kernel>& known = kernels_[index];
  if (known) return known;
  const Kernel& kernel = file_->run().kernels.at(index);
  const Module& code = file_->run().modules.at(kernel.module);
  const std::string_view cubin =
      capability_ == file_->run().compute_capability ? file_->bytes_of(code.cubin) : "";
  try {
    if (!modules_.contains(kernel.module))
      modules_[kernel.module] = std::make_shared<const ptx::Module>(
          ptx::ptx_of_module(file_->bytes_of(code.portable), cubin, capability_), std::string(cubin));
    return known = ptx::Kernel::read(modules_.at(kernel.module), kernel.symbol);
  } catch (const NotSupported& reason) {
    return known = ptx::Kernel::unknown(reason.what());
  }
}

ptx::Steps steps_of(const std::shared_ptr<const RecordingFile>& file) {
  const RecordedRun& run = file->run();
  const Window& window = run.window;
  RecordedCode code(file, run.compute_capability);
  ptx::Steps steps{memory_of(file)};
  for (const Operation& operation : window.operations) {
    ptx::Operation& one = steps.operations.emplace_back(ptx::Operation{.after = operation.after});
    const Transfer& transfer = operation.transfer;
    if (operation.kind == Operation::Kind::kernel) {
      one.name = run.kernels[operation.launch.kernel].name;
      one.what = launch_of(operation.launch, run, code);
      continue;
    }
    const bool copies = operation.kind == Operation::Kind::copy;
    one.name = operation.site ? window.sites[*operation.site].describe() : copies ? "memcpy" : "memset";
    if (operation.kind != Operation::Kind::host_call)
      one.what = ptx::Transfer{
          copies ? bytes_at(transfer.from, transfer, window) : ptx::Lattice(),
          bytes_at(transfer.to, transfer, window),
          copies ? std::nullopt : std::optional(ptx::pattern_of(transfer.value, transfer.value_bytes)),
          copies && transfer.from.memory != Transfer::Memory::device,
          transfer.to.memory != Transfer::Memory::device};
  }
  for (std::int64_t step = 0; step < window.steps(); ++step)
    steps.steps.push_back(
        {window.first_step + step, window.bounds_of(step).first, window.bounds_of(step).second});
  return steps;
}

std::set<const Region*> written_only_by_the_host(const std::shared_ptr<const RecordingFile>& file) {
  std::set<const Region*> regions;
  for (const Region& region : file->run().window.regions) {
    if (region.kind == Region::Kind::pinned && !region.end.empty() && region.end != region.start)
      regions.insert(&region);
  }
  if (regions.empty()) return regions;
  const ptx::Analysis analysis(steps_of(file), ptx::Analysis::Values::of_arguments);
  for (std::size_t i = 0; i < analysis.operations().size(); ++i) {
    const auto* transfer = std::get_if<ptx::Transfer>(&analysis.operations()[i].what);
    if (transfer != nullptr && transfer->is_from_host) continue;
    std::erase_if(regions, [&](const Region* region) {
      return analysis.is_a_barrier(i) ||
             analysis.changed_by(i).has_any(region->address, region->address + region->bytes);
    });
  }
  return regions;
}

}  // namespace lockstep::record
