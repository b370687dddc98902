#include <lockstep/solver/mlp/product.hpp>

#if LOCKSTEP_CUBLAS
#include <lockstep/core/cuda/blas.hpp>
#endif

namespace lockstep::mlp {

bool Products::on_device() { return LOCKSTEP_CUBLAS != 0; }

Products::Products([[maybe_unused]] Place place, int width, int batch) : width_(width), batch_(batch) {
#if LOCKSTEP_CUBLAS
  if (place == Place::device) blas_ = std::make_shared<cuda::Blas>();
#endif
}

Op Products::op(const std::string& name, const Array<double>& weights, const Array<double>& in,
                const Array<double>& out) const {
  const int width = width_;
  const int batch = batch_;
  Call::Body body;
  std::vector<Range> writes{out.range()};
  body.host = [=] {
    std::fill_n(out.data(), out.size(), 0.0);
    for (std::int64_t sample = 0; sample < batch; ++sample) {
      double* row = out.data() + sample * width;
      for (std::int64_t j = 0; j < width; ++j) {
        const double x = in.data()[sample * width + j];
        for (int i = 0; i < width; ++i) row[i] = fma(weights.data()[j * width + i], x, row[i]);
      }
    }
  };
#if LOCKSTEP_CUBLAS
  if (blas_) {
    body.enqueue = [=, blas = blas_](cudaStream_t stream) {
      blas->multiply(stream, width, batch, width, weights.data(), in.data(), out.data());
    };
    writes.push_back(blas_->workspace());
  }
#endif
  return {name, Call(std::move(body)), {weights.range(), in.range()}, std::move(writes)};
}

}  // namespace lockstep::mlp
