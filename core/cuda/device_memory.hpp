// Memory on the current GPU. Each call is complete when it returns.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include <lockstep/core/buffer.hpp>

namespace lockstep::device_memory {

std::byte* allocate(std::size_t bytes);
void release(std::byte* data);
void fill(std::byte* data, unsigned char value, std::size_t bytes);
void upload(std::byte* data, std::span<const std::byte> contents);
void download(const std::byte* data, std::span<std::byte> to);
void copy(std::byte* to, const std::byte* from, std::size_t bytes);
std::size_t free_bytes();
/// The same host memory, which the GPU copies several times as fast if the system lets it be locked.
std::shared_ptr<std::byte> page_locked(std::shared_ptr<std::byte> memory, std::size_t bytes);

/// Why the current GPU cannot use a range that borrows memory, if it cannot: "is a null pointer".
std::optional<std::string> why_unusable(const Range& range);

/// The allocation of device memory that has this address, as a range that borrows it.
std::optional<Range> allocation_at(std::uintptr_t address);

/// The allocation of page-locked or managed memory that has this address; empty if there is none.
std::span<const std::byte> host_allocation_at(std::uintptr_t address);

}  // namespace lockstep::device_memory
