// The matrix products of the layers, as calls.
#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::cuda {
class Blas;
}

namespace lockstep::mlp {

class Products {
 public:
  Products(Place place, int width, int batch);

  /// Whether this build can compute them on a GPU.
  static bool on_device();

  /// out[sample][i] = the sum over j of weights[j][i] in[sample][j].
  [[nodiscard]] Op op(const std::string& name, const Array<double>& weights, const Array<double>& in,
                      const Array<double>& out) const;

 private:
  int width_;
  int batch_;
  std::shared_ptr<cuda::Blas> blas_;  ///< null on the host
};

}  // namespace lockstep::mlp
