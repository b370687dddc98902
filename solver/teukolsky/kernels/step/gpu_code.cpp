#include <lockstep/solver/teukolsky/kernels/step/host.hpp>

namespace lockstep::teukolsky {

template <class Variant>
struct StepKernel;

namespace {

template <class... Variants>
std::array<StepCode, sizeof...(Variants)> code_of() {
  return {StepCode{Variants::traits, device_entry<StepKernel<Variants>>(), run_on_host<Variants>}...};
}

}  // namespace

std::span<const StepCode> gpu_step_code() {
  static const auto code =
      code_of<UnsourcedScalar, SmallScalar, AnyScalar, SmallSpin, SparseCubic, SymmetricCubic, SmallCubic,
              Adaptive<UnsourcedScalar>, Adaptive<SmallScalar>, Adaptive<SmallSpin>, GeneralScalar,
              GeneralSpin, GeneralCubic, GeneralCubicWide, Adaptive<GeneralScalar>, Adaptive<GeneralSpin>,
              Adaptive<GeneralCubic>, Adaptive<GeneralCubicWide>>();
  return code;
}

}  // namespace lockstep::teukolsky
