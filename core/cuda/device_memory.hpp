// What `Buffer` needs from CUDA. Each call is complete when it returns.
#pragma once

#include <cstddef>
#include <span>

namespace lockstep::device_memory {

std::byte* allocate(std::size_t bytes);
void release(std::byte* data);
void fill(std::byte* data, unsigned char value, std::size_t bytes);
void upload(std::byte* data, std::span<const std::byte> contents);
void download(const std::byte* data, std::span<std::byte> to);
void copy(std::byte* to, const std::byte* from, std::size_t bytes);
std::size_t free_bytes();

}  // namespace lockstep::device_memory
