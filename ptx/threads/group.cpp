#include <lockstep/ptx/threads/group.hpp>

namespace lockstep::ptx {
namespace {

template <class Visit>
void for_each_value(Group& group, Visit visit) {
  const auto visit_all = [&](std::vector<Path>& paths) {
    for (Path& path : paths) {
      for (Value& value : path.registers) visit(value);
      for (auto& [address, stored] : path.own_memory) visit(stored.value);
    }
  };
  visit_all(group.paths);
  for (auto& [latch, loop] : group.loops) visit_all(loop.last_pass);
  for (Value& value : group.listed_position) visit(value);
}

}  // namespace

bool Path::covers(const Path& other) const {
  return std::ranges::equal(registers, other.registers, &Value::covers) &&
         std::ranges::all_of(own_memory, [&](const auto& entry) {
           const auto found = other.own_memory.find(entry.first);
           return found != other.own_memory.end() && found->second.bytes == entry.second.bytes &&
                  entry.second.value.covers(found->second.value);
         });
}

void Path::join(const Path& other, Cause cause) {
  for (std::size_t i = 0; i < registers.size(); ++i) registers[i].join(other.registers[i], cause);
  for (auto entry = own_memory.begin(); entry != own_memory.end();) {
    const auto found = other.own_memory.find(entry->first);
    const bool is_shared = found != other.own_memory.end() && found->second.bytes == entry->second.bytes;
    if (is_shared) entry->second.value.join(found->second.value, cause);
    entry = is_shared ? std::next(entry) : own_memory.erase(entry);
  }
}

void Group::add(Path path) {
  constexpr std::ptrdiff_t most_at_one_place = 16;
  const auto is_ahead = [](const Path& a, const Path& b) {
    return std::pair(a.block, a.statement) > std::pair(b.block, b.statement);
  };
  const auto [first, end] = std::equal_range(paths.begin(), paths.end(), path, is_ahead);
  if (std::any_of(first, end, [&](const Path& one) { return one.covers(path); })) return;
  for (auto other = first; other != end && end - first >= most_at_one_place; ++other)
    path.join(*other, Cause::branches);
  const auto kept_end = std::remove_if(first, end, [&](const Path& one) { return path.covers(one); });
  paths.insert(paths.erase(kept_end, end), std::move(path));
}

bool Group::merge_variables() {
  bool has_merged = false;
  for (int pair = 0; pair < most_variables * most_variables; ++pair) {
    const int low = pair / most_variables, high = pair % most_variables;
    const auto fits = [&](const Formula& one) {
      return one.factors[high] == one.factors[low] * box.counts[low];
    };
    if (low == high || box.counts[low] == 1 || box.counts[high] == 1 ||
        !std::ranges::all_of(box.position, fits))
      continue;
    bool all_fit = std::ranges::all_of(accesses, fits, &BoxAccess::address);
    for_each_value(*this, [&](const Value& one) {
      all_fit = all_fit && (one.formula() == nullptr || fits(*one.formula()));
    });
    if (!all_fit) continue;
    *this = after({Substitution::Kind::merge, low, high});
    has_merged = true;
    pair = -1;
  }
  return has_merged;
}

Group Group::after(const Substitution& substitution) const {
  Group group = *this;
  substitution.apply_to(group.box.counts);
  for (Formula& formula : group.box.position) substitution.apply_to(formula);
  for (BoxAccess& access : group.accesses) substitution.apply_to(access.address);
  for_each_value(group, [&](Value& value) {
    if (value.formula() == nullptr) return;
    Formula formula = *value.formula();
    substitution.apply_to(formula);
    value.what = Value::of(formula, group.box.counts).what;
  });
  return group;
}

Group Group::as_list(const BoxLanes& lanes) const {
  Group group{.listed = lanes.size(), .paths = paths, .loops = loops, .has_ended_path = has_ended_path};
  for (std::size_t axis = 0; axis < box.position.size(); ++axis)
    group.listed_position[axis] = Value::of(box.position[axis], box.counts);
  for_each_value(group, [&](Value& value) {
    if (value.formula() != nullptr) value.what = Value::of(lanes.values_of(*value.formula())).what;
  });
  return group;
}

Group Group::among(std::span<const std::uint32_t> lanes) const {
  Group group = *this;
  group.listed = lanes.size();
  for_each_value(group, [&](Value& value) {
    const Lanes* all = value.lanes();
    if (all == nullptr) return;
    Lanes some(lanes.size());
    std::ranges::transform(lanes, some.begin(), [&](std::uint32_t lane) { return (*all)[lane]; });
    value.what = Value::of(std::move(some)).what;
  });
  return group;
}

}  // namespace lockstep::ptx
