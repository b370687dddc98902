// NCCL is loaded on first use. It is some 200 MB, which no run on one card should have to map or to find.
#include <dlfcn.h>
#include <fmt/core.h>
#include <nccl.h>

#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>

namespace lockstep {
namespace {

void* nccl_library() {
  static void* const library = [] {
    void* found = dlopen("libnccl.so.2", RTLD_LAZY);
    return found != nullptr ? found : dlopen(LOCKSTEP_NCCL_LIBRARY, RTLD_LAZY);
  }();
  return library;
}

template <class Function>
Function* nccl_symbol(const char* name) {
  void* symbol = nccl_library() != nullptr ? dlsym(nccl_library(), name) : nullptr;
  if (symbol == nullptr) throw EnvironmentError(fmt::format("{} of libnccl.so.2 cannot be loaded", name));
  return reinterpret_cast<Function*>(symbol);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define LOCKSTEP_NCCL_SYMBOL(name) decltype(::name)* name = nccl_symbol<decltype(::name)>(#name)
struct NcclApi {
  LOCKSTEP_NCCL_SYMBOL(ncclAllGather);
  LOCKSTEP_NCCL_SYMBOL(ncclCommDestroy);
  LOCKSTEP_NCCL_SYMBOL(ncclCommInitRank);
  LOCKSTEP_NCCL_SYMBOL(ncclGetErrorString);
  LOCKSTEP_NCCL_SYMBOL(ncclGetUniqueId);
  LOCKSTEP_NCCL_SYMBOL(ncclGroupEnd);
  LOCKSTEP_NCCL_SYMBOL(ncclGroupStart);
  LOCKSTEP_NCCL_SYMBOL(ncclRecv);
  LOCKSTEP_NCCL_SYMBOL(ncclSend);
};
#undef LOCKSTEP_NCCL_SYMBOL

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

  // Between one pair of ranks, sends meet receives in order. So each send stands with the receive from the
  // other side, which also serves a rank that is its own neighbour.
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
