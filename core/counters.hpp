#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace lockstep {

/// What a strategy did, counted exactly.
struct Counters {
  std::int64_t kernel_launches = 0;  ///< made by the host one by one; nodes of a graph are not among them
  std::int64_t copies = 0;           ///< likewise, with fills
  std::int64_t calls = 0;  ///< likewise, but for those whose contents are known and are counted above
  std::int64_t graph_launches = 0;
  std::int64_t graphs_built = 0;
  std::int64_t instantiations = 0;
  std::int64_t updates_accepted = 0;
  std::int64_t updates_refused = 0;
  std::int64_t nodes_patched = 0;
  std::int64_t stream_waits = 0;        ///< of one stream for an event on another
  std::int64_t dependent_launches = 0;  ///< those kernel launches that may overlap the one ahead
  std::int64_t cache_hits = 0;
  std::int64_t cache_evictions = 0;
  std::int64_t host_waits = 0;

  [[nodiscard]] std::int64_t launches() const { return kernel_launches + copies + calls + graph_launches; }
  bool operator==(const Counters&) const = default;
};

inline constexpr auto counter_fields = std::to_array<std::pair<const char*, std::int64_t Counters::*>>({
    {"kernel_launches", &Counters::kernel_launches},
    {"copies", &Counters::copies},
    {"calls", &Counters::calls},
    {"graph_launches", &Counters::graph_launches},
    {"graphs_built", &Counters::graphs_built},
    {"instantiations", &Counters::instantiations},
    {"updates_accepted", &Counters::updates_accepted},
    {"updates_refused", &Counters::updates_refused},
    {"nodes_patched", &Counters::nodes_patched},
    {"stream_waits", &Counters::stream_waits},
    {"dependent_launches", &Counters::dependent_launches},
    {"cache_hits", &Counters::cache_hits},
    {"cache_evictions", &Counters::cache_evictions},
    {"host_waits", &Counters::host_waits},
});

inline Counters& operator+=(Counters& sum, const Counters& more) {
  for (const auto& [name, field] : counter_fields) sum.*field += more.*field;
  return sum;
}

inline Counters operator-(Counters after, const Counters& before) {
  for (const auto& [name, field] : counter_fields) after.*field -= before.*field;
  return after;
}

}  // namespace lockstep
