#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/capture/launch.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/ptx/code/arguments.hpp>

namespace lockstep::capture {
namespace {

/// A kernel's parameters have sizes but no types, so this is the likeliest reading of up to eight bytes.
std::string likely_value(std::string_view bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  if (bytes.size() == sizeof(float)) {
    const auto whole = static_cast<std::int32_t>(bits);
    return std::abs(std::int64_t{whole}) < 1 << 27 ? fmt::to_string(whole)
                                                   : fmt::to_string(std::bit_cast<float>(whole));
  }
  const auto whole = static_cast<std::int64_t>(bits);
  if (whole > -(std::int64_t{1} << 32) && whole < std::int64_t{1} << 32) return fmt::to_string(whole);
  return bits >> 48U == 0 ? fmt::format("{:#x}", bits) : fmt::to_string(std::bit_cast<double>(bits));
}

/// Whether eight bytes are likely to be one address, or a double of a few digits.
bool is_address_or_round(std::string_view bytes) {
  const auto bits = unpacked<std::uint64_t>(bytes);
  const double size = std::abs(std::bit_cast<double>(bits));
  return bits >> 46U == 1 || (size > 1e-30 && size < 1e30 && fmt::to_string(size).size() <= 8);
}

/// If only one half of eight bytes has changed, and prints far shorter alone, it is a value of its own. But a
/// small change of an address or of a double also leaves the upper half as it is.
std::pair<std::string, std::string> likely_values(std::string_view now, std::string_view before) {
  std::pair whole(likely_value(now), likely_value(before));
  if (now.size() != 8 || is_address_or_round(now) || is_address_or_round(before)) return whole;
  for (const std::size_t same : {0, 4}) {
    if (now.substr(same, 4) != before.substr(same, 4)) continue;
    std::pair half(likely_value(now.substr(4 - same, 4)), likely_value(before.substr(4 - same, 4)));
    if (5 * (half.first.size() + half.second.size()) < 3 * (whole.first.size() + whole.second.size()))
      return half;
  }
  return whole;
}

/// Shows eight bytes, unless only their first half has changed and they are no likely address or double.
std::string change_in_struct(std::size_t argument, std::string_view now, std::string_view before) {
  const std::size_t first =
      (std::mismatch(now.begin(), now.end(), before.begin()).first - now.begin()) / 8 * 8;
  const bool is_long = now.size() >= first + 8 && (now.substr(first + 4, 4) != before.substr(first + 4, 4) ||
                                                   is_address_or_round(before.substr(first, 8)));
  const std::size_t count = std::min<std::size_t>(is_long ? 8 : 4, now.size() - first);
  const auto [is, was] = likely_values(now.substr(first, count), before.substr(first, count));
  return fmt::format("bytes {} to {} of argument {} are {}, and were {}", first, first + count - 1, argument,
                     is, was);
}

std::string typed_value(const ptx::Parameter::Field& field, std::string_view argument) {
  using enum ptx::Parameter::Field::Type;
  std::uint64_t bits = 0;
  argument.copy(reinterpret_cast<char*>(&bits), field.bytes, field.offset);
  if (field.type == pointer) return fmt::format("{:#x}", bits);
  if (field.type == real && field.bytes == sizeof(double)) return fmt::to_string(std::bit_cast<double>(bits));
  if (field.type == real) return fmt::to_string(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  return likely_value(argument.substr(field.offset, field.bytes));  // it may only be copied
}

/// Nothing unless the kernel's code says which value has changed.
std::optional<std::string> change_of_field(std::size_t argument, const ptx::Parameter* uses,
                                           std::string_view now, std::string_view before) {
  for (std::size_t at = 0; uses != nullptr && at < now.size(); ++at) {
    const ptx::Parameter::Field* field = now[at] != before[at] ? uses->field_at(at) : nullptr;
    if (field == nullptr || field->bytes > sizeof(double)) continue;
    const std::string is = typed_value(*field, now), was = typed_value(*field, before);
    if (field->bytes == now.size()) return fmt::format("argument {} is {}, and was {}", argument, is, was);
    return fmt::format("bytes {} to {} of argument {} are {}, and were {}", field->offset,
                       field->offset + field->bytes - 1, argument, is, was);
  }
  return std::nullopt;
}

bool may_be_in_an_address(const KernelInfo& kernel, std::size_t offset) {
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const auto [start, bytes] = kernel.parameters[i];
    if (offset - start >= bytes) continue;
    const ptx::Parameter* uses = kernel.uses_of(i);
    return uses == nullptr || uses->may_be_in_an_address(offset - start);
  }
  return false;
}

std::string chevrons(const Launch& launch) {
  const auto shape = unpacked<Dimensions>(launch.arguments);
  return fmt::format("<<<({}), ({}), {}>>>", fmt::join(std::span(shape).first(3), ", "),
                     fmt::join(std::span(shape).subspan(3, 3), ", "), shape.back());
}

std::string transfer_of(const Launch& launch) {
  if (launch.kind == Launch::Kind::fill) {
    const auto fill = unpacked<FillArguments>(launch.arguments);
    return fmt::format("{} at {:#x}", fill.value, fill.to);
  }
  const auto copy = unpacked<CopyArguments>(launch.arguments);
  return fmt::format("{} bytes from {:#x} to {:#x}", copy.bytes, copy.from, copy.to);
}

}  // namespace

std::string Launch::form_key() const {
  return packed(std::array<std::size_t, 4>{static_cast<std::size_t>(kind), kernel ? kernel->number : 0,
                                           starts_early ? 1U : 0U, form.size()}) +
         form;
}

// Two halves that the code loads apart may be joined again.
bool Launch::may_hold_address(std::size_t offset) const {
  return !kernel || (may_be_in_an_address(*kernel, offset) &&
                     may_be_in_an_address(*kernel, offset + sizeof(std::uint32_t)));
}

std::vector<std::uintptr_t> Launch::addresses(const AddressTest& is_address) const {
  const std::vector<std::uintptr_t> words = words_of(std::as_bytes(std::span(arguments)));
  std::vector<std::uintptr_t> found;
  for (std::size_t i = 0; i < words.size(); ++i) {
    // In this order, so that the code is only read if it matters.
    if (is_address(words[i]) && may_hold_address(i * sizeof(std::uintptr_t))) found.push_back(words[i]);
  }
  return found;
}

std::vector<std::string> Launch::changes_since(const Launch& earlier) const {
  if (arguments == earlier.arguments) return {};
  if (kind == Kind::copy)
    return {fmt::format("it copies {}, and copied {}", transfer_of(*this), transfer_of(earlier))};
  if (kind == Kind::fill)
    return {fmt::format("it writes {}, and wrote {}", transfer_of(*this), transfer_of(earlier))};
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < kernel->parameters.size(); ++i) {
    const auto [offset, bytes] = kernel->parameters[i];
    const auto now = std::string_view(arguments).substr(offset, bytes);
    const auto before = std::string_view(earlier.arguments).substr(offset, bytes);
    if (now == before) continue;
    if (const std::optional<std::string> change = change_of_field(i + 1, kernel->uses_of(i), now, before)) {
      changes.push_back(*change);
    } else if (bytes > sizeof(double)) {
      changes.push_back(change_in_struct(i + 1, now, before));
    } else {
      const auto [is, was] = likely_values(now, before);
      changes.push_back(fmt::format("argument {} is {}, and was {}", i + 1, is, was));
    }
  }
  if (unpacked<Dimensions>(arguments) != unpacked<Dimensions>(earlier.arguments))
    changes.push_back(fmt::format("the launch is {}, and was {}", chevrons(*this), chevrons(earlier)));
  return changes;
}

