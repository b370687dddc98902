// Each example is compiled as it is, in a namespace whose `run_main` only collects its definitions.
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>

#include <lockstep/api/odeint.hpp>
#include <lockstep/tests/fusion/examples.hpp>

namespace example {

std::vector<lockstep::Definition> collected;

int run_main(int /*argc*/, char** /*argv*/, const std::vector<lockstep::Definition>& definitions) {
  collected.insert(collected.end(), definitions.begin(), definitions.end());
  return 0;
}

namespace duffing {
#include "../../examples/duffing.cu"
}
namespace heat {
#include "../../examples/heat.cu"
}
namespace plate {
#include "../../examples/plate.cu"
}
namespace wave {
#include "../../examples/wave.cu"
}

}  // namespace example

std::vector<lockstep::Definition> lockstep::test::fused_examples() {
  using namespace example;
  for (const auto start : {duffing::main, heat::main, plate::main, wave::main}) start(0, nullptr);
  return std::exchange(collected, {});
}
