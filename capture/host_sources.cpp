#include <utility>

#include <fmt/format.h>

#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::capture {
namespace {

/// A step that is queued so recently may not have run yet, even if the host paces itself.
constexpr std::int64_t steps_in_flight = 2;
/// So much from each pointer on is looked at in every step, and the whole allocation after the last.
constexpr std::size_t near_bytes = std::size_t{1} << 16U;

bool is_on_host(std::uintptr_t word) { return !device_memory::host_allocation_at(word).empty(); }

}  // namespace

bool reads_host_memory(const Step& step) {
  return std::ranges::any_of(step.launches, [&](const Launch& launch) {
    return launch.kind == Launch::Kind::copy ? is_on_host(unpacked<CopyArguments>(launch.arguments).from)
                                             : !launch.addresses(is_on_host).empty();
  });
}

void HostSources::note_copy() {
  std::map<Key, std::size_t>& hashes = at_copies_.emplace_back();
  for (const auto& [key, seen] : sources_) hashes[key] = content_hash({key.first, key.second});
}

void HostSources::check(const Capture& capture, std::int64_t step, const std::string& subject) {
  check_copies(capture, step, subject);
  for (const Op& op : capture.segment.ops()) {
    const Launch& launch = launch_node(op)->data;
    if (!launch.kernel) continue;
    for (const std::uintptr_t word : launch.addresses(is_on_host))
      check_pointer(word, launch.name, step, subject);
  }
}

// The copies' nodes are in the order of their calls, however those were spelt.
void HostSources::check_copies(const Capture& capture, std::int64_t step, const std::string& subject) {
  const auto at_copies = std::exchange(at_copies_, {});
  std::size_t copies = 0;
  for (const Op& op : capture.segment.ops()) {
    const LaunchNode& node = *launch_node(op);
    copies += node.data.kind == Launch::Kind::copy ? 1 : 0;
    if (node.host_source.empty()) continue;
    const Key key{node.host_source.data(), node.host_source.size()};
    const Seen now{content_hash(node.host_source), step};
    const Seen before = std::exchange(sources_.try_emplace(key, now).first->second, now);
    bool is_reused = before.hash != now.hash && !host_waits_ && step - before.step <= steps_in_flight;
    if (copies <= at_copies.size() && at_copies[copies - 1].contains(key))
      is_reused = is_reused || at_copies[copies - 1].at(key) != now.hash;
    if (is_reused) throw HazardError({Hazard::Kind::reused_host_memory, subject, "an earlier copy"});
    if (before.hash == now.hash) continue;
    throw NotSupported(
        "it has a memcpy node from page-locked memory that the host changes between steps, which a graph "
        "would read too late; pass the value as an argument of a kernel, or keep it on the device");
  }
  // Sources that never come again would make every step slower than the last.
  constexpr std::size_t most_sources = 64;
  if (sources_.size() > most_sources)
    std::erase_if(sources_,
                  [&](const auto& one) { return step - one.second.step > Pattern::longest_short_period; });
}

void HostSources::check_pointer(std::uintptr_t word, const std::string& kernel, std::int64_t step,
                                const std::string& subject) {
  auto known = pointees_.find(word);
  const bool is_new = known == pointees_.end();
  if (is_new) {
    const Bytes allocation = device_memory::host_allocation_at(word);
    const std::size_t offset = word - reinterpret_cast<std::uintptr_t>(allocation.data());
    if (offset >= allocation.size()) return;
    known =
        pointees_
            .emplace(word, Pointee{allocation, allocation.subspan(
                                                   offset, std::min(near_bytes, allocation.size() - offset))})
            .first;
  }
  Pointee& pointee = known->second;
  const Key key{pointee.allocation.data(), pointee.allocation.size()};
  if (!allocations_.contains(key))
    allocations_[key] = {content_hash(pointee.allocation),
                         fmt::format("the {} of page-locked or managed memory at {}, which '{}' points into "
                                     "(what no kernel reads needs an allocation of its own)",
                                     in_bytes(static_cast<double>(key.second)), fmt::ptr(key.first), kernel)};

  const Seen before = std::exchange(pointee.seen, {content_hash(pointee.near), step});
  const std::size_t first_word = std::exchange(
      pointee.first_word, content_hash(pointee.near.first(std::min(sizeof(float), pointee.near.size()))));
  if (is_new || before.hash == pointee.seen.hash) return;
  // Further on, the host may rightly fill a new slot for each step.
  if (first_word != pointee.first_word && !host_waits_ && step - before.step <= steps_in_flight)
    throw HazardError({Hazard::Kind::reused_host_memory, fmt::format("in step {}, {}", step + 1, subject),
                       "an earlier launch of '" + kernel + "'"});
  if (!variation_)
    variation_ = fmt::format("in step {} the host changes {}", step + 1, allocations_[key].description);
}

std::optional<std::string> HostSources::variation() const {
  for (const auto& [key, allocation] : allocations_) {
    if (!variation_ && content_hash({key.first, key.second}) != allocation.hash)
      return "the host changes " + allocation.description;
  }
  return variation_;
}

}  // namespace lockstep::capture
