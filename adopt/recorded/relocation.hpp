#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace lockstep::record {

/// Where the memory of a recording lies in this process, as far as it has moved.
class Relocation {
 public:
  void add(std::uint64_t from, std::uint64_t bytes, std::uint64_t to);

  [[nodiscard]] std::uint64_t operator()(std::uint64_t address) const;
  /// With each aligned word that points into such memory moved too, unless `may_be_address` denies it
  /// for that offset.
  [[nodiscard]] std::string applied_to(std::string_view bytes,
                                       const std::function<bool(std::size_t)>& may_be_address = {}) const;

 private:
  struct Move {
    std::uint64_t bytes, to;
  };
  std::map<std::uint64_t, Move> moves_;
  std::uint64_t lowest_ = UINT64_MAX, end_ = 0;
};

}  // namespace lockstep::record
