#include <boost/range/adaptor/reversed.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/places.hpp>
#include <lockstep/fusion/captured/strands.hpp>
#include <lockstep/fusion/captured/tile_stage.hpp>

namespace lockstep::captured {

using ptx::Intervals;
using ptx::Mode;

std::optional<std::string> why_not_tiled(const Cycle& cycle, std::size_t operation) {
  constexpr double most_overlap = 64, most_pieces = 8e6;
  const Cycle::Node& node = cycle[operation];
  if (!node.code) return node.why_not_fused;
  if (node.code->cooperates) return node.why_not_unstaged;
  const ptx::Accesses& accesses = cycle.analysis().of(operation);
  const auto is_written = [&](const ptx::ByteSet& bytes) {
    return std::ranges::any_of(cycle.analysis().distinct(), [&](std::size_t other) {
      return !cycle[other].is_a_boundary && cycle.analysis().changed_by(other).meets(bytes);
    });
  };
  if (std::ranges::any_of(accesses.unknown_bounds.values, is_written)) return accesses.why_unknown();
  for (const ptx::SiteSpans& one : node.sites) {
    const ptx::Spans& spans = *one.spans;
    if (!is_written({spans.begin, spans.end})) continue;
    const std::string site = ptx::describe(*one.site);
    if (spans.repeats)
      return site +
             " has several addresses in one thread, as in a loop; give each element a thread, or unroll the "
             "loop";
    if (!element_bytes_of(node, one)) return site + " is no plain access of 4 or 8 bytes";
    std::uint64_t pieces = 0;
    for (const ptx::Span& span : spans.list)
      pieces += std::cmp_greater(std::abs(span.stride), spans.bytes) ? span.count : 1;
    if ((one.site->mode == Mode::write && spans.overlap() > most_overlap) ||
        static_cast<double>(pieces) > most_pieces)
      return site + " is too scattered";
    for (const ptx::SiteSpans& other : node.sites) {
      if (one.site->mode == Mode::read && other.site->mode != Mode::read &&
          cycle.meeting(spans, *other.spans) >
              (node.is_staged(one) ? ptx::Meeting::never : ptx::Meeting::in_one_thread))
        return site + (node.is_staged(one) ? " stages what the kernel overwrites; write to a second array"
                                           : " may see what another of its threads writes");
      if (node.unstaged && &one != &other && one.site->mode != Mode::read && other.site->mode != Mode::read &&
          cycle.meeting(spans, *other.spans) == ptx::Meeting::across_threads)
        return site + " needs a barrier, since another of its threads writes there too";
    }
  }
  return std::nullopt;
}

TileStage::TileStage(const Cycle& of_cycle, const Geometry& of_geometry, Members members,
                     const Intervals& moved)
    : cycle(of_cycle), geometry(of_geometry), operations(std::move(members)) {
  std::vector<std::pair<std::size_t, std::size_t>> by_level;
  Intervals::List ranges, bytes;
  for (const std::size_t operation : operations) {
    std::size_t level = 0;
    for (const auto& [of_other, other] : by_level)
      level = cycle.link(other, operation) != Cycle::Link::none ? std::max(level, of_other + 1) : level;
    by_level.emplace_back(level, operation);
    for (const auto& [site, origin, spans] : cycle[operation].sites) {
      if (site->mode == Mode::read) continue;
      ranges.push_back({spans->begin, spans->end});
      spans->add_bytes_of(spans->threads, bytes);
    }
  }
  written = Intervals(std::move(bytes)) & geometry.allocated;
  const Intervals held = Intervals(std::move(ranges)) | moved;
  std::ranges::sort(by_level);
  for (const auto& [level, operation] : by_level) {
    for (const Strand& strand : strands_of(cycle, operation)) {
      Launch& launch = launches.emplace_back(Launch{operation, strand.other_stores});
      for (const ptx::SiteSpans& site : cycle[operation].sites) {
        const bool reads = site.site->mode == Mode::read;
        if (!(reads ? strand.loads : strand.stores).contains(site.site->instruction) ||
            !(held.has_any(site.spans->begin, site.spans->end) || cycle[operation].is_staged(site)))
          continue;
        if (!element_bytes_of(cycle[operation], site))
          throw NotSupported("a read cannot go to shared memory");
        (reads ? launch.reads : launch.writes).push_back(&site);
      }
    }
    level_ends.resize(level + 1);
    level_ends[level] = launches.size();
  }
  Cone whole(*this, written);
  whole.deepen();
  contested = whole.inputs & written;
}

std::uint32_t TileStage::resident_threads() const {
  constexpr std::uint64_t fit_32_registers = 32;  // bytes that a thread reads
  for (const Launch& launch : launches) {
    std::uint64_t bytes = 0;
    for (const ptx::SiteSpans& site : cycle[launch.operation].sites)
      bytes += site.site->mode == Mode::read ? site.spans->bytes : 0;
    if (bytes > fit_32_registers || !cycle[launch.operation].code->definitions.empty()) return 1024;
  }
  return cycle.gpu.threads;
}

std::vector<TileStage::Anchored> TileStage::find_anchors(const Cut& cut) const {
  constexpr std::uint64_t most_bytes = 1 << 25, loose_bytes = 256;
  Intervals::List others;
  for (const Grid& grid : geometry.grids) {
    if (!geometry.follows(grid, cut)) others.push_back({grid.begin, grid.end});
  }
  Intervals left = written & Intervals(std::move(others));
  if (left.size() > most_bytes) throw NotSupported("its arrays have too different shapes");
  std::vector<Anchored> anchors;
  const auto add = [&](const ptx::Spans& own, const ptx::Spans& guide) {
    const Grid* grid = geometry.at(guide.begin);
    if (grid == nullptr || guide.repeats || guide.end > grid->end || !geometry.follows(*grid, cut) ||
        !left.has_any(own.begin, own.end))
      return;
    Intervals::List taken;
    own.for_each_of(guide.threads, [&](const ptx::Span& span) {
      guide.for_each_of({span.thread, span.end()}, [&](const ptx::Span& both) {
        for (std::uint64_t thread = both.thread; thread < both.end(); ++thread) {
          const Intervals::Interval bytes{span.address_of(thread), span.address_of(thread) + own.bytes};
          if (!left.has_any(bytes.begin, bytes.end) || (!taken.empty() && taken.back() == bytes)) continue;
          anchors.push_back({taken.emplace_back(bytes), grid->indices_of(both.address_of(thread))});
        }
      });
    });
    left = left - Intervals(std::move(taken));
  };
  for (const auto kind : {&Launch::writes, &Launch::reads}) {
    for (const Launch& launch : boost::adaptors::reverse(launches)) {
      for (const ptx::SiteSpans* own : launch.*kind) {
        for (const ptx::SiteSpans& guide : cycle[launch.operation].sites) add(*own->spans, *guide.spans);
      }
    }
  }
  for (const auto& [begin, end] : left) {
    for (std::uint64_t at = begin; at < end; at += loose_bytes)
      anchors.push_back({{at, std::min(end, at + loose_bytes)}, std::nullopt});
  }
  return anchors;
}

Intervals TileStage::outputs_of(const Cut& cut, std::uint32_t tile) const {
  std::array<Intervals::Interval, Grid::dimensions> box{};
  box.back() = {0, UINT64_MAX};
  for (std::uint32_t axis = 0, rest = tile; axis < cut.size(); rest /= cut.at(axis++)) {
    const std::uint64_t index = rest % cut.at(axis), count = geometry.grids[geometry.main].counts.at(axis);
    box.at(axis) = {index * count / cut.at(axis),
                    index + 1 == cut.at(axis) ? UINT64_MAX : (index + 1) * count / cut.at(axis)};
  }
  Intervals::List bytes;
  for (const Grid& grid : geometry.grids) {
    if (!geometry.follows(grid, cut) || !written.has_any(grid.begin, grid.end)) continue;
    const auto end_of = [&](std::size_t axis) { return std::min(box.at(axis).end, grid.counts.at(axis)); };
    for (std::uint64_t w = 0; w < end_of(3); ++w) {
      for (std::uint64_t z = box[2].begin; z < end_of(2); ++z) {
        for (std::uint64_t y = box[1].begin; y < end_of(1); ++y) {
          const std::uint64_t row =
              grid.begin + w * grid.strides[3] + z * grid.strides[2] + y * grid.strides[1];
          bytes.push_back(
              {row + box[0].begin * grid.strides[0], std::min(grid.end, row + end_of(0) * grid.strides[0])});
        }
      }
    }
  }
  const std::vector<Anchored>& anchors =
      anchors_.get({cut[0] > 1, cut[1] > 1, cut[2] > 1}, [&] { return find_anchors(cut); });
  const auto is_within = [](std::uint64_t index, const Intervals::Interval& range) {
    return index >= range.begin && index < range.end;
  };
  for (std::size_t i = 0; i < anchors.size(); ++i) {
    const auto& [some, point] = anchors[i];
    if (point ? std::ranges::equal(*point, box, is_within)
              : i % (std::size_t{cut[0]} * cut[1] * cut[2]) == tile)
      bytes.push_back(some);
  }
  return Intervals(std::move(bytes)) & written;
}

void Cone::deepen() {
  std::vector<Intervals> pass =
      threads.empty() ? std::vector<Intervals>(stage_.launches.size()) : threads.back();
  for (std::size_t level = stage_.level_ends.size(); level-- > 0;) {
    Intervals::List overwritten, read;
    for (std::size_t i = level > 0 ? stage_.level_ends[level - 1] : 0; i < stage_.level_ends[level]; ++i) {
      const TileStage::Launch& launch = stage_.launches[i];
      Intervals::List writers;
      for (const ptx::SiteSpans* site : launch.writes) site->spans->add_threads_that_touch(needed_, writers);
      pass[i] = pass[i] | Intervals(std::move(writers));
      for (const ptx::SiteSpans* site : launch.writes)
        site->spans->add_bytes_of(pass[i] & site->spans->certain_threads, overwritten);
      for (const ptx::SiteSpans* site : launch.reads) site->spans->add_bytes_of(pass[i], read);
    }
    needed_ = (needed_ - Intervals(std::move(overwritten))) | Intervals(std::move(read));
  }
  threads.push_back(std::move(pass));
  inputs = inputs | needed_;
}

Intervals Cone::touched() const {
  Intervals::List bytes;
  for (std::size_t i = 0; i < stage_.launches.size(); ++i) {
    for (const ptx::SiteSpans* site : stage_.launches[i].writes)
      site->spans->add_bytes_of(threads.back()[i], bytes);
  }
  return Intervals(std::move(bytes)) | inputs;
}

}  // namespace lockstep::captured
