#include <cstring>

#include <lockstep/ptx/threads/machine.hpp>

namespace lockstep::ptx {

std::optional<Window> Machine::window_for(const Value& address, Algebra& algebra) {
  if (address.cause() != nullptr)
    return address.origin > Value::mixed_origin ? std::optional(window_of(address.origin)) : std::nullopt;
  if (const Lanes* lanes = address.lanes()) {
    std::uint64_t differences = 0;
    for (const std::uint64_t one : *lanes) differences |= one ^ (*lanes)[0];
    if (window_of(differences) == Window::memory) return window_of((*lanes)[0]);
  }
  return static_cast<Window>(
      algebra.settled(algebra.apply(Kind::shift_right, {}, address, {std::uint64_t{window_shift}})) & 0xfU);
}

void Machine::touch(const Site& site, const Value& address, const Value& bytes, Group& group,
                    Algebra& algebra) {
  const std::optional<Window> window = window_for(address, algebra);
  if (algebra.division || (window && *window != Window::memory && *window <= Window::ignored)) return;
  const std::uint64_t origin = address.origin != Value::mixed_origin ? address.origin : 0;
  if (const Cause* cause = address.cause() != nullptr ? address.cause() : bytes.cause())
    return observer_.see(UnknownAccess{&site, *cause, origin});
  if (window != Window::memory) return observer_.see(UnknownAccess{&site, Cause::instruction, 0});
  const std::uint64_t count = algebra.settled(bytes);
  const Formula formula = group.listed > 0 ? Formula() : algebra.linear_value(address, {});
  if (algebra.division || count == 0) return;
  const bool is_certain = group.paths.empty() && !group.has_ended_path && !site.is_optional;
  if (group.listed == 0) return group.accesses.push_back({&site, is_certain, count, origin, formula});
  constexpr double work_of_a_lane = 4;
  work_ += address.lanes() != nullptr ? work_of_a_lane * static_cast<double>(group.listed) : 0;
  observer_.see(ListedAccess{&site, is_certain, count, origin, address, group.listed_position, group.listed});
}

Value Machine::load(const Statement& statement, const Value& address, const Path& path, Algebra& algebra) {
  if (address.cause() != nullptr) return {*address.cause()};
  const Window window = window_for(address, algebra).value();
  if (window == Window::own) return load_own(statement.type, address, path, algebra);
  if (statement.space == Space::local) return {Cause::local_memory};
  if (window != Window::arguments && (window != Window::memory || statement.space == Space::parameter))
    return {Cause::shared_memory};
  if (window == Window::memory && !effort_.tables) {
    outcome_.lacked_tables = true;
    return {Cause::data};
  }
  if (window == Window::memory && effort_.tables->has_unknown_writer && statement.space != Space::constant)
    return {Cause::data};
  if (address.formula() == nullptr) return load_bytes(statement, address, window);
  // Data that the steps write are not worth a division.
  const Lattice bytes =
      lattice_of(algebra.linear_value(address, {}), statement.type.bits / 8, algebra.counts());
  if (!algebra.division &&
      (window == Window::arguments || !(ByteSet(bytes) - effort_.tables->written).empty()))
    algebra.need_each_value(*address.formula());
  return {Cause::data};
}

const Machine::TablePage* Machine::page_at(std::uint64_t address) {
  const auto known = pages_.upper_bound(address);
  if (known != pages_.end() && known->second.contents->start <= address) return &known->second;
  const Memory::Page* page = memory_.page_at(address);
  if (page == nullptr) return nullptr;
  const std::uint64_t end = page->start + page->bytes.size();
  return &(pages_[end] = {page, effort_.tables->written.has_any(page->start, end)});
}

Value Machine::load_bytes(const Statement& statement, const Value& address, Window window) {
  constexpr double work_of_a_lane = 6;
  const std::uint64_t bytes = statement.type.bits / 8;
  Lanes values(address.lanes() != nullptr ? address.lanes()->size() : 1);
  work_ += work_of_a_lane * static_cast<double>(values.size());
  std::span<const std::byte> contents;
  std::uint64_t start = 0;
  bool must_ask = false;
  const std::vector<bool>* varies = nullptr;
  for (std::size_t lane = 0; lane < values.size(); ++lane) {
    const std::uint64_t at = address.in_lane(lane);
    if (at - start >= contents.size() && window == Window::arguments) {
      const std::uint64_t index = (at - made_up_address(window, 0)) / variable_spacing;
      if (index >= launch_.arguments.size()) return {Cause::instruction};
      varies = index < launch_.varies.size() ? &launch_.varies[index] : nullptr;
      std::tie(start, contents) =
          std::pair(made_up_address(window, index), std::as_bytes(std::span(launch_.arguments[index])));
    } else if (at - start >= contents.size()) {
      const TablePage* page = page_at(at);
      if (page == nullptr) return {Cause::data};
      std::tie(start, contents, must_ask) =
          std::tuple(page->contents->start, std::span(page->contents->bytes), page->is_partly_written);
    }
    if (at - start + bytes > contents.size() || (must_ask && effort_.tables->written.has_any(at, at + bytes)))
      return {Cause::data};
    for (std::uint64_t byte = at - start; varies != nullptr && byte < at - start + bytes; ++byte) {
      if ((*varies)[byte]) return {Cause::argument};
    }
    std::uint64_t bits = 0;
    bytes == 4 ? std::memcpy(&bits, &contents[at - start], 4)
               : std::memcpy(&bits, &contents[at - start], bytes);
    values[lane] = extended(bits, statement.type);
  }
  if (window == Window::memory) observer_.see_table(address, bytes);
  Value value = Value::of(std::move(values));
  if (const std::uint64_t* word = value.constant(); word != nullptr && bytes == sizeof *word) {
    const auto [known, is_new] = is_pointer_.try_emplace(*word);
    if (is_new) known->second = memory_.at(*word) != nullptr;
    if (known->second) value.origin = *word;
  }
  return value;
}

Value Machine::load_own(Statement::Type type, const Value& address, const Path& path, Algebra& algebra) {
  const std::uint64_t variable = (address.origin / variable_spacing) * variable_spacing;
  const auto first = path.own_memory.lower_bound(variable);
  if (address.origin > Value::mixed_origin &&
      (first == path.own_memory.end() || first->first >= variable + variable_spacing))
    return {Cause::local_memory};
  const std::uint64_t at = algebra.settled(address);
  const auto next = path.own_memory.upper_bound(at);
  if (algebra.division || next == path.own_memory.begin()) return {Cause::local_memory};
  const auto& [start, stored] = *std::prev(next);
  if (at - start + type.bits / 8 > stored.bytes) return {Cause::local_memory};
  const Value low = at == start
                        ? stored.value
                        : algebra.apply(Kind::shift_right, {static_cast<std::uint8_t>(8 * stored.bytes)},
                                        stored.value, {8 * (at - start)});
  return algebra.apply(Kind::convert, type, low, {std::uint64_t{0}});
}

void Machine::store(const Statement& statement, const Value& address, const Value& value, Path& path,
                    Algebra& algebra) {
  constexpr std::size_t most_entries = 512;
  auto& own = path.own_memory;
  const std::optional<Window> window = window_for(address, algebra);
  if (algebra.division || (window && window != Window::own && statement.space == Space::generic)) return;
  if (window != Window::own || (address.constant() == nullptr && address.origin <= Value::mixed_origin))
    return own.clear();
  const std::uint64_t variable = address.origin / variable_spacing * variable_spacing;
  const std::uint64_t begin = address.constant() != nullptr ? *address.constant() : variable;
  const std::uint64_t bytes = address.constant() != nullptr ? statement.type.bits / 8 : variable_spacing;
  auto first = own.lower_bound(begin);
  if (first != own.begin() && std::prev(first)->first + std::prev(first)->second.bytes > begin) --first;
  own.erase(first, own.lower_bound(begin + bytes));
  const bool says_something = value.cause() == nullptr || value.origin != 0;
  if (address.constant() != nullptr && says_something && own.size() < most_entries)
    own[begin] = {bytes, value};
}

}  // namespace lockstep::ptx
