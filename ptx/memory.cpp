#include <boost/core/demangle.hpp>
#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/memory.hpp>

namespace lockstep::ptx {
namespace {

Allocation piece_of(const Allocation& whole, std::uint64_t start, std::uint64_t end) {
  Allocation part{
      .start = start, .bytes = end - start, .name = whole.name, .is_a_part = end - start < whole.bytes};
  if (whole.read)
    part.read = [read = whole.read, skipped = start - whole.start](
                    std::uint64_t offset, std::span<std::byte> to) { read(skipped + offset, to); };
  return part;
}

}  // namespace

void Memory::add(Allocation allocation) {
  const std::scoped_lock lock(mutex_);
  const auto next = allocations_.upper_bound(allocation.start);
  if (allocation.bytes > 0 && (next == allocations_.end() || next->second.start >= allocation.end()))
    allocations_.emplace(allocation.end(), std::move(allocation));
}

void Memory::label(std::uint64_t start, std::uint64_t bytes, std::string name) {
  labels_.push_back({start, bytes, std::move(name)});
}

ByteSet Memory::blank() const {
  ByteSet::Builder blank;
  for (const auto& [end, allocation] : allocations_) {
    if (allocation.is_blank) blank.add(allocation.all());
  }
  return blank.build();
}

// Two modules may have private variables of one name. Without addresses they count as one.
void Memory::add_variables(Launch& launch) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Variable>& variables = launch.kernel->program.variables;
  launch.variables.resize(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const std::string& symbol = variables[i].name;
    const bool is_made_up = launch.variables[i] == 0;
    if (is_made_up)
      launch.variables[i] =
          made_up_.try_emplace(symbol, first_made_up_variable + made_up_.size() * variable_spacing)
              .first->second;
    if (known_at(launch.variables[i]) != nullptr) continue;
    Allocation variable{
        launch.variables[i], variables[i].bytes > 0 ? variables[i].bytes : variable_spacing / 2,
        fmt::format("the variable '{}'",
                    symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol)};
    const std::optional<Allocation> around = find_ && !is_made_up ? find_(variable.start) : std::nullopt;
    if (around && around->end() >= variable.end())
      variable.read = piece_of(*around, variable.start, variable.end()).read;
    add(std::move(variable));
  }
}

const Allocation* Memory::known_at(std::uint64_t address) const {
  const auto next = allocations_.upper_bound(address);
  return next != allocations_.end() && next->second.start <= address ? &next->second : nullptr;
}

const Allocation* Memory::at(std::uint64_t address) {
  const std::scoped_lock lock(mutex_);
  if (const Allocation* known = known_at(address); known != nullptr || !find_) return known;
  std::optional<Allocation> found = find_(address);
  if (!found) return nullptr;
  // Arrays with margins and variables lie within an allocation of CUDA's, so this is the gap between those.
  const auto next = allocations_.upper_bound(address);
  const std::uint64_t start =
      std::max(found->start, next != allocations_.begin() ? std::prev(next)->first : 0);
  const std::uint64_t end =
      std::min(found->end(), next != allocations_.end() ? next->second.start : UINT64_MAX);
  add(piece_of(*found, start, end));
  return known_at(address);
}

std::pair<std::uint64_t, std::uint64_t> Memory::mapping_of(const Allocation& allocation) {
  constexpr std::uint64_t piece_bytes = std::uint64_t{2} << 20U;
  const auto is_a_piece = [](const Allocation* one) {
    return one != nullptr && !one->has_margins && (one->start | one->bytes) % piece_bytes == 0;
  };
  std::pair ends(allocation.start, allocation.end());
  while (is_a_piece(&allocation) && is_a_piece(at(ends.first - 1))) ends.first = at(ends.first - 1)->start;
  while (is_a_piece(&allocation) && is_a_piece(at(ends.second))) ends.second = at(ends.second)->end();
  return ends;
}

std::vector<const Allocation*> Memory::holding(const ByteSet& bytes) {
  constexpr std::uint64_t alignment = 256;
  std::vector<const Allocation*> found;
  std::uint64_t misses = 0;
  for (auto next = bytes.first_from(0); next;) {
    if (const Allocation* allocation = at(*next)) {
      next = bytes.first_from(found.emplace_back(allocation)->end());
      misses = 0;
      continue;
    }
    // Each miss in a row looks further ahead, but never past an allocation that is known.
    const std::scoped_lock lock(mutex_);
    const auto known = allocations_.upper_bound(*next);
    const std::uint64_t stride = alignment << std::min<std::uint64_t>(misses++ / 16, 32);
    next = bytes.first_from(std::min((*next / stride + 1) * stride,
                                     known != allocations_.end() ? known->second.start : UINT64_MAX));
  }
  return found;
}

std::string Memory::name_of(const Allocation& allocation) const {
  std::string name;
  for (const Allocation& label : labels_) {
    if (label.start - allocation.start < allocation.bytes) name += (name.empty() ? "" : " and ") + label.name;
  }
  return name.empty() ? allocation.name : name;
}

std::string Memory::describe(std::uint64_t address) {
  const auto label =
      std::ranges::find_if(labels_, [&](const Allocation& one) { return address - one.start < one.bytes; });
  const Allocation* allocation = label != labels_.end() ? &*label : at(address);
  if (allocation == nullptr) return fmt::format("the byte at {:#x}", address);
  return fmt::format("byte {} of {}", with_commas(static_cast<std::int64_t>(address - allocation->start)),
                     allocation->name);
}

const Memory::Page* Memory::page_at(std::uint64_t address) {
  constexpr std::uint64_t page_bytes = std::uint64_t{1} << 20U;
  const std::scoped_lock lock(mutex_);
  const Allocation* allocation = at(address);
  if (allocation == nullptr || !allocation->read) return nullptr;
  const std::uint64_t start = std::max(allocation->start, address / page_bytes * page_bytes);
  Page& page = pages_[start];
  if (!page.bytes.empty()) return &page;
  Page made{start, std::vector<std::byte>(
                       std::min(allocation->end(), (address / page_bytes + 1) * page_bytes) - start)};
  allocation->read(start - allocation->start, made.bytes);
  return &(page = std::move(made));
}

}  // namespace lockstep::ptx
