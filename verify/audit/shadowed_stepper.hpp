#pragma once

#include <algorithm>
#include <cstring>

#include <boost/icl/interval_set.hpp>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {

using Addresses = boost::icl::interval_set<std::uintptr_t>;

inline Addresses addresses_of(const std::vector<Range>& ranges) {
  Addresses all;
  for (const Range& range : ranges) {
    const auto start = reinterpret_cast<std::uintptr_t>(range.data());
    all += Addresses::interval_type::right_open(start, start + range.bytes);
  }
  return all;
}

/// Memory is not as the operations so far should have left it.
struct StrayWrite : std::exception {
  StrayWrite(const Region& where, std::optional<std::size_t> at) : region(where), byte(at) {}
  Region region;
  std::optional<std::size_t> byte;  ///< none in a margin
};

/// Keeps on the host what the memory should hold, so that any part of it can be poisoned and put back. An
/// operation then costs the bytes that it declares, however much memory there is.
class ShadowedStepper : public Stepper {
 public:
  using Stepper::Stepper;

 protected:
  void begin_plan(Poison how) {
    poison_ = how;
    for (const Region* region : memory().all()) {
      Shadow& shadow = shadows_[region];
      shadow.truth.reserve(region->range.bytes);
      prefer_huge_pages(shadow.truth.data(), region->range.bytes);
      shadow.truth.resize(region->range.bytes);
      read(region->range, shadow.truth);
      shadow.with_poison.clear();
    }
  }

  /// Accepts what has changed in the arrays that have no name and are in none of the `named` ranges, except
  /// where they are poisoned. Returns those addresses.
  Addresses accept_private_writes(const Addresses& named) {
    Addresses changed;
    for (const Region* region : memory().all()) {
      if (!region->name.empty() || boost::icl::intersects(named, addresses_of({region->range}))) continue;
      const Bytes found = read<std::byte>(region->range);
      const std::size_t size = region->range.buffer->element_bytes();
      for (std::size_t at = 0; at + size <= found.size(); at += size) {
        if (std::memcmp(&found[at], &shadows_[region].shown()[at], size) != 0)
          changed += Addresses::interval_type::right_open(region->start() + at, region->start() + at + size);
      }
    }
    changed -= poisoned_;
    accept(changed);
    return changed;
  }

  /// From now on just these addresses are poisoned.
  void show(const Addresses& poisoned) {
    for_each_piece(poisoned ^ poisoned_, [&](const Piece& piece) { require_as_shown(piece); });
    for_each_piece(poisoned_ - poisoned, [&](const Piece& piece) { upload(piece, false); });
    for_each_piece(poisoned - poisoned_, [&](const Piece& piece) { upload(piece, true); });
    poisoned_ = poisoned;
  }

  /// Runs it. Then `accept` or `undo` must follow.
  void attempt(const Op& op, const Addresses& writes, const Addresses& poisoned) {
    show(poisoned);
    for_each_piece(writes, [&](const Piece& piece) { require_as_shown(piece); });
    run_op(op);
  }

  std::size_t hash_at(const Addresses& addresses) {
    std::size_t hash = 0;
    for_each_piece(addresses, [&](const Piece& piece) {
      for (const Range& some : pieces_of(piece.range()))
        hash = 31 * hash + capture::content_hash(view_of(some));
    });
    return hash;
  }

  Contents contents_at(const Addresses& addresses) {
    Contents contents;
    for_each_piece(addresses,
                   [&](const Piece& piece) { contents.push_back(read<std::byte>(piece.range())); });
    return contents;
  }

  void accept(const Addresses& writes) {
    for_each_piece(writes, [&](const Piece& piece) {
      Shadow& shadow = shadows_[piece.region];
      read(piece.range(), piece.of(shadow.truth));
      if (!shadow.with_poison.empty())
        std::ranges::copy(piece.of(shadow.truth), piece.of(shadow.with_poison).begin());
    });
  }

  void undo(const Addresses& writes) {
    for_each_piece(writes, [&](const Piece& piece) { upload(piece, false); });
  }

  bool alike(const Addresses& writes, const Contents& a, const Contents& b) {
    bool all = true;
    std::size_t index = 0;
    for_each_piece(writes, [&](const Piece& piece) {
      all = all && are_alike(a[index], b[index], piece.region->type(), has_tolerance(*piece.region));
      ++index;
    });
    return all;
  }

  void require_all_as_shown() {
    for (const Region* region : memory().all()) {
      require_as_shown({region, 0, region->range.bytes});
      if (!region->range.buffer->margins_intact()) throw StrayWrite(*region, std::nullopt);
    }
  }

 private:
  struct Shadow {
    Bytes truth;
    Bytes with_poison;  ///< empty until some of it has been poisoned

    Bytes& shown() { return with_poison.empty() ? truth : with_poison; }
  };
  struct Piece {
    const Region* region;
    std::size_t offset, bytes;

    [[nodiscard]] Range range() const { return {region->range.buffer, region->range.offset + offset, bytes}; }
    [[nodiscard]] std::span<std::byte> of(Bytes& whole) const {
      return std::span(whole).subspan(offset, bytes);
    }
  };

  template <class Visit>
  void for_each_piece(const Addresses& addresses, Visit visit) {
    for (const auto& interval : addresses) {
      const std::uintptr_t end = boost::icl::last_next(interval);
      for (const Region* region : memory().between(boost::icl::first(interval), end)) {
        const std::uintptr_t from = std::max(boost::icl::first(interval), region->start());
        visit(Piece{region, from - region->start(), std::min(end, region->end()) - from});
      }
    }
  }

  void upload(const Piece& piece, bool poisoned) {
    Shadow& shadow = shadows_[piece.region];
    if (poisoned && shadow.with_poison.empty()) shadow.with_poison = shadow.truth;
    const std::span<std::byte> shown = piece.of(shadow.shown());
    if (!shadow.with_poison.empty()) std::ranges::copy(piece.of(shadow.truth), shown.begin());
    if (poisoned) poison(shown, piece.range().offset, piece.region->type(), poison_);
    write(shown, piece.range());
  }

  /// Valid until the next call.
  std::span<const std::byte> view_of(const Range& range) {
    if (target().place == Place::host) return {range.data(), range.bytes};
    download_.resize(range.bytes);
    read(range, download_);
    return download_;
  }

  void require_as_shown(const Piece& piece) {
    for (const Range& some : pieces_of(piece.range())) {
      const std::size_t offset = some.offset - piece.region->range.offset;
      const std::byte* shown = &shadows_[piece.region].shown()[offset];
      const std::span<const std::byte> found = view_of(some);
      if (std::memcmp(found.data(), shown, found.size()) != 0)
        throw StrayWrite(*piece.region,
                         offset + (std::mismatch(found.begin(), found.end(), shown).second - shown));
    }
  }

  std::map<const Region*, Shadow> shadows_;
  Addresses poisoned_;
  Poison poison_ = Poison::mild;
  Bytes download_;
};

}  // namespace lockstep::audit
