#include <algorithm>
#include <cstring>
#include <random>

#include <lockstep/core/support/parallel.hpp>
#include <lockstep/verify/audit/isolation.hpp>

namespace lockstep::audit {
namespace {

/// Most special cases are at the ends of a row or at the edges of a grid.
std::vector<std::int64_t> sample_of(const Domain& domain, std::int64_t width, std::int64_t most) {
  std::vector<std::int64_t> indices;
  std::mt19937_64 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a verdict must not depend on chance
  const std::int64_t count = std::min(domain.points, std::max<std::int64_t>(most / domain.rows, 16));
  for (std::int64_t row = 0; row < domain.rows; ++row) {
    for (std::int64_t k = 0; k < count; ++k) {
      const auto any = static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(domain.points));
      const std::int64_t edge = width != 0 ? std::max<std::int64_t>(any / width * width - k / 4 % 2, 0) : any;
      const std::array choices{k / 4, domain.points - 1 - k / 4, edge, any};
      indices.push_back(row * domain.pitch + (count == domain.points ? k : choices.at(k % 4)));
    }
  }
  return indices;
}

/// Calls `work(offset, bytes)` for the pieces of an array, on all cores.
void in_pieces(const Buffer& array, const std::function<void(std::size_t, std::size_t)>& work) {
  constexpr std::size_t piece = std::size_t{1} << 21U;
  parallel_for(
      static_cast<std::int64_t>((array.bytes() + piece - 1) / piece), cpu_threads(),
      [&](std::int64_t i, int /*thread*/) { work(i * piece, std::min(piece, array.bytes() - i * piece)); });
}

void copy_in(const Buffer& array, const Bytes& contents) {
  in_pieces(array,
            [&](std::size_t at, std::size_t bytes) { std::memcpy(array.data() + at, &contents[at], bytes); });
}

}  // namespace

Isolation::Isolation(const Op& op) : kernel_(std::get<Kernel>(op.what)) {
  for (const auto* ranges : {&op.reads, &op.writes}) {
    for (const Range& range : *ranges) arrays_[range.buffer.get()];
  }
  for (auto& [array, contents] : arrays_)
    contents.before.assign(array->data(), array->data() + array->bytes());
  for (std::uint32_t tile = 0; tile < kernel_.shape.tiles(); ++tile)
    kernel_.host(kernel_.args.data(), kernel_.shape, tile);
  for (const Range& range : op.writes) {
    const Buffer& array = *range.buffer;
    if (Bytes& after = arrays_[&array].after; after.empty())
      after.assign(array.data(), array.data() + array.bytes());
  }
}

Isolation::~Isolation() {
  for (const auto& [array, contents] : arrays_)
    copy_in(*array, contents.after.empty() ? contents.before : contents.after);
}

std::vector<const Buffer*> Isolation::arrays() const {
  std::vector<const Buffer*> all;
  all.reserve(arrays_.size());
  for (const auto& [array, contents] : arrays_) all.push_back(array);
  return all;
}

std::optional<Trespass> Isolation::attempt(const Op& declared, const std::vector<const Buffer*>& poisoned,
                                           Poison how, std::int64_t most) {
  for (auto& [array, contents] : arrays_) {
    const bool is_poisoned = std::ranges::count(poisoned, array) > 0;
    const bool has_structs = array->type.scalar == Scalar::opaque;  // which change places
    contents.idle.resize(array->bytes());
    in_pieces(*array, [&, &own = contents, &type = array->type](std::size_t at, std::size_t bytes) {
      std::memcpy(&own.idle[at], &own.before[at], bytes);
      if (is_poisoned && !has_structs) poison(std::span(own.idle).subspan(at, bytes), at, type, how);
    });
    if (is_poisoned && has_structs) poison(contents.idle, 0, array->type, how);
  }
  std::vector<Use> uses;
  std::int64_t width = 0;
  for (const auto* ranges : {&declared.reads, &declared.writes}) {
    for (const Range& range : *ranges) {
      Contents& contents = arrays_.at(range.buffer.get());
      if (!range.footprint) {
        std::copy_n(contents.before.data() + range.offset, range.bytes, contents.idle.data() + range.offset);
        continue;
      }
      width = std::max(width, range.footprint->width);
      for (const Touch& touch : touches_of(range))
        uses.push_back({touch, range.buffer.get(), &contents, !range.footprint->is_overwritten,
                        ranges == &declared.writes});
    }
  }
  for (const auto& [array, contents] : arrays_) copy_in(*array, contents.idle);
  for (const std::int64_t index : sample_of(kernel_.point_form.domain, width, most)) {
    if (const auto found = run_index(index, uses)) return found;
  }
  for (const auto& [array, contents] : arrays_) {
    if (contents.idle.empty() || std::memcmp(array->data(), contents.idle.data(), array->bytes()) == 0)
      continue;
    const std::ptrdiff_t byte =
        std::mismatch(contents.idle.begin(), contents.idle.end(), array->data()).second - array->data();
    return Trespass{Trespass::Kind::stray_write, array,
                    byte / static_cast<std::ptrdiff_t>(array->element_bytes())};
  }
  return std::nullopt;
}

std::optional<Trespass> Isolation::run_index(std::int64_t index, const std::vector<Use>& uses) const {
  const auto offset = [&](const Use& use) { return (use.touch.first + index) * use.array->element_bytes(); };
  const auto holds = [&](const Use& use, const Bytes& values) {
    return std::memcmp(use.array->data() + offset(use), &values[offset(use)], use.array->element_bytes()) ==
           0;
  };
  const auto set = [&](const Use& use, const Bytes& values) {
    if (use.touch.applies_to(index))
      std::memcpy(use.array->data() + offset(use), &values[offset(use)], use.array->element_bytes());
  };
  const auto first_without = [&](Trespass::Kind kind, Bytes Contents::*values,
                                 bool written) -> std::optional<Trespass> {
    for (const Use& use : uses) {
      if ((use.is_written || !written) && use.touch.applies_to(index) && !holds(use, use.contents->*values))
        return Trespass{kind, use.array, use.touch.first + index, index};
    }
    return std::nullopt;
  };

  if (const auto found = first_without(Trespass::Kind::stray_write, &Contents::idle, false)) return found;
  for (const Use& use : uses) {
    if (use.is_read) set(use, use.contents->before);
  }
  kernel_.point_form.host(kernel_.args.data(), index, index + 1);
  if (const auto found = first_without(Trespass::Kind::other_result, &Contents::after, true)) return found;
  for (const Use& use : uses) {
    if (use.is_written) set(use, use.contents->before);
  }
  for (const Use& use : uses) {
    if (use.touch.applies_to(index) && !holds(use, use.contents->before))
      return Trespass{Trespass::Kind::stray_write, use.array, use.touch.first + index};
  }
  for (const Use& use : uses) set(use, use.contents->idle);
  return std::nullopt;
}

}  // namespace lockstep::audit
