// `record` passes its library in `CUDA_INJECTION64_PATH`, and that follows the driver's calls through CUPTI.
// `StepFinder` watches the launches as they come, and names a kernel or graph whose launch starts a step. For
// each such guess a `LoopWatch` keeps one window of whole steps, and of all others only forms, counts and
// checksums, so memory is bounded. It cannot know the last step beforehand, so it takes a new kernel, a new
// size of copy or the freeing of an old array as a sign of the end. An array has three checksums: of its
// words, with pointers made relative, and without all that looks like an address. If only the last agrees,
// the gate cannot judge.
#include <cstdio>
#include <utility>

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/capture/injected/recorder.hpp>
#include <lockstep/core/ranks/world.hpp>

namespace lockstep::record {
namespace {

using Sign = LoopWatch::Sign;

/// Memory that has lived through so many steps is no temporary of one.
constexpr std::int64_t long_life = 3;

constexpr const char* uses_several_gpus = "it uses several GPUs or contexts in one process";

thread_local bool has_launched = false;

bool is_named(const Kernel& kernel, const std::string& name) {
  const std::string plain = kernel.name.substr(0, kernel.name.find('<'));
  return kernel.symbol == name || kernel.name == name || plain == name || plain.ends_with("::" + name);
}

}  // namespace

Recorder::Recorder(Request request) : program(std::move(request)) {
  if (program.request.range.empty()) return;
  finder_.mark(range_launcher);
  watch_loop(fmt::format("each NVTX range '{}'", program.request.range));
}

void Recorder::enter(CUcontext context) {
  current_context_ = context;
  if (!is_launching_thread()) return;
  idle_seconds_ = (entered_ = program.seconds()) - left_;
  program.host_seconds += idle_seconds_;
}

void Recorder::leave() {
  program.gpu_clock.cancel();
  if (is_launching_thread()) left_ = program.seconds();
}

std::uint32_t Recorder::launcher_of(const Executable& graph) {
  return graph_launchers_.try_emplace(graph.kernel_hash(), 2 * graph_launchers_.size() + 2).first->second;
}

void Recorder::watch_loop(std::string step_start) {
  if (loop_ && loop_->has_window()) earlier_loop_ = std::move(loop_);
  loop_ = std::make_unique<LoopWatch>(program, std::move(step_start));
  loop_birth_ = ++steps_begun_;
}

void Recorder::begin_step() {
  constexpr std::int64_t launches_to_be_sure = 20'000;
  constexpr double seconds_to_be_sure = 5;
  const Request& request = program.request;
  const bool is_named_by_user = !request.kernel.empty() || !request.range.empty();
  const std::int64_t step = finder_.steps_begun() + 1;
  ++steps_begun_;
  at_end_.clear();
  totals_.last_waits_seconds = 0;
  // The first steps load code, and fill the pools of allocators.
  if (loop_->begin_step(step, is_named_by_user ? step > 2 : finder_.confirmations() > 0))
    program.while_idle([&] { report(false); });
  if (!request.stops || !loop_->has_enough()) return;
  if (!is_named_by_user && totals_.launches < launches_to_be_sure && program.seconds() < seconds_to_be_sure)
    return;
  report(false);
  std::fflush(nullptr);
  _exit(0);
}

void Recorder::count_launch(std::uint32_t launcher, std::uint32_t shape) {
  if (!finder_.add(launcher, shape) || !program.request.kernel.empty()) return;
  const auto [marker, every] = finder_.marker().value();
  const std::string what =
      marker % 2 == 1 ? "'" + program.code.kernels()[marker / 2].name + "'" : "one of its graphs";
  watch_loop(every == 1 ? "each launch of " + what : fmt::format("one in {} launches of {}", every, what));
}

void Recorder::note_launching_thread() {
  has_several_threads_ =
      has_several_threads_ || (launching_thread_ != std::thread::id() && !is_launching_thread());
  launching_thread_ = std::this_thread::get_id();
  has_launched = true;
}

void Recorder::before_work(std::optional<std::uint32_t> launcher, bool may_reach_host) {
  if (program.context != nullptr && program.context != current_context_)
    program.left_out.insert(uses_several_gpus);
  if (maker() == nullptr && (program.context == nullptr || (launcher && finder_.starts_step(*launcher))))
    program.context = current_context_;
  if (program.left_out.empty() && !program.downloads.is_ready_for(program.context))
    program.while_idle([&] { program.downloads.collect(); });
  if (loop_ && launcher && finder_.starts_step(*launcher)) begin_step();
  if (maker() == nullptr) return;
  if (current_context_ != program.context) {
    maker()->window.obstacles.insert(uses_several_gpus);
  } else if (may_reach_host) {
    maker()->follow_host_writes();
  }
}

void Recorder::start_gpu_clock(std::size_t kind, CUstream stream) {
  if (program.captures == 0 && current_context_ == program.context) program.gpu_clock.start(kind, stream);
}

void Recorder::after_work(bool may_reach_host) {
  ++totals_.launches;
  if (maker() == nullptr || !may_reach_host) return;
  maker()->note_host_memory_in_use();
  // Any kernel may use managed memory, so only a wait after each tells its writes from the host's.
  if (program.memory.has_managed()) maker()->note_wait();
}

void Recorder::before_launch(const CUDA_KERNEL_NODE_PARAMS& params,
                             std::span<const CUlaunchAttribute> attributes, CUstream stream) {
  note_launching_thread();
  is_launch_read_ = program.code.find(params.func).has_value();
  if (is_launch_read_) {
    read_launch(params, attributes, program.code, launch_.launch);
    launch_reaches_host_ = program.memory.note_arguments(launch_.launch.arguments);
    before_work(launcher_of(launch_.launch.kernel), launch_reaches_host_);
    return start_gpu_clock(launcher_of(launch_.launch.kernel), stream);
  }
  if (loop_) loop_->may_end(Sign::weak);
  before_work(std::nullopt, true);
  program.code.begin_loading();
  start_gpu_clock(first_launches, stream);
}

void Recorder::after_launch(const CUDA_KERNEL_NODE_PARAMS& params,
                            std::span<const CUlaunchAttribute> attributes, CUstream stream) {
  program.gpu_clock.stop();
  KernelLaunch& launch = launch_.launch;
  if (!is_launch_read_) {
    program.code.end_loading(program.code.library_of(params.func));
    read_launch(params, attributes, program.code, launch);
    launch_reaches_host_ = program.memory.note_arguments(launch.arguments);
  }
  const Kernel& kernel = program.code.kernels()[launch.kernel];
  if (!program.request.kernel.empty() && !loop_ && is_named(kernel, program.request.kernel)) {
    finder_.mark(launcher_of(launch.kernel));
    watch_loop(fmt::format("each launch of '{}'", kernel.name));
  }
  ++totals_.kernels;
  if (launch_reaches_host_) program.note_writes_to_host(launch.arguments, stream);
  if (loop_) loop_->add(launch_, false);
  if (maker() != nullptr) maker()->add(launch_, stream);
  after_work(launch_reaches_host_);
  count_launch(launcher_of(launch.kernel), boost::hash_value(launch.dimensions));
}

void Recorder::before_graph(CUgraphExec graph, CUstream stream) {
  note_launching_thread();
  const auto known = graphs.find(graph);
  if (known == graphs.end()) return;
  if (loop_ && !graph_launchers_.contains(known->second.kernel_hash())) loop_->may_end(Sign::weak);
  before_work(launcher_of(known->second), known->second.reaches_host);
  if (maker() != nullptr) maker()->read_uploads(known->second);
  start_gpu_clock(launcher_of(known->second), stream);
}

void Recorder::after_graph(CUgraphExec graph, CUstream stream) {
  const auto known = graphs.find(graph);
  if (known == graphs.end())
    return after_unknown_work("it launches a graph that the recorder has not seen being made");
  program.gpu_clock.stop();
  const Executable& launched = known->second;
  if (launched.has_host_node) program.note_gate(stream);
  for (const Executable::Node& node : launched.nodes()) {
    if (!node.operation || !node.is_enabled) continue;
    const Operation& operation = *node.operation;
    if (operation.kind == Operation::Kind::copy)
      totals_.copied_bytes += static_cast<std::int64_t>(operation.transfer.bytes());
    if (operation.is_download()) program.note_download_in_graph(operation.transfer, stream);
    if (operation.kind == Operation::Kind::kernel) ++totals_.kernels;
    if (operation.kind == Operation::Kind::kernel && launched.reaches_host)
      program.note_writes_to_host(operation.launch.arguments, stream);
    if (loop_) loop_->add(operation, false);
    if (!loop_ && operation.kind == Operation::Kind::kernel && !program.request.kernel.empty() &&
        is_named(program.code.kernels()[operation.launch.kernel], program.request.kernel)) {
      finder_.mark(launcher_of(launched));
      watch_loop(fmt::format("each launch of the graph that has '{}'", program.request.kernel));
    }
  }
  if (maker() != nullptr) maker()->add(launched, stream);
  after_work(launched.reaches_host);
  count_launch(launcher_of(launched), 0);
}

void Recorder::before_transfer(const Operation& operation) {
  constexpr std::size_t most_kinds = 4096;
  const Transfer& transfer = operation.transfer;
  const std::size_t hash = boost::hash_value(
      std::tuple(operation.kind, transfer.from.memory, transfer.to.memory, transfer.bytes()));
  if (transfers_.size() < most_kinds && transfers_.insert(hash).second && loop_) loop_->may_end(Sign::weak);
  before_work(std::nullopt, program.memory.is_shared(transfer.from.address) ||
                                program.memory.is_shared(transfer.to.address));
}

void Recorder::after_transfer(Operation operation, CUstream stream, bool is_async) {
  using enum Transfer::Memory;
  const Transfer transfer = operation.transfer;
  if (transfer.bytes() == 0) return;
  if (operation.kind == Operation::Kind::copy)
    totals_.copied_bytes += static_cast<std::int64_t>(transfer.bytes());
  if (operation.kind == Operation::Kind::copy && transfer.to.memory == device)
    program.memory.note_upload(transfer);
  // CUDA returns from a copy out of pageable memory as soon as it has taken the data.
  operation.waits = transfer.to.memory == pageable ||
                    (!is_async && (transfer.to.memory == pinned || transfer.from.memory == pinned));
  if (operation.is_download()) program.note_download(transfer, stream, operation.waits);
  if (operation.waits || transfer.is_pageable()) {
    add_call(std::move(operation), stream,
             transfer.to.memory == device ? Site::Kind::copy_to_device : Site::Kind::copy_to_host);
    return after_work(false);
  }
  if (loop_) loop_->add(operation, false);
  if (maker() != nullptr) maker()->add(std::move(operation), stream);
  after_work(program.memory.is_shared(transfer.from.address));
}

void Recorder::add_call(Operation operation, CUstream stream, Site::Kind kind) {
  const bool waits = operation.waits;
  const bool is_timed =
      (kind == Site::Kind::allocation || kind == Site::Kind::release) && is_launching_thread();
  if (loop_) loop_->add(operation, true);
  if (maker() != nullptr)
    maker()->add(std::move(operation), stream, kind, is_timed ? program.seconds() - entered_ : 0);
  if (waits) ++totals_.waits;
  if (waits && kind != Site::Kind::release && is_launching_thread())
    totals_.last_waits_seconds += program.seconds() - entered_;
  if (waits && loop_) loop_->note_wait(idle_seconds_);
}

// The wait of a thread that launches nothing holds nothing up, but may order the work of two streams.
void Recorder::after_wait(bool is_query) {
  if (!has_launched) {
    if (maker() != nullptr) maker()->join_streams();
    return;
  }
  add_call({.waits = true}, CU_STREAM_LEGACY, Site::Kind::wait);
  if (is_query) --totals_.waits;
}

void Recorder::after_host_function(CUstream stream) {
  program.note_gate(stream);
  add_call({}, stream, Site::Kind::host_function);
}

void Recorder::begin_range(std::string_view name) {
  if (name != program.request.range) return;
  begin_step();
  finder_.add(range_launcher, 0);
}

void Recorder::after_unknown_work(const std::string& obstacle) {
  after_work(false);
  if (maker() != nullptr) maker()->window.obstacles.insert(obstacle);
}

void Recorder::after_allocation(Allocation allocation, bool is_async) {
  if (allocation.region.bytes == 0) return;
  allocation.context = current_context_;
  allocation.birth = steps_begun_;
  const bool is_new = program.memory.at(allocation.region.address) == nullptr;
  const Region& region = program.memory.add(std::move(allocation)).region;
  if (!is_async) add_call({}, CU_STREAM_LEGACY, Site::Kind::allocation);
  if (maker() != nullptr && is_new) maker()->add_region(region);
}

void Recorder::keep_checksums(const Region* only, Arrays& arrays) {
  program.while_idle([&] {
    for (const Checksums::Array& array : program.checksummer.of(program.memory, only))
      arrays[array.number] = array;
  });
}

// A young array is a result only if the host has read it after the loop. Otherwise it is a step's temporary.
void Recorder::before_release(std::uint64_t address, bool is_async) {
  constexpr std::size_t most_arrays = 1024;
  const Allocation* allocation = program.memory.at(address);
  if (allocation == nullptr || !loop_) return;
  if (steps_begun_ - allocation->birth >= long_life) {
    const Sign sign = allocation->birth < loop_birth_ ? Sign::strong : Sign::weak;
    loop_->may_end(sign);
    if (sign == Sign::strong || freed_.size() < most_arrays) keep_checksums(&allocation->region, freed_);
  } else if ((allocation->is_downloaded || allocation->is_argument) && loop_->seems_to_have_ended() &&
             at_end_.size() < most_arrays) {
    keep_checksums(&allocation->region, at_end_);
  }
  if (maker() == nullptr || is_async) return;
  // The call would wait too, and that is not its own cost.
  program.while_idle([] {});
  if (is_launching_thread()) entered_ = program.seconds();
}

void Recorder::after_release(std::uint64_t address, bool is_async) {
  if (program.memory.at(address) == nullptr) return;
  program.memory.remove(address);
  if (!is_async) add_call({.waits = true}, CU_STREAM_LEGACY, Site::Kind::release);
}

void Recorder::before_unloading(const void* owner) {
  for (const std::uint64_t address : program.code.variables_of(owner)) {
    before_release(address, true);
    program.memory.remove(address);
  }
  program.code.unload(owner);
}

void Recorder::before_context_may_end(Sign sign) {
  if (loop_ && loop_->may_end(sign)) keep_checksums(nullptr, at_end_);
  if (sign == Sign::weak && !program.downloads.has_sums_on_gpu() && !program.gpu_clock.has_events()) return;
  program.while_idle([&] {
    program.downloads.collect();
    program.gpu_clock.collect();
  });
}

void Recorder::forget_context(CUcontext context) {
  if (loop_ && context == program.context) loop_->drop_window_in_progress();
  program.forget(context);
}

void Recorder::finish() {
  before_context_may_end(Sign::strong);
  report(true);
}

void Recorder::send(const Report& report) const {
  static_cast<void>(SharedFile(program.request.report_file)
                        .append(fmt::format("{} {}\n", report.process, to_text(report))));
}

void Recorder::report_status(const std::string& failure) const { send({getpid(), failure}); }

void Recorder::report(bool is_whole) {
  RecordedRun run{.rank = launched_rank(),
                  .is_whole = is_whole,
                  .kernels = program.code.kernels(),
                  .totals = totals_,
                  .has_several_threads = has_several_threads_,
                  .downloads = program.downloads.all(),
                  .left_out = program.left_out};
  run.totals.gpu_time = program.gpu_clock.bounds();
  if (program.downloads.has_sums_on_gpu()) run.is_whole = false;
  std::tie(run.gpu, run.compute_capability, run.memory_bandwidth) = program.gpu;
  if (const LoopWatch* loop = earlier_loop_ && !loop_->has_window() ? earlier_loop_.get() : loop_.get())
    loop->describe(run);
  if (is_whole && program.request.range.empty()) run.periods = finder_.periods();
  Arrays arrays = freed_;
  arrays.insert(at_end_.begin(), at_end_.end());
  for (const auto& [number, array] : arrays) run.at_end.push_back(array);
  send({getpid(), "", std::move(run)});
}

}  // namespace lockstep::record
