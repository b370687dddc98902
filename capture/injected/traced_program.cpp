#include <thread>

#include <lockstep/capture/injected/traced_program.hpp>

namespace lockstep::record {

namespace {

constexpr const char* unread_download = "the recorder could not read one of its copies to the host";

std::tuple<std::string, int, double> current_gpu() {
  CUdevice device = 0;
  std::array<char, 256> name{};
  LOCKSTEP_RECORDER_CALL(cuCtxGetDevice, &device);
  LOCKSTEP_RECORDER_CALL(cuDeviceGetName, name.data(), name.size() - 1, device);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    recorder_driver().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  // The clock is in kHz, and a cycle moves the bus's width of bits twice.
  return {name.data(),
          10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
              attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8};
}

}  // namespace

void TracedProgram::forget(CUcontext ended) {
  memory.forget(ended);
  checksummer.forget(ended);
  downloads.forget(ended);
  if (ended != context) return;
  gpu_clock.forget();
  context = nullptr;
  code.forget_handles();
  textures.clear();
  gates_.clear();
}

void TracedProgram::note_download(const Transfer& copy, CUstream stream, bool is_complete) {
  constexpr std::uint64_t most_bytes_for_host = 65'536;
  const Stopwatch pause;
  memory.note_download(copy.from.address);
  if ((!is_complete || copy.bytes() > most_bytes_for_host) && downloads.add_on_gpu(copy, copy.from, stream)) {
    if (!is_complete) return;
    // The program may now change the source from any stream.
    LOCKSTEP_RECORDER_CALL(cuStreamSynchronize, stream);
  } else if (is_complete) {
    downloads.add_on_host(copy);
  } else {
    left_out.insert(unread_download);
  }
  paused_seconds_ += pause.seconds();
}

void TracedProgram::note_download_in_graph(const Transfer& copy, CUstream stream) {
  if (!downloads.add_on_gpu(copy, copy.to, stream) && !while_idle([&] { downloads.add_on_host(copy); }))
    left_out.insert(unread_download);
}

void TracedProgram::note_writes_to_host(std::string_view arguments, CUstream stream) {
  for (std::uint64_t word = 0; arguments.size() >= sizeof word; arguments.remove_prefix(sizeof word)) {
    arguments.copy(reinterpret_cast<char*>(&word), sizeof word);
    const Allocation* known = memory.at(word);
    if (known != nullptr && known->region.kind == Region::Kind::pinned)
      downloads.add_after_kernel(word, known->region.address + known->region.bytes - word, stream);
  }
}

void TracedProgram::note_gate(CUstream stream) {
  if (context != cuda::current_context()) return;
  if (captures == 0) are_gates_open(0);
  LOCKSTEP_RECORDER_CALL(cuEventCreate, &gates_.emplace_back(), CU_EVENT_DISABLE_TIMING);
  LOCKSTEP_RECORDER_CALL(cuEventRecord, gates_.back(), stream);
}

bool TracedProgram::are_gates_open(double seconds_to_wait) {
  for (const Stopwatch watch; !gates_.empty(); gates_.pop_front()) {
    while (recorder_driver().cuEventQuery(gates_.front()) == CUDA_ERROR_NOT_READY) {
      if (watch.seconds() >= seconds_to_wait) return false;
      std::this_thread::yield();
    }
    recorder_driver().cuEventDestroy(gates_.front());
  }
  return true;
}

bool TracedProgram::while_idle(const std::function<void()>& work) {
  if (context == nullptr || captures > 0) return false;
  if (!are_gates_open(has_waited_in_vain_ ? 0 : 1)) {
    has_waited_in_vain_ = true;
    return false;
  }
  LOCKSTEP_RECORDER_CALL(cuCtxPushCurrent, context);
  const std::unique_ptr<CUctx_st, void (*)(CUcontext)> pushed(
      context, [](CUcontext own) { recorder_driver().cuCtxPopCurrent(&own); });
  cuda::check_driver(recorder_driver().cuCtxSynchronize(), "the program's own GPU work");
  const Stopwatch pause;
  if (std::get<0>(gpu).empty()) gpu = current_gpu();
  work();
  paused_seconds_ += pause.seconds();
  return true;
}

}  // namespace lockstep::record
