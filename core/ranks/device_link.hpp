#pragma once

#include <optional>

#include <lockstep/core/ranks/ranks.hpp>

struct CUstream_st;

namespace lockstep {

/// Moves device memory between GPUs in the order of a stream, so that a graph can capture it. The members
/// are those of `Ranks`.
class DeviceLink {
 public:
  virtual ~DeviceLink() = default;

  virtual void exchange(const Neighbours& with, std::span<const std::byte> out, std::span<std::byte> in,
                        CUstream_st* stream) const = 0;
  virtual void all_gather(std::span<const std::byte> mine, std::span<std::byte> all,
                          CUstream_st* stream) const = 0;
};

/// Why this process cannot use NCCL, if it cannot.
std::optional<std::string> why_no_nccl();

/// Collective. Each rank's current device must be its own. The link must outlive the graphs that captured it.
std::shared_ptr<const DeviceLink> connect_nccl(const Ranks& ranks, const Neighbours& with);

}  // namespace lockstep
