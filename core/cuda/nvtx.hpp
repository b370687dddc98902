#pragma once

namespace lockstep {

/// Names a scope on the timeline of Nsight Systems. It costs a branch when no profiler is attached.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name) { push(name); }
  ~NvtxRange() { pop(); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;

 private:
  static void push(const char* name);
  static void pop();
};

}  // namespace lockstep
