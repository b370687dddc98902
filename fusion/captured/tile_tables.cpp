#include <bit>
#include <numeric>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/places.hpp>
#include <lockstep/fusion/captured/tile_tables.hpp>

namespace lockstep::captured {
namespace {

using ptx::Intervals;
using Column = std::vector<std::uint16_t>;
/// For each group: the two halves of the positions, the launches, and the slots of each site.
using Columns = std::vector<std::vector<Column>>;
constexpr std::size_t first_site = 3;
constexpr std::uint16_t absent = Group::absent;

const ptx::SiteSpans* site_of(const TileStage::Launch& launch, int instruction) {
  for (const auto* some : {&launch.reads, &launch.writes}) {
    const auto found = std::ranges::find(*some, instruction,
                                         [](const ptx::SiteSpans* one) { return one->site->instruction; });
    if (found != some->end()) return *found;
  }
  return nullptr;
}

/// Whether the same sites go to shared memory, of those that both have.
bool hold_the_same(const TileStage& stage, const TileStage::Launch& a, const TileStage::Launch& b) {
  return std::ranges::all_of(stage.cycle[a.operation].sites,
                             [&](const ptx::SiteSpans& one) {
                               return site_of(a, one.site->instruction) != nullptr ||
                                      site_of(b, one.site->instruction) == nullptr;
                             }) &&
         std::ranges::none_of(
             stage.cycle.analysis().of(a.operation).unknown,
             [&](const ptx::UnknownAccess& one) { return site_of(b, one.site->instruction) != nullptr; });
}

void add_to_group(const TileStage& stage, std::size_t level, std::size_t index, const Route& route,
                  const Intervals& threads, std::vector<Group>& groups) {
  const TileStage::Launch& launch = stage.launches[index];
  const Cycle::Node& node = stage.cycle[launch.operation];
  auto group = std::ranges::find_if(groups, [&](const Group& one) {
    const Cycle::Node& other = stage.cycle[one.operations[0]];
    return one.level == level && other.code == node.code && other.launch->sizes == node.launch->sizes &&
           one.other_stores == launch.other_stores && one.route.always == route.always &&
           one.route.never == route.never && std::ranges::all_of(one.launches, [&](const auto& member) {
             return hold_the_same(stage, launch, stage.launches[member.first]) &&
                    hold_the_same(stage, stage.launches[member.first], launch);
           });
  });
  if (group == groups.end()) group = groups.insert(group, {level, route, launch.other_stores});
  group->operations.push_back(launch.operation);
  group->launches.emplace_back(index, threads);
  for (const auto* some : {&launch.reads, &launch.writes}) {
    for (const ptx::SiteSpans* site : *some) {
      const int instruction = site->site->instruction;
      if (!route.never.contains(instruction) && std::ranges::count(group->sites, instruction) == 0)
        group->sites.push_back(instruction);
    }
  }
}

/// Most threads of a launch take one route, whose code then needs no branches, and often no position.
std::vector<Group> groups_of(const TileStage& stage) {
  std::vector<Group> groups;
  for (std::size_t index = 0, level = 0; index < stage.launches.size(); ++index) {
    if (index == stage.level_ends[level]) ++level;
    const TileStage::Launch& launch = stage.launches[index];
    Intervals writers;
    for (const ptx::SiteSpans* site : launch.writes) writers = writers | site->spans->threads;
    if (writers.empty()) continue;
    const auto [begin, end] = writers.begin()[static_cast<std::ptrdiff_t>(writers.pieces() * 7 / 16)];
    Route route = stage.cycle.route_of(launch.operation, begin + (end - begin) * 7 / 16);
    const Intervals regular = std::exchange(route.threads, {}) & writers;
    if (2 * regular.size() >= writers.size()) {
      add_to_group(stage, level, index, route, regular, groups);
      writers = writers - regular;
    }
    if (!writers.empty()) add_to_group(stage, level, index, {}, writers, groups);
  }
  return groups;
}

/// Until the fields are known, each site has a register of its own.
void make_body(const Cycle& cycle, const KernelText& text, Group& group) {
  group.body = text.body_of(group.operations, group.route);
  for (ptx::Instruction& one : group.body.instructions) {
    if (one.guard.name != ptx::Unstaged::guard_of(one.index)) continue;
    group.route.always.contains(one.index) ? static_cast<void>(one.guard = {})
                                           : static_cast<void>(group.guarded.insert(one.index));
  }
  group.body.replace([&](const ptx::Instruction& one) -> std::optional<ptx::Instructions> {
    if (group.other_stores.contains(one.index)) return ptx::Instructions();
    if (std::ranges::count(group.sites, one.index) == 0) return std::nullopt;
    const bool loads = one.opcode() == "ld";
    ptx::Instructions each;
    for (const ptx::Operand& value : one.operands[loads ? 0 : 1].elements()) {
      const std::string address = fmt::format("[%ls_slot{}+{}]", one.index,
                                              std::ssize(each) * (one.words.back().ends_with("64") ? 8 : 4));
      ptx::append(each, ptx::code("{}.shared.{} {}, {};", one.opcode(), one.words.back(),
                                  loads ? value.name : address, loads ? address : ptx::text_of(value)));
    }
    return each;
  });
  group.body.remove_dead_code();
  const std::set<std::string> used = group.body.names();
  std::erase_if(group.sites, [&](int site) { return !used.contains(fmt::format("%ls_slot{}", site)); });
  group.has_position =
      std::ranges::any_of(ptx::Editable::position, [&](const char* name) { return used.contains(name); });
  unsigned bits = 0;
  for (std::size_t axis = 0; axis < 3; ++axis)
    group.position_shifts.at(axis) =
        std::exchange(bits, bits + std::bit_width(cycle[group.operations[0]].extent().at(axis) - 1));
  if (bits >= 32) throw NotSupported("its grid has too many threads");
}

/// Writes the columns and the record of one tile.
class TileWriter {
 public:
  TileWriter(const TileStage& stage, const TileLayout& layout, const TileIndices& indices)
      : stage_(stage), layout_(layout), indices_(indices) {}

