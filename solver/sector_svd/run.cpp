#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/sector_svd/sectors.hpp>

#if LOCKSTEP_CUSOLVER
#include <lockstep/core/cuda/cusolver.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/pinned.hpp>
#include <lockstep/core/cuda/pools.hpp>
#include <lockstep/solver/sector_svd/kernels.hpp>
#endif

namespace lockstep::sector_svd {

#if LOCKSTEP_CUSOLVER
namespace {

template <class Real>
struct Sector {
  int m, n, k;
  Array<Real> a, u, s, vt;
  std::shared_ptr<Real> host_s;
  std::shared_ptr<int> host_info;

  /// gesvd destroys its input, and takes no block that is wider than tall. If A' = U S Vt, then A = Vt' S U'.
  void factor(const cuda::SolverHandle& handle, cudaStream_t stream) const {
    constexpr bool single = std::is_same_v<Real, float>;
    const cuda::Cusolver& api = cuda::cusolver();
    const auto gesvd = std::get<(single ? 0 : 1)>(std::pair(api.cusolverDnSgesvd, api.cusolverDnDgesvd));
    const auto transpose = [&](const Real* from, int rows, int columns, Real* to) {
      Counters uncounted;
      cuda::launch(
          {"transpose", point_kernel(Transpose<Real>{from, to, rows, columns}, std::int64_t{rows} * columns)},
          stream, uncounted);
    };
    const bool wide = m < n;
    const int longer = std::max(m, n);
    cusolverDnHandle_t solver = handle.on(stream);
    int work_size = 0;
    cuda::check_solver((single ? api.cusolverDnSgesvd_bufferSize : api.cusolverDnDgesvd_bufferSize)(
                           solver, longer, k, &work_size),
                       "gesvd_bufferSize");

    std::vector<cuda::AsyncMemory> held;
    const auto scratch = [&](std::size_t count) {
      return reinterpret_cast<Real*>(held.emplace_back(handle.workspace(count * sizeof(Real), stream)).get());
    };
    Real* tall = scratch(a.size());
    Real* left = wide ? scratch(a.size()) : u.data();
    Real* right = wide ? scratch(u.size()) : vt.data();
    Real* work = scratch(work_size + 1);
    auto* info = reinterpret_cast<int*>(scratch(1));
    if (wide) {
      transpose(a.data(), m, n, tall);
    } else {
      LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(tall, a.data(), a.range().bytes, cudaMemcpyDeviceToDevice, stream));
    }
    cuda::check_solver(gesvd(solver, 'S', 'S', longer, k, tall, longer, s.data(), left, longer, right, k,
                             work, work_size, scratch(k), info),
                       "gesvd");
    if (wide) {
      transpose(right, k, k, u.data());
      transpose(left, longer, k, vt.data());
    }
    LOCKSTEP_CUDA_CHECK(
        cudaMemcpyAsync(host_s.get(), s.data(), s.range().bytes, cudaMemcpyDeviceToHost, stream));
    LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(host_info.get(), info, sizeof(int), cudaMemcpyDeviceToHost, stream));
  }
};

template <class Real>
class Factoring final : public Run {
 public:
  Factoring(const Case& spec, Strategy& strategy) : keep_(spec.keep), strategy_(strategy) {
    std::size_t values = 1;
    for (const auto& [m, n] : spec.shapes) values += std::min(m, n);
    const auto host_s = cuda::pinned<Real>(values);
    const auto host_info = cuda::pinned<int>(spec.shapes.size());
    std::size_t first = 0;
    for (const auto& [m, n] : spec.shapes) {
      const std::size_t index = sectors_.size();
      const std::vector<double> block = block_of(spec, index);
      const int k = std::min(m, n);
      const auto output = [](std::size_t rows, std::size_t columns) {
        return Array<Real>(Place::device, rows * columns);
      };
      sectors_.push_back({m,
                          n,
                          k,
                          {Place::device, std::vector<Real>(block.begin(), block.end())},
                          output(m, k),
                          output(k, 1),
                          output(k, n),
                          {host_s, host_s.get() + first},
                          {host_info, host_info.get() + index}});
      first += k;
    }
    std::vector<Op> ops;
    for (std::size_t index = 0; index < sectors_.size(); ++index) {
      if (sectors_[index].k > 0) ops.push_back(op_of(index));
    }
    plan_ = {Segment("factor", std::move(ops), Segment::Launch::graphed)};
    restart();
  }

