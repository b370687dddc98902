#include <lockstep/core/error.hpp>
#include <lockstep/fusion/held_elements.hpp>
#include <lockstep/ptx/code/tokens.hpp>

namespace lockstep::fusion {
namespace {

using Held = PointCall::Held;
using ptx::code;

/// Cuts off bits, or adds zeros.
std::string resized(const std::string& to, int to_bits, const std::string& from, int from_bits) {
  return to_bits == from_bits ? fmt::format("mov.b{} {}, {};", to_bits, to, from)
                              : fmt::format("cvt.u{}.u{} {}, {};", to_bits, from_bits, to, from);
}

std::string add_register(ptx::Body& body, int bits) { return body.add_register(fmt::format("b{}", bits)); }

/// What takes the bytes of a value, which has as many bits as `all`, to a register of a load's type.
std::string extended_to(const std::string& to, int to_bits, const std::string& type, const std::string& all) {
  const int bits = 8 * ptx::bytes_of_type(type);
  return bits >= 32 && bits == to_bits
             ? resized(to, bits, all, bits)
             : fmt::format("cvt.{0}{1}.{0}{2} {3}, {4};", type[0] == 's' ? 's' : 'u', to_bits, bits, to, all);
}

}  // namespace

/// Some bytes of an access, which lie within one lane of whatever element they belong to.
class HeldElements::Piece {
 public:
  Piece(HeldElements& all, const ptx::Instruction& access, ptx::KnownValue address, int offset, int bytes,
        ptx::Body& body)
      : all_(all),
        access_(access),
        address_(std::move(address)),
        place_(access.operands.at(is_load() ? 1 : 0)),
        size_(1, bytes),
        body_(body) {
    place_.number += offset;
    if (address_.sum) address_.sum->constant += offset;
    if (address_.bounds) address_.bounds = {address_.bounds->low + offset, address_.bounds->high + offset};
    for (std::size_t array = 0; array < all.arrays_.size(); ++array) {
      if ((all.symbols_[array].origins & address_.origins) != 0) add_candidates(array);
    }
  }

  [[nodiscard]] bool is_held() const { return !candidates_.empty() || is_a_member(); }

  /// A neighbour is fetched at its first use on each path, where the most is known of the index. Most often
  /// that leaves one load of shared memory.
  void add_fetches(const ptx::KnownRegisters& registers, ptx::Instructions& to) const {
    for (const Candidate& one : candidates_) {
      const auto fetch = all_.fetches_.find(one.held->lanes.at(0));
      if (fetch != all_.fetches_.end() && registers.of(fetch->second.has_run).constant() == nullptr)
        ptx::append(to, fetch->second.code);
    }
  }

  /// `value` is the register that it loads or stores.
  ptx::Instructions code_for(const std::string& value) {
    if (!candidates_.empty() && candidates_.back().is_sure)
      return ptx::instructions_of(move(candidates_.back(), value, ""));
    constexpr std::size_t most_members = 80;
    if (is_a_member() && candidates_.size() > most_members)
      throw NotSupported(
          "it indexes a long array among its members at run time; pass a pointer to an array instead");
    const std::string is_found = body_.add_register("pred"), is_it = body_.add_register("pred");
    std::string text = fmt::format("mov.pred {}, 0;", is_found);
    if (is_load()) text += fmt::format("mov.b{} {}, 0;", size_.register_bits(), value);
    for (const Candidate& one : candidates_)
      text += test_of(one, is_it) + move(one, value, fmt::format("@{} ", is_it)) +
              fmt::format("or.pred {0}, {0}, {1};", is_found, is_it);
    ptx::Instructions steps = ptx::instructions_of(text);
    if (address_.origins == all_.symbols_[all_.arrays_.size() - 1].origins && is_in_arguments()) return steps;
    ptx::Instruction rest{{access_.opcode(), fmt::format("u{}", 8 * size_.bytes)}, {{.name = value}, place_}};
    if (access_.has("global")) rest.words.insert(rest.words.begin() + 1, "global");
    if (!is_load()) std::swap(rest.operands[0], rest.operands[1]);
    ptx::append(steps, all_.in_memory(std::move(rest), address_, body_));
    steps.back().guard = {.name = is_found, .is_negated = true};
    return steps;
  }

 private:
  struct Candidate {
    std::size_t array;
    const Held* held;
    int byte;      ///< within the element
    bool is_sure;  ///< the address is that of this element
  };