  /// The threads of the last pass come first, so each pass takes the first so many.
  std::vector<Column> columns_of(const Group& group, const Cone& cone, std::span<std::uint32_t> record) {
    std::vector<Column> columns(first_site + group.sites.size());
    std::optional<std::uint32_t> origin;
    for (std::size_t pass = 0; pass < cone.threads.size(); ++pass) {
      for (std::size_t member = 0; member < group.launches.size(); ++member) {
        const auto& [index, own] = group.launches[member];
        const Intervals threads =
            (pass > 0 ? cone.threads[pass][index] - cone.threads[pass - 1][index] : cone.threads[0][index]) &
            own;
        const std::size_t first = columns[2].size();
        columns[2].resize(first + threads.size(), static_cast<std::uint16_t>(member));
        if (group.has_position) add_positions(group, threads, origin, columns);
        for (std::size_t i = 0; i < group.sites.size(); ++i) {
          columns[first_site + i].resize(columns[2].size(), absent);
          if (const ptx::SiteSpans* site = site_of(stage_.launches[index], group.sites[i]))
            add_slots(*site->spans, threads, std::span(columns[first_site + i]).subspan(first));
        }
      }
      record[TileTables::group_words + pass] = static_cast<std::uint32_t>(columns[2].size());
    }
    record[1] = origin.value_or(0);
    return columns;
  }

 private:
  static void add_positions(const Group& group, const Intervals& threads,
                            std::optional<std::uint32_t>& origin, std::vector<Column>& to) {
    for (const auto& [begin, end] : threads) {
      std::uint32_t packed = 0;
      for (std::size_t axis = 0; axis < 3; ++axis)
        packed |=
            static_cast<std::uint32_t>(ptx::position_of(begin).at(axis) << group.position_shifts.at(axis));
      if (!origin) origin = packed;
      for (std::uint32_t step = packed - *origin, left = end - begin; left > 0; ++step, --left) {
        to[0].push_back(static_cast<std::uint16_t>(step));
        to[1].push_back(static_cast<std::uint16_t>(step >> 16U));
      }
    }
  }

