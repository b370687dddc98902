#include <lockstep/fusion/captured/geometry.hpp>
#include <lockstep/fusion/captured/strands.hpp>

namespace lockstep::captured {
namespace {

/// For each distance in bytes, how much speaks for it.
using Votes = std::map<std::uint64_t, double>;

struct Evidence {
  Votes elements, rows;
  double accesses = 0;
  std::uint64_t widest = 4;
  std::set<std::uint64_t> origins;
  std::map<const ptx::Site*, std::set<std::uint64_t>> starts;
};

std::uint64_t distance(std::uint64_t a, std::uint64_t b) { return std::max(a, b) - std::min(a, b); }

/// A thread far from the edges, where wraps would mislead.
std::uint64_t inner_thread(const ptx::Spans& spans) {
  constexpr double off_centre = 0.437;
  const auto first =
      spans.list.begin() + static_cast<std::ptrdiff_t>(off_centre * static_cast<double>(spans.list.size()));
  const auto thread_of = [&](const ptx::Span& span) {
    return span.thread + static_cast<std::uint64_t>(off_centre * static_cast<double>(span.count));
  };
  const auto rank_of = [&](const ptx::Span& span) {
    int neighbours = 0;
    for (const std::int64_t rows : {-2, 2}) {
      const std::uint64_t other = thread_of(span) + rows * (std::int64_t{1} << ptx::position_shifts[1]);
      neighbours += spans.threads.has_any(other, other + 1) ? 1 : 0;
    }
    return std::pair(span.count, neighbours);
  };
  return thread_of(*std::ranges::max_element(
      first, first + std::min<std::ptrdiff_t>(16, spans.list.end() - first), {}, rank_of));
}

std::optional<std::uint64_t> address_of(const ptx::Spans& spans, std::uint64_t thread) {
  std::optional<std::uint64_t> address;
  if (!spans.repeats)
    spans.for_each_of({thread, thread + 1}, [&](const ptx::Span& span) { address = span.address; });
  return address;
}

void add_votes(const ptx::SiteSpans& site, const Cycle::Node& node, const Grid& grid, Evidence& to) {
  constexpr std::uint64_t largest_element = 256;
  constexpr double of_an_axis = 16, of_a_span = 2;
  const ptx::Spans& spans = *site.spans;
  const std::uint64_t thread = inner_thread(spans), address = address_of(spans, thread).value_or(0);
  const auto weight = static_cast<double>(spans.threads.size());
  to.accesses += weight;
  to.widest = std::max(to.widest, spans.bytes);
  to.origins.insert(site.origin);
  to.starts[site.site].insert(spans.begin);
  if (address == 0) return;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    // The next block may lie anywhere, so the neighbour is from the same one if it has any.
    const std::uint64_t one = std::uint64_t{1} << ptx::position_shifts.at(axis), size = node.block().at(axis);
    const bool is_last = size > 1 && (ptx::position_of(thread).at(axis) + 1) % size == 0;
    const std::uint64_t step =
        distance(address, address_of(spans, is_last ? thread - one : thread + one).value_or(address));
    (step <= largest_element && axis == 0 ? to.elements : to.rows)[step] += of_an_axis * weight;
  }
  const auto own = std::ranges::upper_bound(spans.list, thread, {}, &ptx::Span::end);
  if (takes_several_runs(node)) return;
  const auto near = own + std::min<std::ptrdiff_t>(4, spans.list.end() - own);
  if (const auto twin = std::ranges::find(own + 1, near, own->count, &ptx::Span::count);
      twin != near && node.extent()[1] == 1)
    to.rows[distance(twin->address, own->address)] += of_a_span * weight;
  for (const ptx::SiteSpans& other : node.sites) {
    const std::uint64_t there = address_of(*other.spans, thread).value_or(0);
    if (there >= grid.begin && there < grid.end)
      to.rows[distance(address, there)] += weight / static_cast<double>(node.sites.size());
  }
}

/// Of the multiples of `unit` among them.
std::optional<std::uint64_t> median_of(Votes votes, std::uint64_t unit) {
  std::erase_if(votes, [&](const auto& vote) { return vote.first % unit != 0; });
  double left = 0;
  for (const auto& [bytes, weight] : votes) left += weight / 2;
  for (const auto& [bytes, weight] : votes) {
    if ((left -= weight) <= 0) return bytes;
  }
  return std::nullopt;
}

// Distances along one axis lie close together: 1, 2 and 3 elements, and then about one row.
void choose_strides(Evidence& evidence, Grid& grid) {
  constexpr std::uint64_t least_count = 4;
  const auto add_gaps = [&](const std::set<std::uint64_t>& addresses) {
    std::uint64_t last = 0;
    for (const std::uint64_t one : addresses) {
      if (last != 0) evidence.rows[one - last] += evidence.accesses / static_cast<double>(addresses.size());
      last = one;
    }
  };
  add_gaps(evidence.origins);
  for (const auto& [site, starts] : evidence.starts) add_gaps(starts);
  evidence.elements.erase(0);
  grid.strides[0] = evidence.elements.empty()
                        ? std::min<std::uint64_t>(evidence.widest, 8)
                        : std::ranges::max_element(evidence.elements, {}, &Votes::value_type::second)->first;
  std::erase_if(evidence.rows, [&](const auto& vote) {
    return vote.second < evidence.accesses / 1000 || 3 * vote.first > 2 * (grid.end - grid.begin);
  });
  std::size_t known = 1;
  std::uint64_t last = grid.strides[0];
  for (auto vote = evidence.rows.begin(); vote != evidence.rows.end() && known < Grid::dimensions; ++vote) {
    const std::uint64_t inner = grid.strides.at(known - 1);
    if (vote->first >= least_count * inner && vote->first > 2 * last + inner) {
      const std::optional<std::uint64_t> stride =
          median_of({vote, evidence.rows.lower_bound(vote->first * 3 / 2)}, inner);
      if (!stride) continue;
      grid.strides.at(known++) = *stride;
    }
    last = std::max(last, vote->first);
  }
}

void count_elements(Grid& grid) {
  const std::uint64_t bytes = grid.end - grid.begin;
  for (std::size_t axis = 0; axis < Grid::dimensions; ++axis) {
    const std::uint64_t stride = grid.strides.at(axis),
                        next = axis + 1 < Grid::dimensions ? grid.strides.at(axis + 1) : 0;
    grid.counts.at(axis) = ((next != 0 ? next : bytes) + stride - 1) / stride;
    if (next == 0 && axis + 1 < Grid::dimensions) grid.strides.at(axis + 1) = grid.counts.at(axis) * stride;
  }
}

std::vector<Grid> arrays_of(const Cycle& cycle, const Members& operations) {
  ptx::Intervals::List written;
  for (const std::size_t operation : operations) {
    for (const auto& [site, origin, spans] : cycle[operation].sites) {
      if (site->mode != ptx::Mode::read) written.push_back({spans->begin, spans->end});
    }
  }
  const ptx::Intervals ranges(std::move(written));
  ptx::Intervals::List reached;
  for (const std::size_t operation : operations) {
    for (const ptx::SiteSpans& one : cycle[operation].sites) {
      const auto& [site, origin, spans] = one;
      ptx::Memory& memory = cycle.analysis().memory();
      const bool starts_earlier =
          origin != 0 && origin < spans->begin && memory.at(origin) == memory.at(spans->begin);
      if (ranges.has_any(spans->begin, spans->end) || cycle[operation].is_staged(one))
        reached.push_back({starts_earlier ? origin : spans->begin, spans->end});
    }
  }
  std::ranges::sort(reached);
  std::vector<Grid> grids;
  for (const auto& [begin, end] : reached) {
    if (grids.empty() || begin >= grids.back().end) grids.push_back({begin});
    grids.back().end = std::max(grids.back().end, end);
  }
  return grids;
}

}  // namespace

