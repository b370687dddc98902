#include <boost/icl/interval_set.hpp>
#include <fmt/format.h>

#include <lockstep/ptx/accesses.hpp>

namespace lockstep::ptx {
namespace {

ByteSet all_memory() { return {0, std::uint64_t{1} << window_shift}; }

/// With `is_inside`, the pointer is known not to be the end of another array.
ByteSet reach_of(std::uint64_t pointer, bool is_inside, const Allocation& own, Memory& memory) {
  const Allocation* before =
      pointer == own.start && !own.has_margins && !is_inside ? memory.at(pointer - 1) : nullptr;
  return {memory.mapping_of(before != nullptr ? *before : own).first, memory.mapping_of(own).second};
}

class Summary final : public Observer {
 public:
  /// Accesses with the same factors differ by a constant, so what one thread does to its own bytes shows.
  void see(const Box& box, std::span<const BoxAccess> accesses) override {
    std::map<std::array<Wide, most_variables>, Family> families;
    for (const BoxAccess& access : accesses) {
      Family& family = families[access.address.factors];
      const auto first = static_cast<std::int64_t>(access.address.constant);
      const auto offsets =
          Offsets::interval_type::right_open(first, first + static_cast<std::int64_t>(access.bytes));
      const Mode mode = access.site->mode;
      family.touched[mode][access.is_certain ? 1 : 0] += offsets;
      if (mode == Mode::read && !contains(family.touched[Mode::write][1], offsets))
        family.inputs[access.is_certain ? 1 : 0] += Offsets(offsets) - family.touched[Mode::write][1];
      const auto [lowest, highest] = access.address.range(box.counts);
      note(*access.site, access.origin, access.is_certain, lowest, highest + access.bytes - 1);
    }
    for (const auto& [factors, family] : families) {
      const auto add = [&, &strides = factors](ByteSet::Builder& to, const Offsets& offsets) {
        for (const auto& one : offsets)
          to.add(lattice_of({one.lower(), strides}, one.upper() - one.lower(), box.counts));
      };
      const Offsets written = family.touched[Mode::write][0] + family.touched[Mode::write][1];
      for (const int is_certain : {0, 1}) {
        for (const Mode mode : modes)
          add((mode == Mode::read && written.empty() ? plain_reads_ : touched_[mode])[is_certain],
              family.touched[mode][is_certain]);
        if (written.empty()) continue;
        add(inputs_[is_certain], family.inputs[is_certain]);
        add(others_reads_, family.touched[Mode::read][is_certain] - written);
      }
      written_bytes_ += box.size() * static_cast<double>(length(written));
    }
  }

  void see(const ListedAccess& access) override {
    const Mode mode = access.site->mode;
    ByteSet::Builder& to = (mode == Mode::read ? plain_reads_ : touched_[mode])[access.is_certain ? 1 : 0];
    const std::span addresses = access.address.lanes() != nullptr ? std::span(*access.address.lanes())
                                                                  : std::span(access.address.constant(), 1);
    for (const std::uint64_t address : addresses) to.add(address, access.bytes);
    const auto [lowest, highest] = std::ranges::minmax(addresses);
    note(*access.site, access.origin, access.is_certain, lowest, highest + access.bytes - 1);
    if (mode == Mode::write) written_bytes_ += static_cast<double>(access.threads * access.bytes);
  }

  void see(const UnknownAccess& access) override {
    result_.unknown.insert(access);
    note(*access.site, access.origin, false, 0, 0);
  }

  void see_table(const Value& address, std::uint64_t bytes) override {
    for (std::size_t lane = 0; lane < (address.lanes() != nullptr ? address.lanes()->size() : 1); ++lane)
      tables_.add(address.in_lane(lane), bytes);
  }

  [[nodiscard]] bool depends_on_arguments() const {
    return std::ranges::count(result_.unknown, Cause::argument, &UnknownAccess::cause) > 0;
  }

  /// Those from which some known access leads upwards.
  std::set<std::uint64_t> inner_pointers;

  Accesses finish(Memory& memory) {
    const Accesses::Bytes plain_reads = built(plain_reads_);
    for (const Mode mode : modes) result_.known[mode] = built(touched_[mode]);
    const Accesses::Bytes& atomics = result_.known[Mode::atomic];
    result_.known[Mode::read] = joined(result_.known[Mode::read], plain_reads);
    result_.inputs = joined(joined(built(inputs_), plain_reads), atomics);
    const ByteSet& written = result_.known[Mode::write].possible;
    result_.contested = written_bytes_ > static_cast<double>(written.size())
                            ? written
                            : written & (others_reads_.build() | plain_reads.possible | atomics.possible);
    result_.tables = tables_.build();
    result_.contested |= atomics.possible & result_.known[Mode::read].possible;
    for (const Mode mode : modes) result_.bounds[mode] = result_.likely[mode] = result_.known[mode].possible;
    for (const UnknownAccess& access : result_.unknown) {
      const Allocation* within = access.origin != 0 ? memory.at(access.origin) : nullptr;
      result_.likely[access.site->mode] |= within != nullptr ? within->all() : ByteSet();
      result_.unknown_bounds[access.site->mode] |=
          within != nullptr ? reach_of(access.origin, inner_pointers.contains(access.origin), *within, memory)
                            : all_memory();
      result_.is_unbounded = result_.is_unbounded || within == nullptr;
      result_.has_inner_pointers =
          result_.has_inner_pointers || (within != nullptr && within->start != access.origin);
    }
    for (const Mode mode : modes) result_.bounds[mode] |= result_.unknown_bounds[mode];
    return std::move(result_);
  }

