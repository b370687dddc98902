#include <algorithm>

#include <lockstep/adopt/identity.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::adopt {
namespace {

void add_text(Sha256& hash, std::string_view text) { hash.add(std::as_bytes(std::span(text))); }

const std::string& hash_of_program() {
  static const std::string hash = [] {
    const std::filesystem::path path = "/proc/self/exe";
    const auto file = open_to_read(path);
    Sha256 sum;
    std::string piece(std::size_t{1} << 20U, '\0');
    while (const std::size_t bytes = read_some(file, path, piece)) add_text(sum, {piece.data(), bytes});
    return sum.finish();
  }();
  return hash;
}

template <class IsAddress>
void add_arguments(Sha256& hash, std::span<const std::byte> arguments, IsAddress is_address) {
  std::vector<std::uintptr_t> words = words_of(arguments);
  std::ranges::replace_if(words, is_address, 0);
  hash.add(std::as_bytes(std::span(words)));
}

void add_plan(Sha256& hash, const Solver& solver) {
  MemoryMap memory(solver.state.at(0).range.buffer->place());
  std::vector<NamedRange> tables;
  for (const std::shared_ptr<Buffer>& buffer : solver.arrays) {
    const Range whole{buffer, 0, buffer->bytes()};
    memory.add({whole});
    if (!buffer->is_scratch() && !buffer->is_borrowed())
      tables.push_back({"", ElementType::of_bytes(), whole});
  }
  for (const Segment& segment : solver.step) memory.add_buffers_of(segment);
  // A functor may hold a pointer to the row before an array.
  constexpr std::uintptr_t reach = std::uintptr_t{1} << 24U;
  const auto is_address = [&](std::uintptr_t word) {
    return word > reach && !memory.between(word - reach, word + reach).empty();
  };
  for (const Segment& segment : solver.step) {
    for (const Op& op : segment.ops()) {
      add_text(hash, op.name);
      if (const auto* kernel = std::get_if<Kernel>(&op.what)) add_arguments(hash, kernel->args, is_address);
    }
  }
  for (const NamedRange& table : tables) add_text(hash, state_hash(read_fields({table})));
}

/// Libraries leave the padding of structs uninitialised, so structs are left out. The state after the first
/// step stands in for them.
void add_launches(Sha256& hash, const capture::Recording& recording) {
  const std::int64_t count = std::min(recording.steps.size(), capture::Pattern::longest_period);
  for (std::int64_t step = 0; step < count; ++step) {
    const bool is_in_phase = recording.can_rewind || !recording.repetition.pattern;
    capture::Step recorded = recording.steps.at(is_in_phase ? step : recording.index_for(step));
    for (capture::Launch& launch : recorded.launches) {
      add_text(hash, launch.name);
      if (!launch.kernel) continue;
      for (std::size_t at = 0; at < launch.kernel->in_struct.size(); ++at) {
        if (launch.kernel->in_struct[at] != 0) launch.arguments[at] = 0;
      }
      add_arguments(hash, std::as_bytes(std::span(launch.arguments)),
                    [](std::uintptr_t word) { return device_memory::allocation_at(word).has_value(); });
    }
  }
  if (const auto first = recording.expected.find(1);
      first != recording.expected.end() && !first->second.at(0).tolerance)
    add_text(hash, state_hash(first->second));
}

}  // namespace

std::string identity_of(const Solver& solver, const Settings& settings, const capture::Recording* recording) {
  Sha256 hash;
  add_text(hash, hash_of_program());
  if (settings.have_given_steps()) add_text(hash, settings.to_toml());
  add_plan(hash, solver);
  if (recording != nullptr) add_launches(hash, *recording);
  return hash.finish();
}

}  // namespace lockstep::adopt
