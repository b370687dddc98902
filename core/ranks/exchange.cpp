#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/core/ranks/halo_kernel.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/pinned.hpp>
#endif

namespace lockstep {
namespace {

using Outgoing = std::span<const std::byte>;
using Incoming = std::span<std::byte>;
using OnHost = std::function<void(Outgoing, Incoming)>;
using OnLink = std::function<void(const DeviceLink&, Outgoing, Incoming, CUstream_st*)>;

#if LOCKSTEP_CUDA
/// The copy back is not waited for: the next call's wait comes before its buffer is filled again.
std::function<void(cudaStream_t)> staged_through_host(Outgoing out, Incoming in, const OnHost& move) {
  return [=, host_out = cuda::pinned<std::byte>(out.size()),
          host_in = cuda::pinned<std::byte>(in.size())](cudaStream_t stream) {
    LOCKSTEP_CUDA_CHECK(
        cudaMemcpyAsync(host_out.get(), out.data(), out.size(), cudaMemcpyDeviceToHost, stream));
    LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(stream));
    move({host_out.get(), out.size()}, {host_in.get(), in.size()});
    LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(in.data(), host_in.get(), in.size(), cudaMemcpyHostToDevice, stream));
  };
}
#endif

Op message_op(const std::string& name, const Ranks& ranks, const Range& from, const Range& to,
              const OnHost& on_host, const OnLink& on_link) {
  const Outgoing out(from.data(), from.bytes);
  const Incoming in(to.data(), to.bytes);
  Call::Body body;
  body.capturable = from.buffer->place() == Place::device && ranks.device_link != nullptr;
  if (body.capturable) {
    body.enqueue = [=, link = ranks.device_link.get()](CUstream_st* stream) {
      on_link(*link, out, in, stream);
    };
  } else if (from.buffer->place() == Place::host) {
    body.host = [=] { on_host(out, in); };
  } else {
#if LOCKSTEP_CUDA
    body.enqueue = staged_through_host(out, in, on_host);
#endif
  }
  return {name + (body.capturable ? " by NCCL" : " by MPI"), Call(body), {from}, {to}};
}

}  // namespace

Segment halo_exchange(const Ranks& ranks, const Neighbours& with, const Slab& slab, int width,
                      const std::vector<Array<double>>& arrays, std::int64_t pitch) {
  const int rows = static_cast<int>(arrays[0].size() / pitch);
  HaloCopy pack{
      .pitch = pitch, .rows = rows, .side_rows = rows * static_cast<int>(arrays.size()), .width = width};
  std::vector<Range> ranges;
  for (const Array<double>& array : arrays) {
    pack.arrays.at(ranges.size()) = array.data();
    ranges.push_back(array.range());
  }
  const auto columns = [&](std::int64_t left, std::int64_t right) {
    return std::array{with[0] == nobody ? HaloCopy::absent : left,
                      with[1] == nobody ? HaloCopy::absent : right};
  };
  const Array<double> out(arrays[0].place(), pack.values());
  const Array<double> in(arrays[0].place(), pack.values());
  const std::int64_t end = slab.left + slab.owned;
  HaloCopy unpack = pack;
  unpack.message = in.data();
  unpack.first_column = columns(slab.left - width, end);
  pack.message = out.data();
  pack.first_column = columns(slab.left, end - width);
  pack.packs = 1;
  const Op message = message_op(
      "halo exchange", ranks, out.range(), in.range(),
      [&ranks, with](Outgoing from, Incoming to) { ranks.exchange(with, from, to); },
      [with](const DeviceLink& link, Outgoing from, Incoming to, CUstream_st* stream) {
        link.exchange(with, from, to, stream);
      });
  return {"halo",
          {{"pack halo", point_kernel(pack, pack.values()), ranges, {out.range()}},
           message,
           {"unpack halo", point_kernel(unpack, pack.values()), {in.range()}, ranges}}};
}

Segment gather_from_ranks(const Ranks& ranks, const Array<double>& mine, const Array<double>& all) {
  return {
      "gather",
      {message_op(
          "gather", ranks, mine.range(), all.range(),
          [&ranks](Outgoing from, Incoming to) { ranks.all_gather(from, to); }, &DeviceLink::all_gather)}};
}

// NCCL's capture adds event nodes, and host nodes on those ranks whose neighbour is across a network. All
// ranks must refuse alike, so it is not left to the graph to find them.
std::optional<std::string> exchange_refusal(const Ranks& ranks, const Target& target) {
  if (ranks.count() == 1 || !target.loops_on_device) return std::nullopt;
  return "a WHILE node cannot hold the halo exchange between ranks";
}

}  // namespace lockstep
