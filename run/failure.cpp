#include <lockstep/core/error.hpp>
#include <lockstep/run/failure.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep {

Failure failure_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted& error) {
    // With no signal here, it came to another rank.
    return {128 + (StopSignals::received() != 0 ? StopSignals::received() : SIGTERM), error.what()};
  } catch (const CheckError& error) {
    return {check_failed, error.what()};
  } catch (const InputError& error) {
    return {bad_input, error.what()};
  } catch (const NotSupported& error) {
    return {bad_input, error.what()};
  } catch (const std::bad_alloc&) {
    return {bad_environment, "out of host memory; use a smaller case, or give the job more memory"};
  } catch (const std::exception& error) {
    return {bad_environment, error.what()};
  }
}

}  // namespace lockstep