  void add_slots(const ptx::Spans& spans, const Intervals& threads, std::span<std::uint16_t> to) const {
    auto piece = threads.begin();
    std::uint64_t before = 0;  // the threads of the earlier pieces
    spans.for_each_of(threads, [&](const ptx::Span& span) {
      for (; piece->end <= span.thread; ++piece) before += piece->end - piece->begin;
      for (std::uint64_t thread = span.thread; thread < span.end();) {
        const std::uint64_t address = span.address_of(thread);
        const auto [slot, end, element] = layout_.at(indices_, address);
        if (address + spans.bytes > end || (slot - address) % std::min<std::uint64_t>(spans.bytes, 8) != 0 ||
            slot % 4 != 0)
          throw NotSupported("its accesses do not fit the rows of their arrays");
        const bool has_no_gaps =
            span.stride > 0 && std::cmp_less_equal(span.stride, std::max(element, spans.bytes));
        const std::uint64_t count =
            has_no_gaps ? std::min(span.end() - thread, (end - address - spans.bytes) / span.stride + 1) : 1;
        for (std::uint64_t i = 0; i < count; ++i)
          to[before + thread++ - piece->begin] = static_cast<std::uint16_t>((slot + i * span.stride) / 4);
      }
    });
  }

  const TileStage& stage_;
  const TileLayout& layout_;
  const TileIndices& indices_;
};

/// How far the slots of one column lie from those of another, if that is always the same. With `is_guarded`,
/// they must be absent together.
std::optional<std::int64_t> distance_of(const std::vector<Columns>& kinds, std::size_t group,
                                        std::size_t column, std::size_t from, bool is_guarded) {
  std::optional<std::int64_t> distance;
  for (const Columns& kind : kinds) {
    const Column &own = kind[group][column], &other = kind[group][from];
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (own[i] == absent && (other[i] == absent || !is_guarded)) continue;
      if (own[i] == absent || other[i] == absent || distance.value_or(own[i] - other[i]) != own[i] - other[i])
        return std::nullopt;
      distance = own[i] - other[i];
    }
  }
  return distance.value_or(0);
}

/// The column of each field of the group's entries.
std::vector<std::size_t> choose_fields(const std::vector<Columns>& kinds, std::size_t number, Group& group) {
  std::vector<std::size_t> fields;
  if (group.has_position) fields = {0, 1};
  if (group.operations.size() > 1) fields.push_back(2);
  const std::size_t first_slot = fields.size();
  std::vector<std::pair<std::int64_t, std::size_t>> by_gaps;
  for (std::size_t i = 0; i < group.sites.size(); ++i) {
    by_gaps.emplace_back(0, i);
    for (const Columns& kind : kinds)
      by_gaps.back().first += std::ranges::count(kind[number][first_site + i], absent);
  }
  std::ranges::sort(by_gaps);
  for (const auto& [gaps, site] : by_gaps) {
    std::size_t field = first_slot;
    std::optional<std::int64_t> distance;
    while (field < fields.size() && !(distance = distance_of(kinds, number, first_site + site, fields[field],
                                                             group.guarded.contains(group.sites[site]))))
      ++field;
    if (!distance) fields.push_back(first_site + site);
    group.slots[group.sites[site]] = {field, 4 * distance.value_or(0)};
  }
  group.entry_bytes = 2 * (fields.size() <= 8 ? std::bit_ceil(fields.size()) : (fields.size() + 7) / 8 * 8);
  return fields;
}

std::size_t hash_of(const Columns& columns) {
  std::size_t hash = 0;
  for (const std::vector<Column>& group : columns) {
    for (const Column& one : group)
      hash = hash * 31 +
             std::hash<std::string_view>()({reinterpret_cast<const char*>(one.data()), 2 * one.size()});
  }
  return hash;
}

}  // namespace

