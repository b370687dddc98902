#include <cstring>

#include <fmt/format.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/kernel_symbol.hpp>
#include <lockstep/core/support/address.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/ptx/loaded_code.hpp>

namespace lockstep::ptx {
namespace {

/// An analysis has threads of its own, which start without a device.
void use_device(int index) {
  thread_local int current = -1;
  if (current != index || current_device_index() != index)
    static_cast<void>(try_select_device(current = index));
}

Allocation allocation_of(const std::shared_ptr<Buffer>& buffer) {
  const bool is_on_host = buffer->place() == Place::host;
  const auto read = [buffer, is_on_host, device = is_on_host ? 0 : current_device_index()](
                        std::uint64_t offset, std::span<std::byte> to) {
    if (is_on_host) return static_cast<void>(std::memcpy(to.data(), buffer->data() + offset, to.size()));
    use_device(device);
    device_memory::download(buffer->data() + offset, to);
  };
  return {.start = reinterpret_cast<std::uintptr_t>(buffer->data()),
          .bytes = buffer->bytes(),
          .name = fmt::format("an array of {} at {}", in_bytes(static_cast<double>(buffer->bytes())),
                              fmt::ptr(buffer->data())),
          .read = read,
          .has_margins = !buffer->is_borrowed(),
          .is_a_part = buffer->is_borrowed() && is_on_host};
}

std::optional<Allocation> allocation_on_device(std::uint64_t address) {
  if (const std::span<const std::byte> shared = device_memory::host_allocation_at(address); !shared.empty())
    return Allocation{.start = reinterpret_cast<std::uintptr_t>(shared.data()),
                      .bytes = shared.size(),
                      .name = in_bytes(static_cast<double>(shared.size())) + " that the host shares",
                      .is_shared_with_host = true};
  const std::optional<Range> found = device_memory::allocation_at(address);
  return found ? std::optional(allocation_of(found->buffer)) : std::nullopt;
}

}  // namespace

Launch launch_of(const lockstep::Kernel& functor) {
  static const std::shared_ptr<const Kernel> of_the_host = Kernel::unknown("it was not compiled for a GPU");
  const std::string symbol = symbol_of_entry(functor.device);
  const Shape& shape = functor.shape;
  return {symbol.empty() ? of_the_host : kernel_in_process(symbol, current_capability()),
          {shape.blocks, 1, 1, shape.threads, 1, 1, shape.cluster, 1, 1},
          {{reinterpret_cast<const char*>(functor.args.data()), functor.args.size()}},
          {},
          {},
          shape.shared_bytes,
          shape.cooperative || shape.cluster > 1};
}

std::shared_ptr<Memory> memory_at(Place place) {
  if (place == Place::host)
    return std::make_shared<Memory>([](std::uint64_t /*address*/) { return std::nullopt; });
  return std::make_shared<Memory>(
      [device = current_device_index()](std::uint64_t address) -> std::optional<Allocation> {
        use_device(device);
        try {
          return allocation_on_device(address);
        } catch (const NotSupported&) {
          return std::nullopt;  // the driver is too old to say
        }
      });
}

void add_buffer(Memory& memory, const std::shared_ptr<Buffer>& buffer) {
  if (!buffer->is_borrowed() || buffer->place() == Place::host || buffer->is_an_allocation)
    memory.add(allocation_of(buffer));
}

void add_buffers_of(Memory& memory, const Op& op) {
  for (const std::vector<Range>* ranges : {&op.reads, &op.writes}) {
    for (const Range& range : *ranges) add_buffer(memory, range.buffer);
  }
}

}  // namespace lockstep::ptx
