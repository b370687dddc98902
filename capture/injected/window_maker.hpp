#pragma once

#include <lockstep/capture/injected/executable.hpp>
#include <lockstep/capture/injected/traced_program.hpp>
#include <lockstep/capture/record/stream_order.hpp>

namespace lockstep::record {

/// Keeps all of some consecutive steps: the memory before them, every operation, and the memory after.
class WindowMaker {
 public:
  /// The context must be idle, as for `finish`.
  WindowMaker(std::int64_t first_step, TracedProgram& program);

  void begin_step() { window.step_starts.push_back(window.operations.size()); }
  /// Before the launch, since a graph may overwrite what it has uploaded.
  void read_uploads(const Executable& graph);
  /// These follow the call.
  void add(Operation operation, CUstream stream);
  void add(const Executable& graph, CUstream stream);
  /// An operation that a graph cannot hold. It takes the call stack.
  void add(Operation operation, CUstream stream, Site::Kind kind, double seconds = 0);
  void add_region(const Region& region);
  /// Nothing stands for one over a CUDA array.
  void add_texture(const std::optional<Texture>& texture);
  void record_event(CUevent event, CUstream stream) {
    order_.record_event(address_of(event), key_of(stream));
  }
  void wait_for_event(CUstream stream, CUevent event) {
    order_.wait_for_event(key_of(stream), address_of(event));
  }
  void join_streams() { order_.join_all(); }

  /// Before work that may use memory which the host can reach: copies what the host has written there.
  void follow_host_writes();
  /// After such work.
  void note_host_memory_in_use() { is_host_memory_in_use_ = has_written_to_host_ = true; }
  /// After the host has waited.
  void note_wait();

  [[nodiscard]] bool is_full() const;
  /// With `has_left_loop`, the waits and reads after the last launch are dropped.
  Window finish(bool has_left_loop);

  Window window;

 private:
  static StreamOrder::Stream key_of(CUstream stream);
  int append(Operation operation, StreamOrder::Operations after, const StreamOrder::Stream& stream);
  Blob keep_data(const std::string& bytes);
  [[nodiscard]] bool is_followed(std::uint64_t address) const;

  TracedProgram& program_;
  Memory& memory_ = program_.memory;
  SharedFile& file_ = program_.file;
  std::optional<StreamOrder::Stream> first_stream_;
  std::map<const Executable::Node*, Blob> uploads_;  ///< of the graph that is being launched
  StreamOrder order_;
  std::set<std::size_t> kernels_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> graph_allocations_;
  std::map<std::pair<Site::Kind, CallStack>, std::size_t> sites_;
  std::map<std::pair<std::size_t, std::size_t>, Blob> data_;  ///< by size and hash
  std::uint64_t data_bytes_ = 0;

  std::map<std::uint64_t, std::string> followed_;  ///< by address, as the GPU has left it
  bool is_host_memory_in_use_ = false;             ///< by work that the host has not waited for
  bool has_written_to_host_ = false;               ///< since the last wait
};

}  // namespace lockstep::record