std::vector<std::string> Step::changes_since(const Step& earlier) const {
  std::vector<std::string> changes;
  const std::size_t shared = std::min(earlier.launches.size(), launches.size());
  for (std::size_t i = 0; i < shared; ++i) {
    const Launch& old = earlier.launches[i];
    const Launch& now = launches[i];
    if (now.name != old.name) {
      changes.push_back(fmt::format("launch {} is '{}', and was '{}'", i + 1, now.name, old.name));
    } else if (now.form_key() != old.form_key()) {
      changes.push_back(
          fmt::format("launch {}, '{}', has another size or other attributes", i + 1, now.name));
    } else {
      for (const std::string& change : now.changes_since(old))
        changes.push_back(fmt::format("in '{}', {}", now.name, change));
    }
  }
  if (launches.size() > shared) changes.push_back("it also launches '" + launches[shared].name + "'");
  if (earlier.launches.size() > shared)
    changes.push_back("it does not launch '" + earlier.launches[shared].name + "'");
  if (changes.empty())
    changes.emplace_back(edges != earlier.edges ? "its launches wait for each other in another way"
                                                : "the host waits after other launches");
  return changes;
}

Call::Contents Step::contents() const {
  Call::Contents contents;
  for (const Launch& launch : launches) {
    if (launch.kind == Launch::Kind::kernel) contents.kernels.push_back(launch.name);
  }
  contents.copies = std::ssize(launches) - std::ssize(contents.kernels);
  return contents;
}

LaunchNode::LaunchNode(Launch launch, const void* handle) : data(std::move(launch)) {
  is_kernel = data.kind == Launch::Kind::kernel;
  starts_early = data.starts_early;
  // A kernel's number is that of one table, and a strategy may meet the nodes of several.
  form = packed(handle) + static_cast<char>(data.kind) + (starts_early ? '1' : '0') + data.form;
  arguments = data.arguments;
}

const LaunchNode* launch_node(const Op& op) { return dynamic_cast<const LaunchNode*>(captured_node(op)); }

Step step_of(const Segment& segment) {
  Step step{{}, segment.edges()};
  for (const Op& op : segment.ops()) {
    const LaunchNode* node = launch_node(op);
    step.launches.push_back(node != nullptr ? node->data : Launch{Launch::Kind::planned});
    step.launches.back().name = op.name;
  }
  return step;
}

}  // namespace lockstep::capture
