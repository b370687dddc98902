#pragma once

#include <algorithm>
#include <list>

#include <lockstep/core/counters.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {

/// At most `graph_cache_capacity` entries; the least recently used one leaves first.
template <class Entry>
class ExecutableCache {
 public:
  /// The most recent entry that `matches`, or null.
  template <class Matches>
  Entry* find(Matches matches) {
    const auto found = std::find_if(entries_.begin(), entries_.end(), matches);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &entries_.front();
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  Entry& add(Entry entry, Counters& counters) {
    entries_.push_front(std::move(entry));
    if (entries_.size() > graph_cache_capacity) {
      entries_.pop_back();  // CUDA lets a launch that is in progress finish
      ++counters.cache_evictions;
    }
    return entries_.front();
  }

 private:
  std::list<Entry> entries_;
};

}  // namespace lockstep