TileTables::TileTables(const TileStage& stage, const Cut& cut, std::int64_t most_passes,
                       const KernelText& text)
    : groups(groups_of(stage)) {
  constexpr std::size_t most_table_bytes = std::size_t{1} << 28U;
  const std::int64_t tiles = std::int64_t{cut[0]} * cut[1] * cut[2];
  const int threads = stage.cycle.host_threads;
  for (Group& group : groups) make_body(stage.cycle, text, group);
  std::vector<std::optional<Cone>> cones(tiles);
  inputs.resize(tiles);
  outputs.resize(tiles);
  indices.resize(tiles);
  parallel_for(tiles, threads, [&](std::int64_t tile, int /*thread*/) {
    Cone& cone =
        cones[tile].emplace(stage, outputs[tile] = stage.outputs_of(cut, static_cast<std::uint32_t>(tile)));
    for (std::int64_t pass = 0; pass < most_passes; ++pass) cone.deepen();
    indices[tile] = TileIndices(stage.geometry, cut, cone.touched());
    inputs[tile] = std::move(cone.inputs);
  });
  if (layout.emplace(stage.geometry, cut, indices).bytes >
      std::min<std::uint64_t>(stage.cycle.gpu.shared_bytes, 4 * absent))
    throw NotSupported("its tiles need too much shared memory");

  const std::size_t of_a_group = group_words + most_passes;
  record_words = (heading_words + groups.size() * of_a_group + 3) / 4 * 4;
  words.resize(tiles * record_words);
  const auto record_of = [&](std::int64_t tile, std::size_t group) {
    return std::span(words).subspan(tile * record_words + heading_words + group * of_a_group, of_a_group);
  };
  std::vector<Columns> kinds;
  std::vector<std::size_t> kind_of(tiles);
  std::unordered_multimap<std::size_t, std::size_t> by_hash;
  std::size_t table_bytes = 0;
  std::mutex mutex;
  parallel_for(tiles, threads, [&](std::int64_t tile, int /*thread*/) {
    TileWriter writer(stage, *layout, indices[tile]);
    Columns columns;
    for (const Group& group : groups)
      columns.push_back(writer.columns_of(group, *cones[tile], record_of(tile, columns.size())));
    cones[tile].reset();
    const std::size_t hash = hash_of(columns);
    const std::scoped_lock lock(mutex);
    const auto [first, end] = by_hash.equal_range(hash);
    const auto same =
        std::find_if(first, end, [&](const auto& known) { return kinds[known.second] == columns; });
    kind_of[tile] = same != end ? same->second : by_hash.emplace(hash, kinds.size())->second;
    if (kind_of[tile] < kinds.size()) return;
    for (const std::vector<Column>& group : kinds.emplace_back(std::move(columns)))
      table_bytes += 2 * group.size() * group[2].size();
    if (table_bytes > most_table_bytes) throw NotSupported("its tiles are too unlike each other");
  });

  std::vector<std::vector<std::size_t>> fields;
  for (Group& group : groups) fields.push_back(choose_fields(kinds, fields.size(), group));
  Column entries;
  std::vector<std::vector<std::size_t>> starts;  // of each group of each kind, and its end
  for (const Columns& kind : kinds) {
    starts.emplace_back(1, 2 * entries.size());
    for (std::size_t number = 0; number < groups.size(); ++number) {
      const std::size_t count = kind[number][2].size(), first = entries.size(),
                        width = groups[number].entry_bytes / 2;
      groups[number].most_threads = std::max(groups[number].most_threads, static_cast<std::uint32_t>(count));
      entries.resize((first + count * width + 7) / 8 * 8);
      for (std::size_t field = 0; field < fields[number].size(); ++field) {
        for (std::size_t i = 0; i < count; ++i)
          entries[first + i * width + field] = kind[number][fields[number][field]][i];
      }
      starts.back().push_back(2 * entries.size());
    }
    most_entry_bytes = std::max(most_entry_bytes, starts.back().back() - starts.back()[0]);
  }
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const std::vector<std::size_t>& own = starts[kind_of[tile]];
    words[tile * record_words] = static_cast<std::uint32_t>(4 * words.size() + own[0]);
    words[tile * record_words + 1] = static_cast<std::uint32_t>(own.back() - own[0]);
    for (std::size_t group = 0; group < groups.size(); ++group)
      record_of(tile, group)[0] = static_cast<std::uint32_t>(own[group] - own[0]);
  }
  for (std::size_t i = 0; i < entries.size(); i += 2)
    words.push_back(entries[i] | std::uint32_t{entries[i + 1]} << 16U);
}

}  // namespace lockstep::captured