 private:
  using Offsets = boost::icl::interval_set<std::int64_t>;
  /// Those that are only possible, and those that are certain.
  using Builders = std::array<ByteSet::Builder, 2>;

  struct Family {
    ByMode<std::array<Offsets, 2>> touched;
    std::array<Offsets, 2> inputs;
  };

  static Accesses::Bytes built(const Builders& builders) {
    const ByteSet certain = builders[1].build();
    return {builders[0].build() | certain, certain};
  }

  static Accesses::Bytes joined(const Accesses::Bytes& a, const Accesses::Bytes& b) {
    return {a.possible | b.possible, a.certain | b.certain};
  }

  void note(const Site& site, std::uint64_t origin, bool is_certain, std::uint64_t lowest,
            std::uint64_t highest) {
    if (origin == 0) return;
    if (highest >= origin) inner_pointers.insert(origin);
    if (site.mode != Mode::read &&
        result_.stored_types.try_emplace(origin, site.type).first->second != site.type)
      result_.stored_types[origin] = Scalar::opaque;
    if (!is_certain) return;
    Accesses::Reach& reach = result_.reaches[site.mode][origin];
    reach = {std::min(reach.lowest, lowest), std::max(reach.highest, highest)};
  }

  Accesses result_;
  ByMode<Builders> touched_;
  Builders
      plain_reads_;  ///< that have no like write; `touched_`, `inputs_` and `others_reads_` leave them out
  Builders inputs_;
  ByteSet::Builder others_reads_;  ///< of bytes that the same thread does not write
  ByteSet::Builder tables_;
  double written_bytes_ = 0;  ///< by each thread, added up
};

Accesses unread(std::string reason) {
  Accesses accesses{.why_unread = std::move(reason), .is_unbounded = true};
  accesses.bounds[Mode::read] = accesses.bounds[Mode::write] = all_memory();
  return accesses;
}

}  // namespace

Accesses Accesses::of_transfer(const Lattice& from, const Lattice& to) {
  Accesses accesses;
  for (const auto& [mode, lattice] : {std::pair(Mode::read, from), std::pair(Mode::write, to)}) {
    accesses.bounds[mode] = accesses.likely[mode] = lattice.bytes > 0 ? ByteSet(lattice) : ByteSet();
    accesses.known[mode] = {accesses.bounds[mode], accesses.bounds[mode]};
  }
  accesses.inputs = accesses.known[Mode::read];
  return accesses;
}

std::optional<Accesses> Accesses::of(const Launch& launch, Memory& memory, const Effort& effort) {
  if (std::optional<std::string> reason = launch.why_unknown()) return unread(std::move(*reason));
  Summary summary;
  const RunOutcome outcome = interpret(launch, memory, effort, summary);
  if (!outcome.is_complete)
    return effort.lists_threads ? std::nullopt : std::optional(unread("its loops take too long to follow"));
  if (summary.depends_on_arguments()) {
    Launch as_given = launch;
    as_given.varies.clear();
    Summary once;
    interpret(as_given, memory, effort, once);
    summary.inner_pointers.merge(once.inner_pointers);
  }
  Accesses accesses = summary.finish(memory);
  accesses.effort = effort;
  accesses.outcome = outcome;
  return accesses;
}

std::string Accesses::why_unknown() const {
  if (why_unread || unknown.empty()) return why_unread.value_or("");
  const UnknownAccess& first = *std::ranges::min_element(unknown, {}, [](const UnknownAccess& one) {
    return std::pair(one.origin != 0, one.site->mode == Mode::read);
  });
  return why_unknown(first);
}

std::string Accesses::why_unknown(const UnknownAccess& access) const {
  return fmt::format(
      "the address of {} depends on {}", describe(*access.site),
      text_of(access.cause == Cause::data && gave_up_on_tables ? Cause::effort : access.cause));
}

std::string describe(const Site& site) {
  const char* kind = site.mode == Mode::read ? "a read" : site.mode == Mode::write ? "a write" : "an atomic";
  return site.line.empty() ? kind : fmt::format("{} at {}", kind, site.line);
}

}  // namespace lockstep::ptx
