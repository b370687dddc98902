#include <bit>

#include <fmt/format.h>

#include <lockstep/ptx/hazards.hpp>

namespace lockstep::ptx {
namespace {

/// The greatest power of 2 that divides every size. Accesses are aligned, so each covers whole cells of it.
class CellSize final : public Observer {
 public:
  void see(const Box& /*box*/, std::span<const BoxAccess> accesses) override {
    for (const BoxAccess& access : accesses) bits_ |= access.site->mode != Mode::read ? access.bytes : 0;
  }
  void see(const ListedAccess& access) override {
    bits_ |= access.site->mode != Mode::read ? access.bytes : 0;
  }

  [[nodiscard]] int shift() const { return std::countr_zero(bits_); }

 private:
  std::uint64_t bits_ = 16;
};

/// Keeps the block that writes each contested cell. It must see a launch twice: first for its writes.
class BlockShadow final : public ThreadObserver {
 public:
  struct Clashes {
    ByteSet::Builder bytes;
    const Site* site = nullptr;  ///< of the first, which is at `address`
    std::uint64_t address = 0;
  };

  BlockShadow(const Launch& launch, const ByteSet& contested, int shift, Mode change, bool only_certain)
      : launch_(launch), contested_(contested), shift_(shift), change_(change), only_certain_(only_certain) {}

  using ThreadObserver::see;

  void see(const ListedAccess& access) override {
    if (!is_wanted(*access.site) || (only_certain_ && !access.is_certain)) return;
    const auto& [x, y, z] = access.position;
    for (std::size_t lane = 0; lane < access.threads; ++lane) {
      const std::uint64_t address = access.address.in_lane(lane);
      for (std::uint64_t cell = address >> shift_; cell <= (address + access.bytes - 1) >> shift_; ++cell) {
        std::uint32_t* writer = writer_of(cell);
        if (writer == nullptr || (has_seen_writes && *writer == nobody)) continue;
        const auto block = static_cast<std::uint32_t>(
            launch_.block_at(x.in_lane(lane), y.in_lane(lane), z.in_lane(lane)) + first_block);
        if (*writer == nobody) *writer = block;
        if (*writer == block) continue;
        if (!has_seen_writes) *writer = several;
        Clashes& clashes = has_seen_writes ? of_reads : of_writes;
        clashes.bytes.add(cell << shift_, std::uint64_t{1} << shift_);
        if (clashes.site == nullptr)
          std::tie(clashes.site, clashes.address) = std::pair(access.site, std::max(address, cell << shift_));
      }
    }
  }

  bool has_seen_writes = false;
  Clashes of_writes, of_reads;

 private:
  static constexpr std::uint32_t nobody = 0, several = 1, first_block = 2;
  static constexpr std::uint64_t page_cells = 4096;

  [[nodiscard]] bool is_wanted(const Site& site) const {
    return has_seen_writes ? site.mode != change_ && site.mode != Mode::write : site.mode == change_;
  }

  bool wants(const Site& site, const Lattice& bytes) override {
    return is_wanted(site) && ByteSet(bytes).meets(contested_);
  }

  /// Null if nothing near it is contested.
  std::uint32_t* writer_of(std::uint64_t cell) {
    if (const std::uint64_t number = cell / page_cells; page_ == nullptr || number != page_number_) {
      const auto [entry, is_new] = pages_.try_emplace(page_number_ = number);
      page_ = &entry->second;
      if (is_new && contested_.has_any(number * page_cells << shift_, (number + 1) * page_cells << shift_))
        page_->resize(page_cells);
    }
    return page_->empty() ? nullptr : &(*page_)[cell % page_cells];
  }

  const Launch& launch_;
  const ByteSet& contested_;
  int shift_;
  Mode change_;  ///< a write, or an atomic
  bool only_certain_;
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> pages_;
  std::vector<std::uint32_t>* page_ = nullptr;
  std::uint64_t page_number_ = 0;
};

/// It must see a launch twice: first to find the block.
class BlockWrites final : public ThreadObserver {
 public:
  BlockWrites(const Launch& launch, std::uint64_t address) : launch_(launch), address_(address) {}

  using ThreadObserver::see;

  void see(const ListedAccess& access) override {
    const auto& [x, y, z] = access.position;
    for (std::size_t lane = 0; access.site->mode != Mode::read && lane < access.threads; ++lane) {
      const std::uint64_t address = access.address.in_lane(lane),
                          block = launch_.block_at(x.in_lane(lane), y.in_lane(lane), z.in_lane(lane));
      if (!block_ && address_ - address < access.bytes) block_ = block;
      if (block_ == block) bytes.add(address, access.bytes);
    }
  }

  ByteSet::Builder bytes;

 private:
  bool wants(const Site& site, const Lattice& /*bytes*/) override { return site.mode != Mode::read; }

  const Launch& launch_;
  std::uint64_t address_;
  std::optional<std::uint64_t> block_;
};

std::optional<Hazard> clash_of_blocks(const Analysis& analysis, std::size_t operation, int shift, Mode change,
                                      bool only_certain) {
  BlockShadow shadow(*analysis.operations()[operation].launch(), analysis.of(operation).contested, shift,
                     change, only_certain);
  analysis.show(operation, shadow);
  shadow.has_seen_writes = true;
  analysis.show(operation, shadow);
  const bool reads = shadow.of_reads.site != nullptr;
  const BlockShadow::Clashes& clashes = reads ? shadow.of_reads : shadow.of_writes;
  if (clashes.site == nullptr || (!reads && change == Mode::atomic)) return std::nullopt;
  return Hazard{
      Hazard::Kind::race_of_blocks,
      operation,
      only_certain,
      reads,
      clashes.bytes.build(),
      fmt::format(
          "nothing orders the blocks of {}, but they share {}: {}, and {}", name_of(analysis, operation),
          analysis.memory().describe(clashes.address),
          describe_access("one", change, analysis.site_at(operation, change, clashes.address), only_certain),
          describe_access("another", clashes.site->mode, clashes.site, only_certain))};
}

}  // namespace

std::optional<Hazard> find_race_of_blocks(const Analysis& analysis, std::size_t operation) {
  const Launch* launch = analysis.operations()[operation].launch();
  if (launch == nullptr || analysis.of(operation).contested.empty() || launch->kernel->program.synchronizes ||
      launch->sizes[0] * std::uint64_t{launch->sizes[1]} * launch->sizes[2] == 1)
    return std::nullopt;
  CellSize cell;
  analysis.show(operation, cell);
  std::optional<Hazard> gravest;
  for (const Mode change : {Mode::write, Mode::atomic}) {
    const Accesses& accesses = analysis.of(operation);
    if ((gravest && gravest->reads) || !accesses.known[change].possible.meets(accesses.contested)) continue;
    const std::optional<Hazard> possible = clash_of_blocks(analysis, operation, cell.shift(), change, false);
    if (!possible) continue;
    const std::optional<Hazard> certain = clash_of_blocks(analysis, operation, cell.shift(), change, true);
    gravest = certain && certain->reads == possible->reads ? certain : possible;
  }
  return gravest;
}

ByteSet writes_of_block(const Analysis& analysis, std::size_t operation, std::uint64_t address) {
  BlockWrites writes(*analysis.operations()[operation].launch(), address);
  analysis.show(operation, writes);
  analysis.show(operation, writes);
  return writes.bytes.build();
}

}  // namespace lockstep::ptx
