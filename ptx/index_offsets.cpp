#include <lockstep/ptx/index_offsets.hpp>

namespace lockstep::ptx {
namespace {

class OffsetFinder final : public Observer {
 public:
  explicit OffsetFinder(const std::vector<const Buffer*>& buffers) {
    for (const Buffer* buffer : buffers) {
      const auto start = reinterpret_cast<std::uintptr_t>(buffer->data());
      Target& target = targets_[start + buffer->bytes()];
      std::tie(target.buffer, target.start, target.size) = std::tuple(buffer, start, buffer->element_bytes());
    }
  }

  void see(const Box& box, std::span<const BoxAccess> accesses) override {
    constexpr double few_threads = 64;
    for (const BoxAccess& access : accesses) {
      const Lattice bytes = lattice_of(access.address, access.bytes, box.counts);
      const auto end = static_cast<std::uint64_t>(access.address.range(box.counts).second) + access.bytes;
      for (auto next = targets_.upper_bound(bytes.first); next != targets_.end() && next->second.start < end;
           ++next) {
        Target& target = next->second;
        const Formula rest = access.address - box.position[0] * target.size;
        if (rest.points(box.counts) == 1) {
          add(target, *access.site, access.origin, static_cast<std::int64_t>(rest.constant - target.start),
              access.bytes, lattice_of(box.position[0], 1, box.counts));
        } else if (box.size() <= few_threads) {
          const BoxLanes lanes(box, 0);
          const std::array<Value, 3> position{Value::of(lanes.values_of(box.position[0]))};
          see({access.site, false, access.bytes, access.origin, Value::of(lanes.values_of(access.address)),
               position, lanes.size()});
        } else {
          add_elsewhere(target, *access.site, access.origin, bytes);
        }
      }
    }
  }

  void see(const ListedAccess& access) override {
    for (std::size_t lane = 0; lane < access.threads; ++lane) {
      const std::uint64_t address = access.address.in_lane(lane), index = access.position[0].in_lane(lane);
      const auto next = targets_.upper_bound(address);
      if (next == targets_.end() || next->second.start > address) continue;
      Target& target = next->second;
      add(target, *access.site, access.origin,
          static_cast<std::int64_t>(address - target.start - index * target.size), access.bytes, {index, 1});
    }
  }

  std::map<const Buffer*, BufferUses> finish() {
    std::map<const Buffer*, BufferUses> all;
    for (auto& [end, target] : targets_) {
      BufferUses& uses = all[target.buffer] = target.uses;
      for (const auto& [key, found] : target.offsets)
        uses.at_offsets.push_back({found.first, key.second, found.second.build()});
      for (const Mode mode : modes) uses.elsewhere[mode] = target.elsewhere[mode].build();
    }
    return all;
  }

 private:
  struct Target {
    const Buffer* buffer = nullptr;
    std::uint64_t start = 0, size = 1;  ///< the second of an element
    std::map<std::pair<Mode, std::int64_t>, std::pair<const Site*, ByteSet::Builder>> offsets;
    ByMode<ByteSet::Builder> elsewhere;
    BufferUses uses;
  };

  static void note_origin(Target& target, std::uint64_t origin) {
    target.uses.has_foreign_pointer =
        target.uses.has_foreign_pointer || origin - target.start >= target.buffer->bytes();
  }

  /// `first_byte` is that of index 0.
  static void add(Target& target, const Site& site, std::uint64_t origin, std::int64_t first_byte,
                  std::uint64_t bytes, const Lattice& indices) {
    constexpr std::size_t most_offsets = 1200;
    note_origin(target, origin);
    for (Wide offset = floor_of(first_byte, target.size); offset * target.size < first_byte + Wide{bytes};
         ++offset) {
      const std::pair key(site.mode, static_cast<std::int64_t>(offset));
      if (indices.axes.empty() && target.offsets.size() >= most_offsets && !target.offsets.contains(key)) {
        add_elsewhere(target, site, origin, {target.start + first_byte + indices.first * target.size, bytes});
        break;
      }
      auto& [first_site, all_indices] = target.offsets[key];
      if (first_site == nullptr) first_site = &site;
      indices.axes.empty() ? all_indices.add(indices.first, 1) : all_indices.add(indices);
    }
  }

  static void add_elsewhere(Target& target, const Site& site, std::uint64_t origin, const Lattice& bytes) {
    note_origin(target, origin);
    target.uses.site_elsewhere[site.mode] = &site;
    target.elsewhere[site.mode].add(bytes);
  }

  std::map<std::uint64_t, Target> targets_;  ///< by their ends
};

}  // namespace

std::map<const Buffer*, BufferUses> uses_by_index(const Launch& launch, Memory& memory, const Effort& effort,
                                                  const std::vector<const Buffer*>& buffers) {
  OffsetFinder finder(buffers);
  interpret(launch, memory, effort, finder);
  return finder.finish();
}

ByteSet indices_of(const Touch& touch, std::int64_t points) {
  const auto within = [](std::int64_t index, std::int64_t end) {
    return static_cast<std::uint64_t>(std::clamp<std::int64_t>(index, 0, end));
  };
  ByteSet in_row(within(touch.begin - touch.first, points), within(touch.end - touch.first, points));
  if (touch.width == 0) return in_row;
  const std::uint64_t first = within(-touch.dx, touch.width),
                      end = within(touch.width - touch.dx, touch.width);
  const auto width = static_cast<std::uint64_t>(touch.width);
  return first < end ? in_row & ByteSet(Lattice{first, end - first, {{width, points / width + 1}}})
                     : ByteSet();
}

}  // namespace lockstep::ptx