  [[nodiscard]] bool is_load() const { return access_.opcode() == "ld"; }
  [[nodiscard]] bool is_a_member() const {
    return (address_.origins & all_.symbols_[all_.arrays_.size() - 1].origins) != 0;
  }
  /// A generic address that is computed at run time may also lie in an array that is not followed.
  [[nodiscard]] bool is_in_arguments() const { return access_.has("param") || address_.sum; }

  /// Of the address from that of element 0, or from that of the point's element.
  [[nodiscard]] ptx::Bounds distance_in(std::size_t array, bool is_fixed) const {
    const ptx::Bounds& start = all_.symbols_[array].bounds;
    if (!address_.sum && address_.bounds && is_fixed)
      return {address_.bounds->low - start.high, address_.bounds->high - start.low};
    if (!address_.sum) return {INT64_MIN, INT64_MAX};
    return ptx::Sum(*address_.sum)
        .add({0, {{&all_.symbols_[array], 1}}}, -1)
        .add(all_.point_, is_fixed ? 0 : -all_.arrays_[array].lanes->element_bytes())
        .bounds();
  }

  void add_candidates(std::size_t array) {
    const std::int64_t size = all_.arrays_[array].lanes->element_bytes();
    const std::array distances{distance_in(array, false), distance_in(array, true)};
    for (const Held& held : all_.arrays_[array].held) {
      const ptx::Bounds& distance = distances.at(held.is_fixed ? 1 : 0);
      for (int byte = 0; byte < size; byte += size_.bytes) {
        const ptx::Bounds own{held.first * size + byte, held.first * size + byte};
        if (distance.has(own) && (distance == own || may_be_picked(array, held)))
          candidates_.push_back({array, &held, byte, distance == own});
      }
    }
  }

  /// A number among the members is none of their pointers, and would otherwise have to be followed as one.
  [[nodiscard]] bool may_be_picked(std::size_t array, const Held& held) const {
    const bool may_be_a_pointer =
        ptx::bytes_of_type(access_.words.back()) == 8 && access_.words.back() != "f64";
    return may_be_a_pointer || array + 1 < all_.arrays_.size() ||
           std::ranges::count(all_.call_.pointers, held.first, &PointCall::Member::word) == 0;
  }

  [[nodiscard]] std::string test_of(const Candidate& one, const std::string& is_it) const {
    const std::int64_t size = all_.arrays_[one.array].lanes->element_bytes();
    return fmt::format("sub.s64 {0}, {1}, {2}; mad.lo.s64 {0}, {3}, {4}, {0}; setp.eq.s64 {5}, {0}, {6};",
                       add_register(body_, 64), place_.name, all_.symbols_[one.array].name,
                       all_.point_register_, one.held->is_fixed ? 0 : -size, is_it,
                       one.held->first * size + one.byte - place_.number);
  }

  /// Only its last instruction has an effect, and that has the guard.
  [[nodiscard]] std::string move(const Candidate& one, const std::string& value,
                                 const std::string& guard) const {
    const Lanes& lanes = *all_.arrays_[one.array].lanes;
    const std::string& lane = one.held->lanes.at(one.byte / lanes.bytes);
    const int bits = lanes.register_bits(), own_bits = size_.register_bits(),
              first_bit = 8 * (one.byte % lanes.bytes);
    if (size_.bytes == lanes.bytes)
      return guard + (is_load() ? resized(value, bits, lane, bits) : resized(lane, bits, value, bits));
    const std::string part = add_register(body_, bits);
    return is_load()
               ? fmt::format("shr.u{} {}, {}, {}; {}{}", bits, part, lane, first_bit, guard,
                             resized(value, own_bits, part, bits))
               : fmt::format("{0} {1}bfi.b{2} {3}, {4}, {3}, {5}, {6};", resized(part, bits, value, own_bits),
                             guard, bits, lane, part, first_bit, 8 * size_.bytes);
  }

