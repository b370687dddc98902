// NCCL is loaded on first use. It is some 200 MB, which no run on one GPU should have to map or to find.
#include <fmt/format.h>
#include <nccl.h>

#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep {
namespace {

struct NcclApi {
  SharedLibrary library{LOCKSTEP_NCCL_SONAME, LOCKSTEP_NCCL_FOLDER};
  LOCKSTEP_LOADED_FUNCTION(ncclAllGather);
  LOCKSTEP_LOADED_FUNCTION(ncclCommDestroy);
  LOCKSTEP_LOADED_FUNCTION(ncclCommInitRank);
  LOCKSTEP_LOADED_FUNCTION(ncclGetErrorString);
  LOCKSTEP_LOADED_FUNCTION(ncclGetUniqueId);
  LOCKSTEP_LOADED_FUNCTION(ncclGroupEnd);
  LOCKSTEP_LOADED_FUNCTION(ncclGroupStart);
  LOCKSTEP_LOADED_FUNCTION(ncclRecv);
  LOCKSTEP_LOADED_FUNCTION(ncclSend);
};

class NcclLink final : public DeviceLink {
 public:
  explicit NcclLink(const Ranks& ranks) {
    ncclUniqueId id{};
    if (ranks.leads()) check(api_.ncclGetUniqueId(&id), "ncclGetUniqueId");
    check(api_.ncclCommInitRank(&comm_, ranks.count(), ranks.from_all(id).front(), ranks.index()),
          "ncclCommInitRank");
  }
  ~NcclLink() override { api_.ncclCommDestroy(comm_); }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  // Between one pair of ranks, sends match receives in order. So each send is paired with the receive from
  // the other side, which also works for a rank that is its own neighbour.
  void exchange(const Neighbours& with, std::span<const std::byte> out, std::span<std::byte> in,
                cudaStream_t stream) const override {
    const std::size_t half = out.size() / 2;
    check(api_.ncclGroupStart(), "ncclGroupStart");
    ncclResult_t status = ncclSuccess;  // a group must be ended whatever happens in it
    for (const int to : {0, 1}) {
      const int from = 1 - to;
      if (status == ncclSuccess && with.at(to) != nobody)
        status = api_.ncclSend(out.data() + to * half, half, ncclUint8, with.at(to), comm_, stream);
      if (status == ncclSuccess && with.at(from) != nobody)
        status = api_.ncclRecv(in.data() + from * half, half, ncclUint8, with.at(from), comm_, stream);
    }
    const ncclResult_t ended = api_.ncclGroupEnd();
    check(status, "ncclSend or ncclRecv");
    check(ended, "ncclGroupEnd");
  }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all,
                  cudaStream_t stream) const override {
    check(api_.ncclAllGather(mine.data(), all.data(), mine.size(), ncclUint8, comm_, stream),
          "ncclAllGather");
  }

 private:
  void check(ncclResult_t status, const char* call) const {
    if (status != ncclSuccess)
      throw EnvironmentError(fmt::format("{} failed: {}", call, api_.ncclGetErrorString(status)));
  }

  NcclApi api_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

std::optional<std::string> why_no_nccl() {
  try {
    static_cast<void>(NcclApi());
    return std::nullopt;
  } catch (const EnvironmentError& error) {
    return error.what();
  }
}

std::shared_ptr<const DeviceLink> connect_nccl(const Ranks& ranks, const Neighbours& with) {
  const auto link = std::make_shared<NcclLink>(ranks);
  // NCCL connects to a peer at its first message, and allocates then. That must not be inside a capture.
  const Array<std::byte> out(Place::device, 2);
  const Array<std::byte> in(Place::device, ranks.count() + 1);
  const cuda::Stream stream;
  link->exchange(with, {out.data(), 2}, {in.data(), 2}, stream.get());
  link->all_gather({out.data(), 1}, {in.data(), in.size() - 1}, stream.get());
  stream.synchronize();
  return link;
}

}  // namespace lockstep