  void advance(std::int64_t steps) override {
    for (; steps > 0; --steps) {
      strategy_.submit(plan_);
      strategy_.wait();
      std::vector<std::vector<double>> values;
      for (const Sector<Real>& sector : sectors_) {
        if (sector.k > 0 && *sector.host_info != 0)
          throw CheckError(
              fmt::format("{} did not converge: devInfo is {}", name_of(values.size()), *sector.host_info));
        values.emplace_back(sector.host_s.get(), sector.host_s.get() + sector.k);
      }
      kept_ = truncate(values, keep_);
      ++step_;
    }
  }
  std::int64_t step() override { return step_; }

  /// The factors are wiped, so that those of an earlier pass cannot be mistaken for new ones.
  void restart() override {
    step_ = 0;
    kept_.assign(sectors_.size(), 0);
    for (const Sector<Real>& sector : sectors_) {
      for (const Array<Real>* factor : {&sector.u, &sector.s, &sector.vt}) {
        const std::vector<Real> zeros(factor->size());
        strategy_.write(std::as_bytes(std::span(zeros)), factor->range());
      }
    }
  }

  Fields state() override {
    Fields fields;
    for (std::size_t index = 0; index < sectors_.size(); ++index) {
      const Sector<Real>& sector = sectors_[index];
      for (const auto& [name, factor] : {std::pair{"U", &sector.u}, {"S", &sector.s}, {"Vt", &sector.vt}}) {
        const std::vector<Real> values = strategy_.read<Real>(factor->range());
        fields.push_back({fmt::format("{}/{}", index, name),
                          values.size(),
                          false,
                          {{"", {values.begin(), values.end()}}},
                          "index"});
      }
    }
    fields.push_back({"kept", kept_.size(), false, {{"", kept_}}, "sector"});
    return fields;
  }

  std::future<Checkpoint> save() override { return ready({step_, state()}); }

  void restore(const Checkpoint& checkpoint) override {
    auto field = checkpoint.state.begin();
    for (const Sector<Real>& sector : sectors_) {
      for (const Array<Real>* factor : {&sector.u, &sector.s, &sector.vt}) {
        const std::vector<double>& stored = (field++)->rows[0].values;
        const std::vector<Real> values(stored.begin(), stored.end());
        strategy_.write(std::as_bytes(std::span(values)), factor->range());
      }
    }
    kept_ = field->rows[0].values;
    step_ = checkpoint.step;
  }

 private:
  [[nodiscard]] std::string name_of(std::size_t index) const {
    return fmt::format("SVD of sector {} ({}x{})", index, sectors_[index].m, sectors_[index].n);
  }

  [[nodiscard]] Op op_of(std::size_t index) const {
    const Sector<Real>& sector = sectors_[index];
    // A strategy without pools brings only its stream. The handle stays leased until that is idle.
    const auto enqueue = [sector,
                          pools = cuda::device_pools(strategy_.options().handles)](cudaStream_t stream) {
      const auto handle = pools->handles.acquire();
      const std::unique_ptr<CUstream_st, void (*)(cudaStream_t)> drained(
          stream, [](cudaStream_t busy) { cuda::discard(cudaStreamSynchronize(busy)); });
      sector.factor(*handle, stream);
    };
    const Call call(
        {enqueue, nullptr, false,
         [sector](const cuda::SolverHandle& handle, cudaStream_t stream) { sector.factor(handle, stream); },
         1.0 * sector.m * sector.n * sector.k});
    return {
        name_of(index), call, {sector.a.range()}, {sector.u.range(), sector.s.range(), sector.vt.range()}};
  }

  std::int64_t keep_;
  Strategy& strategy_;
  std::vector<Sector<Real>> sectors_;
  Plan plan_;
  std::vector<double> kept_;
  std::int64_t step_ = 0;
};

}  // namespace

std::unique_ptr<Run> start_run(const Case& spec, Strategy& strategy) {
  if (spec.single) return std::make_unique<Factoring<float>>(spec, strategy);
  return std::make_unique<Factoring<double>>(spec, strategy);
}
#else
std::unique_ptr<Run> start_run(const Case& /*spec*/, Strategy& /*strategy*/) {
  throw NotSupported("this build has no cuSOLVER");
}
#endif

}  // namespace lockstep::sector_svd
