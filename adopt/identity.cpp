#include <algorithm>

#include <lockstep/adopt/identity.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/ptx/code/arguments.hpp>

namespace lockstep::adopt {
namespace {

void add_text(Sha256& hash, std::string_view text) { hash.add(std::as_bytes(std::span(text))); }

void add_words(Sha256& hash, const std::vector<std::uintptr_t>& words) {
  hash.add(std::as_bytes(std::span(words)));
}

/// The state, and the other arrays that hold values before the first step.
void add_arrays(Sha256& hash, const Solver& solver, const MemoryMap& memory, const Segment& step) {
  Regions regions = memory.all();
  std::ranges::sort(regions, {}, &Region::number);
  for (const Region* region : regions) {
    const Range& range = region->range;
    const auto writes_it = [&](const Op& op) {
      return std::ranges::any_of(op.writes, [&](const Range& written) { return written.overlaps(range); });
    };
    const bool is_state =
        std::ranges::any_of(solver.state, [&](const StateArray& one) { return one.range.overlaps(range); });
    // The user's own memory may be scratch without saying so.
    if (!is_state && (range.buffer->is_scratch() ||
                      (range.buffer->is_borrowed() && std::ranges::any_of(step.ops(), writes_it))))
      continue;
    add_text(hash, state_hash(read_fields({{"", ElementType::of_bytes(), range}})));
  }
}

void add_plan(Sha256& hash, const Solver& solver) {
  const Segment step = merge({&solver.step, 1});
  MemoryMap memory(solver.state.at(0).range.buffer->place());
  for (const std::shared_ptr<Buffer>& buffer : solver.arrays) memory.add({{buffer, 0, buffer->bytes()}});
  for (const StateArray& array : solver.state) memory.add({array.range});
  memory.add_buffers_of(step);
  // An address becomes the number of its array and its offset there, or 0 if it is only near an array, as a
  // pointer to the row before one is.
  const auto without_address = [&](std::uintptr_t word) -> std::uintptr_t {
    constexpr std::uintptr_t reach = std::uintptr_t{1} << 24U;
    if (word <= reach || memory.between(word - reach, word + reach).empty()) return word;
    const Regions here = memory.between(word, word + 1);
    return here.empty() ? 0 : here[0]->number << 48U | (word - here[0]->start());
  };
  for (const Op& op : step.ops()) {
    add_text(hash, op.name);
    const auto* kernel = std::get_if<Kernel>(&op.what);
    std::vector<std::uintptr_t> words =
        kernel != nullptr ? words_of(kernel->args) : std::vector<std::uintptr_t>();
    for (const auto* ranges : {&op.reads, &op.writes}) {
      for (const Range& range : *ranges) words.insert(words.end(), {Region{range}.start(), range.bytes});
    }
    std::ranges::transform(words, words.begin(), without_address);
    add_words(hash, words);
  }
  add_arrays(hash, solver, memory, step);
}

bool is_cuda_address(std::uintptr_t word) {
  return device_memory::allocation_at(word) || device_memory::allocation_at(word - 1) ||
         !device_memory::host_allocation_at(word).empty();
}

/// Libraries leave the padding of structs uninitialised. So of a struct only those bytes are kept that the
/// code shows to be a number; an integer of eight bytes may be a narrower one with its padding.
void blank_structs(capture::Launch& launch) {
  using enum ptx::Parameter::Field::Type;
  for (std::size_t i = 0; i < launch.kernel->parameters.size(); ++i) {
    const auto [offset, bytes] = launch.kernel->parameters[i];
    for (std::size_t at = 0; at < bytes && launch.kernel->in_struct[offset] != 0; ++at) {
      const ptx::Parameter* uses = launch.kernel->uses_of(i);
      const ptx::Parameter::Field* field = uses != nullptr ? uses->field_at(at) : nullptr;
      if (field == nullptr || (field->type != real && field->bytes != sizeof(std::int32_t)))
        launch.arguments[offset + at] = 0;
    }
  }
}

void add_launches(Sha256& hash, const capture::Recording& recording) {
  const std::int64_t count = std::min(recording.steps.size(), capture::Pattern::longest_short_period);
  for (std::int64_t step = 0; step < count; ++step) {
    const bool is_in_phase = recording.can_rewind || !recording.repetition.pattern;
    capture::Step recorded = recording.steps.at(is_in_phase ? step : recording.index_for(step));
    for (capture::Launch& launch : recorded.launches) {
      add_text(hash, launch.name);
      if (!launch.kernel) continue;
      blank_structs(launch);
      std::vector<std::uintptr_t> words = words_of(std::as_bytes(std::span(launch.arguments)));
      std::ranges::replace_if(words, is_cuda_address, 0);
      add_words(hash, words);
    }
  }
}

}  // namespace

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

std::string identity_of(const Solver& solver, const Settings& settings, const capture::Recording* recording) {
  Sha256 hash;
  add_text(hash, hash_of_program());
  if (settings.have_given_steps()) add_text(hash, settings.to_toml());
  add_plan(hash, solver);
  if (recording != nullptr) add_launches(hash, *recording);
  return hash.finish();
}

}  // namespace lockstep::adopt