  HeldElements& all_;
  const ptx::Instruction& access_;
  ptx::KnownValue address_;
  ptx::Operand place_;
  Lanes size_;
  ptx::Body& body_;
  std::vector<Candidate> candidates_;
};

HeldElements::HeldElements(const PointCall& call, ptx::Body& body)
    : call_(call), arrays_(call.arrays), point_register_(add_register(body, 64)) {
  constexpr ptx::Bounds any_address{1 << 24, std::int64_t{1} << 60U};
  constexpr std::size_t last_bit = 62;  // which any more arrays share
  for (const PointCall::Array& array : arrays_)
    symbols_.push_back({PointCall::pointer_name(symbols_.size()), any_address, true,
                        array.is_written ? std::uint64_t{2} << std::min(symbols_.size(), last_bit) : 0});
  // A symbol of one value would turn into a constant, and lose its origin.
  symbols_.insert(
      symbols_.end(),
      {{ptx::Editable::arguments, {PointCall::functor_address, PointCall::functor_address + 1}, true, 1},
       call.x,
       call.y});
  point_ = ptx::KnownValue::of(ptx::Sum{call.offset, {{&symbols_.end()[-2], 1}}}.add(
                                   {0, {{&symbols_.back(), 1}}}, call.width))
               .sum.value();

  PointCall::Array& functor = arrays_.emplace_back(PointCall::Array{.lanes = Lanes(1, 8)});
  for (const std::uint64_t word : call.words)
    functor.held.push_back({std::ssize(functor.held), true, {fmt::to_string(word)}});
  functor.held.push_back({std::ssize(functor.held), true, {add_register(body, 64)}});
  ptx::Instructions first = ptx::code_for(point_, point_register_).value();
  ptx::append(first, code("add.s64 {0}, {0}, {1}; add.s64 {2}, {0}, {3};", point_register_, point_.constant,
                          functor.held.back().lanes[0], call.shift));
  for (const PointCall::Member& one : call.pointers)
    ptx::append(first,
                code("add.s64 {}, {}, {};", functor.held.at(one.word).lanes[0] = add_register(body, 64),
                     PointCall::pointer_name(one.array), one.offset));
  for (std::size_t array = 0; array < call.arrays.size(); ++array) add_neighbours(array, body);
  body.instructions.insert(body.instructions.begin(), first.begin(), first.end());
}

void HeldElements::add_neighbours(std::size_t number, ptx::Body& body) {
  PointCall::Array& array = arrays_[number];
  std::string text;
  const auto within = [&](const std::string& result, const std::string& value, const ptx::Bounds& bounds) {
    if (bounds == PointCall::always) return;
    text += fmt::format("sub.s64 {0}, {1}, {2}; setp.le.u64 {3}, {0}, {4}; and.pred {5}, {5}, {3};",
                        add_register(body, 64), value, bounds.low, body.add_register("pred"),
                        bounds.high - bounds.low, result);
    if (bounds.is_empty()) text += fmt::format("mov.pred {}, 0;", result);
  };
  for (const auto& [first, neighbour] : array.neighbours) {
    const std::string column = add_register(body, 64), has_run = body.add_register("pred");
    text = fmt::format("mov.pred {}, 1; cvt.s64.s32 {}, {};", has_run, column, call_.x.name);
    const Lanes& lanes = array.lanes.value();
    Held& held = array.held.emplace_back(Held{first});
    for (int lane = 0; lane < lanes.count; ++lane)
      text += fmt::format("mov.b{} {}, 0;", lanes.register_bits(),
                          held.lanes.emplace_back(add_register(body, lanes.register_bits())));
    const std::string is_in_memory = body.add_register("pred"), applies = body.add_register("pred");
    text += fmt::format("mov.pred {}, 1;", is_in_memory);
    for (const PointCall::Neighbour::Source& source : neighbour.sources) {
      text += fmt::format("mov.pred {}, 1;", applies);
      within(applies, point_register_, source.points);
      within(applies, column, source.columns);
      text += fmt::format("not.pred {0}, {1}; and.pred {2}, {2}, {0};", body.add_register("pred"), applies,
                          is_in_memory);
      for (int lane = 0; lane < lanes.count; ++lane)
        text += source.lanes.empty() ? fmt::format("@{} ld.shared.u{} {}, [{}+{}];", applies, 8 * lanes.bytes,
                                                   held.lanes[lane], source.shared_register,
                                                   source.shared_offset + std::size_t{1} * lane * lanes.bytes)
                                     : fmt::format("@{} mov.b{} {}, {};", applies, lanes.register_bits(),
                                                   held.lanes[lane], source.lanes[lane]);
    }
    within(is_in_memory, point_register_, neighbour.points_in_array);
    const std::string place = add_register(body, 64);
    text += fmt::format("mad.lo.s64 {0}, {1}, {2}, {3}; add.s64 {0}, {0}, {4};", place, point_register_,
                        lanes.element_bytes(), symbols_[number].name, first * lanes.element_bytes());
    for (int lane = 0; lane < lanes.count; ++lane)
      text += fmt::format("@{} ld.global.nc.u{} {}, [{}+{}];", is_in_memory, 8 * lanes.bytes,
                          held.lanes[lane], place, lane * lanes.bytes);
    fetches_[held.lanes[0]] = {has_run, ptx::instructions_of(text)};
  }
}

// Accesses to one array then share a register, and differ only in their offsets.
ptx::Instructions HeldElements::in_memory(ptx::Instruction access, const ptx::KnownValue& address,
                                          ptx::Body& body) {
  const bool is_load = access.opcode() == "ld";
  const bool is_from_a_pointer = address.sum && address.sum->has_pointer();
  const std::string place = add_register(body, 64);
  std::optional<ptx::Instructions> steps =
      is_from_a_pointer ? ptx::code_for(*address.sum, place) : std::nullopt;
  if (steps) {
    ptx::append(*steps, code("add.s64 {0}, {0}, {1};", place, address.sum->constant));
    access.operands[is_load ? 1 : 0] = {.kind = ptx::Operand::Kind::address, .name = place};
  }
  has_computed_address_ = has_computed_address_ || !steps;
  const bool is_plain =
      std::all_of(access.words.begin() + 1, access.words.end() - 1,
                  [](const std::string& word) { return word == "global" || word == "v2" || word == "v4"; });
  if (is_plain && steps && !access.has("global")) access.words.insert(access.words.begin() + 1, "global");
  if (is_plain && is_load && call_.is_memory_constant && access.has("global"))
    access.words.insert(access.words.begin() + 2, "nc");
  if (!steps) steps.emplace();
  steps->push_back(std::move(access));
  return std::move(*steps);
}

std::optional<ptx::Instructions> HeldElements::instead_of(const ptx::Instruction& access,
                                                          const ptx::KnownRegisters& registers,
                                                          ptx::Body& body) {
  const bool is_load = access.opcode() == "ld";
  const ptx::KnownValue address = registers.of(access.operands.at(is_load ? 1 : 0));
  if (address.origins == 0 && (access.has("local") || access.has("param"))) return std::nullopt;
  if (address.origins == 0) return in_memory(access, address, body);
  point_ = registers.of(point_register_).sum.value();
  const std::string& type = access.words.back();
  const Lanes whole(1, ptx::bytes_of_type(type));
  if (whole.bytes > 8) throw NotSupported("it has an access of type " + type);
  int bytes = whole.bytes;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if ((symbols_[array].origins & address.origins) != 0)
      bytes = std::min(bytes, arrays_[array].lanes->bytes);
  }

