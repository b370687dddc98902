#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include <lockstep/bench/gate/checksums.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

using record::Checksums;

/// The arrays that have not held the same from the first checksums to the end.
std::set<std::uint64_t> changing_arrays(const record::RecordedRun& run) {
  std::map<std::uint64_t, std::uint64_t> first;
  for (const Checksums::Array& array : run.checksums.empty() ? Checksums().arrays : run.checksums[0].arrays)
    first[array.number] = array.sums[0];
  std::set<std::uint64_t> changing;
  const auto look_at = [&](const std::vector<Checksums::Array>& arrays) {
    for (const Checksums::Array& array : arrays) {
      if (!first.contains(array.number) || first[array.number] != array.sums[0])
        changing.insert(array.number);
    }
  };
  for (const Checksums& checksums : run.checksums) look_at(checksums.arrays);
  look_at(run.at_end);
  return changing;
}

}  // namespace

ChecksumComparison::ChecksumComparison(const record::RecordedRun& base, const record::RecordedRun& head)
    : base_(base),
      head_(head),
      changing_in_base_(changing_arrays(base)),
      changing_in_head_(changing_arrays(head)) {}

void ChecksumComparison::compare(Arrays of_base, Arrays of_head, const std::string& when,
                                 ChecksumFindings& findings) const {
  const auto note = [&](std::string& finding, const Checksums::Array& array, const char* what) {
    if (finding.empty()) finding = fmt::format("{}, {} of base {}", when, array.describe(), what);
  };
  const auto changes_in_base = [&](const Checksums::Array& array) {
    return changing_in_base_.contains(array.number);
  };
  constexpr std::size_t loosest = std::tuple_size_v<Checksums::Sums> - 1;
  for (std::size_t kind = 0; kind <= loosest; ++kind) {
    std::multimap<std::pair<std::uint64_t, std::uint64_t>, Checksums::Array> unmatched;
    for (const Checksums::Array& array : std::exchange(of_head, {}))
      unmatched.emplace(std::pair(array.bytes, array.sums[kind]), array);
    for (const Checksums::Array& array : std::exchange(of_base, {})) {
      if (unmatched.extract({array.bytes, array.sums[kind]}).empty()) {
        of_base.push_back(array);
      } else if (kind == loosest) {
        note(findings.doubt, array, "differs in head, but only in words that may be addresses");
      } else if (changes_in_base(array)) {
        findings.has_changing_match = true;
      }
    }
    for (const auto& [key, array] : unmatched) of_head.push_back(array);
  }

  std::map<std::uint64_t, bool> rival_changes;  // by size
  for (const Checksums::Array& array : of_head)
    rival_changes[array.bytes] |= changing_in_head_.contains(array.number);
  for (const Checksums::Array& array : of_base) {
    const auto rival = rival_changes.find(array.bytes);
    if (rival == rival_changes.end()) {
      if (changes_in_base(array)) note(findings.doubt, array, "has no match of its size in head");
    } else if (changes_in_base(array) || rival->second) {
      note(findings.difference, array, "has other contents in head");
    } else {
      note(findings.doubt, array, "has other contents in head, though no step changes it");
    }
  }
}

ChecksumFindings ChecksumComparison::after_steps() const {
  ChecksumFindings findings;
  for (const Checksums& old : base_.checksums) {
    // Those after the last step are taken at another point than the rest.
    const auto now = std::ranges::find_if(head_.checksums, [&](const Checksums& one) {
      return one.step == old.step && (one.step == head_.steps) == (old.step == base_.steps);
    });
    if (now != head_.checksums.end())
      compare(old.arrays, now->arrays, "after step " + with_commas(old.step), findings);
  }
  return findings;
}

ChecksumFindings ChecksumComparison::at_end() const {
  ChecksumFindings findings;
  compare(base_.at_end, head_.at_end, "at its end", findings);
  for (const record::Downloads& old : base_.downloads) {
    const auto now = std::ranges::find(head_.downloads, old.bytes, &record::Downloads::bytes);
    const bool is_by_kernels = old.bytes == record::Downloads::by_kernels;
    const std::string which = is_by_kernels   ? "what kernels write to page-locked memory"
                              : old.bytes > 0 ? "what is copied to the host in pieces of " +
                                                    in_bytes(static_cast<double>(old.bytes))
                                              : "what is copied to the host";
    const auto note = [&](std::string& finding, const char* what) {
      if (finding.empty()) finding = fmt::format("{} {}", which, what);
    };
    if (now == head_.downloads.end() || now->count != old.count) {
      note(findings.doubt, "cannot be compared, since head does not do so as often");
    } else if (now->sums[0] == old.sums[0] || now->sums[1] == old.sums[1]) {
      continue;
    } else if (now->sums[2] == old.sums[2]) {
      note(findings.doubt, "differs in head, but only in words that may be addresses");
    } else if (is_by_kernels) {
      note(findings.doubt, "differs in head, unless the host writes there while they run");
    } else {
      note(findings.difference, "differs in head");
    }
  }
  return findings;
}

}  // namespace lockstep