Grid::Indices Grid::indices_of(std::uint64_t address) const {
  Indices indices{};
  std::uint64_t rest = address - begin;
  for (std::size_t axis = dimensions; axis-- > 0;) {
    if (rest >= strides[axis]) rest -= (indices[axis] = rest / strides[axis]) * strides[axis];
  }
  return indices;
}

Geometry::Geometry(const Cycle& cycle, const Members& operations) : grids(arrays_of(cycle, operations)) {
  std::vector<Evidence> evidence(grids.size());
  for (const std::size_t operation : operations) {
    for (const ptx::SiteSpans& site : cycle[operation].sites) {
      if (const Grid* grid = at(site.spans->begin))
        add_votes(site, cycle[operation], *grid, evidence[grid - grids.data()]);
    }
  }
  std::uint64_t largest = 0;
  for (std::size_t i = 0; i < grids.size(); ++i) {
    choose_strides(evidence[i], grids[i]);
    largest = std::max(largest, grids[i].end - grids[i].begin);
  }
  const auto rank_of = [&](std::size_t i) {
    return std::tuple(8 * (grids[i].end - grids[i].begin) >= largest,
                      -std::ranges::count(grids[i].strides, 0), evidence[i].accesses);
  };
  for (std::size_t i = 0; i < grids.size(); ++i) main = rank_of(i) > rank_of(main) ? i : main;
  // An array that is only used point by point shows no rows of its own, and one that is only swept along z
  // only its planes.
  for (Grid& grid : grids) {
    const Grid::Indices& model = grids[main].strides;
    if (grid.strides[2] == 0 && grid.strides[1] == model[2] / model[0] * grid.strides[0]) grid.strides[1] = 0;
    for (std::size_t axis = 1; axis < Grid::dimensions; ++axis) {
      const std::uint64_t stride = model.at(axis) / model[0] * grid.strides[0];
      const bool agrees = grid.strides.at(axis - 1) == model.at(axis - 1) / model[0] * grid.strides[0];
      if (grid.strides.at(axis) == 0 && agrees && 3 * stride < 2 * (grid.end - grid.begin))
        grid.strides.at(axis) = stride;
    }
  }
  std::ranges::for_each(grids, count_elements);
  for (const Grid& grid : grids) {
    for (const ptx::Allocation* one : cycle.analysis().memory().holding({grid.begin, grid.end}))
      allocated = allocated | ptx::Intervals(one->start, one->end());
  }
}

const Grid* Geometry::at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(grids, address, {}, &Grid::end);
  return found != grids.end() && found->begin <= address ? &*found : nullptr;
}

bool Geometry::follows(const Grid& grid, const Cut& cut) const {
  constexpr std::uint64_t most_ghosts = 16;
  for (std::size_t axis = 0; axis < cut.size(); ++axis) {
    const std::uint64_t own = grid.counts.at(axis), model = grids[main].counts.at(axis);
    if (cut.at(axis) > 1 && distance(own, model) > std::min(model / 3, most_ghosts + model / 32))
      return false;
  }
  return true;
}

}  // namespace lockstep::captured