  ptx::Instructions steps;
  bool is_held = false;
  int offset = 0;
  const int bits = whole.register_bits(), piece_bits = Lanes(1, bytes).register_bits();
  for (const ptx::Operand& value : access.operands.at(is_load ? 0 : 1).elements()) {
    const std::string all = add_register(body, bits), own_type = body.type_of(value.name);
    const int own_bits = own_type.empty() ? bits : 8 * ptx::bytes_of_type(own_type);
    if (!is_load) ptx::append(steps, ptx::instructions_of(resized(all, bits, ptx::text_of(value), own_bits)));
    for (int byte = 0; byte < whole.bytes; byte += bytes, offset += bytes) {
      Piece piece(*this, access, address, offset, bytes, body);
      is_held = is_held || piece.is_held();
      piece.add_fetches(registers, steps);
      if (bytes == whole.bytes) {
        ptx::append(steps, piece.code_for(all));
        continue;
      }
      const std::string part = add_register(body, piece_bits), wide = add_register(body, bits);
      if (!is_load)
        ptx::append(steps, code("shr.u{} {}, {}, {}; {}", bits, wide, all, 8 * byte,
                                resized(part, piece_bits, wide, bits)));
      ptx::append(steps, piece.code_for(part));
      if (is_load)
        ptx::append(steps,
                    code("{0} bfi.b{1} {2}, {3}, {4}, {5}, {6};", resized(wide, bits, part, piece_bits), bits,
                         all, wide, byte == 0 ? "0" : all, 8 * byte, 8 * bytes));
    }
    if (is_load && value.name != "_")
      ptx::append(steps, ptx::instructions_of(extended_to(value.name, own_bits, type, all)));
  }
  return is_held ? steps : in_memory(access, address, body);
}

}  // namespace lockstep::fusion
