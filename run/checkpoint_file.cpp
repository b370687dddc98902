#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/run/checkpoint_file.hpp>

namespace lockstep {
namespace {

using ByteArrays = std::vector<std::vector<std::byte>>;

std::string restart_dataset(std::size_t index) { return fmt::format("/restart/{}", index); }

std::string restart_hash(const ByteArrays& arrays) {
  Sha256 hash;
  for (const std::vector<std::byte>& array : arrays) hash.add(array);
  return hash.finish();
}

bool has_arrays_like(const Hdf5File& file, const ByteArrays& arrays) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!file.has(restart_dataset(i)) || file.shape(restart_dataset(i)) != Hdf5File::Extent{arrays[i].size()})
      return false;
  }
  return !file.has(restart_dataset(arrays.size()));
}

void write_other_arrays(Hdf5File& file, const ByteArrays& arrays) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    file.create({restart_dataset(i), Hdf5File::Element::byte, {arrays[i].size()}});
    file.write_bytes(restart_dataset(i), {0}, {arrays[i].size()}, arrays[i]);
  }
  if (!arrays.empty()) file.set_attribute("restart_hash", restart_hash(arrays));
}

}  // namespace

std::string write_checkpoint(Hdf5File* file, const RunLayout& layout, const Ranks& ranks,
                             const Checkpoint& checkpoint) {
  layout.write_state(file, checkpoint.state);
  if (file != nullptr) {
    for (const auto& [name, value] : checkpoint.scalars) file->set_attribute(name, value);
    // Without them, a resumed run is computed again from step 0.
    if (!checkpoint.holds_addresses) write_other_arrays(*file, checkpoint.other_arrays);
  }
  return state_hash(ranks, checkpoint.state);
}

StoredCheckpoint read_checkpoint(const Hdf5File& file, const RunLayout& layout, const Ranks& ranks,
                                 Checkpoint like) {
  StoredCheckpoint stored{std::move(like), file.text_attribute("state_hash")};
  Checkpoint& checkpoint = stored.checkpoint;
  checkpoint.step = file.whole_attribute("steps_done");
  stored.is_complete = has_arrays_like(file, checkpoint.other_arrays);
  std::string summary = fmt::format("{} {}", stored.state_hash, checkpoint.step);
  for (auto& [name, value] : checkpoint.scalars) {
    stored.is_complete = stored.is_complete && file.has_attribute(name);
    if (stored.is_complete) value = file.real_attribute(name);
    summary += fmt::format(" {}", value);
  }
  ranks.require_alike(summary, file.name());

  checkpoint.state = layout.read_state(file, std::move(checkpoint.state));
  if (checkpoint.step < 0 || state_hash(ranks, checkpoint.state) != stored.state_hash)
    throw InputError(file.name() + " is damaged: its /state does not have its state_hash");
  if (!stored.is_complete || checkpoint.other_arrays.empty()) return stored;
  for (std::size_t i = 0; i < checkpoint.other_arrays.size(); ++i)
    file.read_bytes(restart_dataset(i), {0}, {checkpoint.other_arrays[i].size()}, checkpoint.other_arrays[i]);
  if (restart_hash(checkpoint.other_arrays) != file.text_attribute("restart_hash"))
    throw InputError(file.name() + " is damaged: its /restart does not have its restart_hash");
  return stored;
}

}  // namespace lockstep
