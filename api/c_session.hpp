#pragma once

#include <exception>

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/adopt/definition.hpp>
#include <lockstep/api/c_program.hpp>
#include <lockstep/core/snapshot.hpp>

struct CUgraph_st;

namespace lockstep {

/// A program of the C interface, for the time of one command. Its callbacks cannot throw, so what they report
/// is thrown when they return, and again at each later call, in case something has swallowed it.
class CSession {
 public:
  /// `program` must outlive it.
  CSession(const lockstep_program& program, bool has_per_thread_stream)
      : program_(program), has_per_thread_stream_(has_per_thread_stream) {}

  /// The result must not outlive this object. Throws `InputError` for a bad program.
  Adopted adopted();

  /// The first report counts, but an `Interrupted` outranks any other.
  void stop(const std::string& reason);
  void fail(const std::string& verdict, const std::string& detail);
  CUgraph_st* take_capture(CUstream_st* stream);

  [[nodiscard]] const std::exception_ptr& reported() const { return reported_; }
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  /// After a report, which may have ended a run half-way, puts back the state and the host variables.
  void recover();

 private:
  /// Makes a callback, unless there has been a report. Before it throws one, it waits for any `stream`.
  void call(CUstream_st* stream, const std::function<void()>& callback);
  void reset() const;
  [[nodiscard]] std::shared_ptr<const detail::Framework> framework();

  const lockstep_program& program_;
  bool has_per_thread_stream_;
  std::vector<StateArray> state_;
  std::optional<Snapshot> found_;  ///< the state, before the first callback
  std::exception_ptr reported_;
  bool is_stopped_ = false;
  std::shared_ptr<CUgraph_st> taken_;
  std::exception_ptr why_not_taken_;
};

}  // namespace lockstep
