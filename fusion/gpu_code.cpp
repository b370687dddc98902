#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/fusion/memo.hpp>
#include <lockstep/fusion/suitable_code.hpp>

namespace lockstep::fusion {
namespace {

/// The parts of each kernel.
using Split = std::vector<std::vector<Twins>>;

Split kernels_of(const Stage& stage, const Gpu& gpu) {
  constexpr std::size_t most_steps = 96;  // such kernels compile in about a second, several at a time
  constexpr std::size_t most_slots = 300;
  Split kernels;
  std::size_t steps = 0;
  std::size_t slots = 0;  // and ends of parts
  for (const Twins& twins : twins_of(stage, gpu.architecture)) {
    const std::size_t own_slots = twins.parts.size() > 1 ? twins.parts.size() * (twins.slots + 1) : 0;
    if (kernels.empty() || steps + twins.parts[0]->steps() > most_steps || slots + own_slots > most_slots) {
      kernels.emplace_back();
      steps = slots = 0;
    }
    kernels.back().push_back(twins);
    steps += twins.parts[0]->steps();
    slots += own_slots;
  }
  return kernels;
}

/// The first suits any stage. The others need more registers for each thread, and more time to compile.
std::vector<Tiling> candidates_for(const Stage& stage) {
  bool is_grid = false;
  bool has_halo = false;
  bool has_stencils = false;
  std::size_t steps = 0;
  std::size_t most_bytes = 0;  // that a point holds
  std::int64_t points = 0;
  for (const Part& part : stage.parts) {
    std::size_t bytes = 0;
    for (const Channel& channel : part.channels) bytes += channel.array->element_bytes();
    most_bytes = std::max(most_bytes, bytes);
    points += part.points;
    is_grid = is_grid || part.width != 0;
    has_halo = has_halo || part.halo() > 0;
    has_stencils = has_stencils || part.has_stencils();
    steps += part.steps();
  }
  const bool is_small = steps <= 32;
  if (is_grid)
    return is_small ? std::vector<Tiling>{{512, 2, 32}, {256, 4, 32}, {256, 8, 64}, {512, 8, 64}}
                    : std::vector<Tiling>{{512, 2, 32}};
  constexpr std::size_t register_bytes = 1024;  // of a thread
  if (has_halo && is_small && 4 * most_bytes <= register_bytes) return {{256}, {512}, {128, 4}, {256, 4}};
  // So few points leave multiprocessors idle, and narrower tiles spread the arithmetic over more of them.
  if (has_halo && points <= 8192) return {{256}, {128}};
  if (!has_stencils && stage.repeats && steps <= 256) return {{256}, {64}};
  return {{256}};
}

std::vector<Tiling> tilings_for(const Stage& stage, const Split& kernels, const Gpu& gpu) {
  constexpr std::size_t most_slots = 400;
  std::vector<Tiling> tilings = candidates_for(stage);
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return most_passes(stage, tiling, 0) == 0 ||
           std::ranges::any_of(kernels, [&](const std::vector<Twins>& twins) {
             const Source outline = source_of(stage, twins, tiling, gpu.architecture, Text::outline);
             return outline.shared_bytes > gpu.shared_bytes || outline.slots.size() >= most_slots;
           });
  });
  return tilings;
}

struct Binary {
  std::string key;  ///< of its PTX
  std::size_t shared_bytes = 0;
  std::string cubin;
};

/// Many stages differ only in their addresses, and so share one. Its outline finds it without its PTX being
/// written.
const Binary& binary_of(const std::string& outline, int architecture, const std::function<Source()>& write) {
  static Memo<std::string, Binary> known;
  const std::string key =
      sha256_of(fmt::format("{} sm_{}\n{}", stamp_of_this_build(), architecture, outline));
  return known.get(key, [&] {
    Binary binary;
    if (const std::optional<std::string> cached = read_cached(key)) {
      std::istringstream(cached->substr(0, cached->find('\n'))) >> binary.key >> binary.shared_bytes;
      binary.cubin = cached->substr(cached->find('\n') + 1);
      return binary;
    }
    const NvtxRange range("compile");
    const Source source = write();
    binary = {sha256_of(source.text), source.shared_bytes, cubin_of(source.text, architecture)};
    write_cached(key, fmt::format("{} {}\n{}", binary.key, binary.shared_bytes, binary.cubin));
    return binary;
  });
}

class GpuCode final : public StageCode {
 public:
  /// It is ready once the `jobs` that it adds have run, in any order.
  GpuCode(const Stage& stage, const Gpu& gpu, std::vector<std::function<void()>>& jobs)
      : stage_(stage),
        gpu_(gpu),
        split_(kernels_of(stage, gpu)),
        tilings_(tilings_for(stage, split_, gpu)),
        kernels_(tilings_.size(), std::vector<Compiled>(split_.size())) {
    for (std::size_t tiling = 0; tiling < tilings_.size(); ++tiling) {
      for (std::size_t kernel = 0; kernel < split_.size(); ++kernel)
        jobs.emplace_back([this, tiling, kernel] {
          const auto write = [&](Text text) {
            return source_of(stage_, split_[kernel], tilings_[tiling], gpu_.architecture, text);
          };
          Source outline = write(Text::outline);
          kernels_[tiling][kernel] = {std::move(outline.slots), &binary_of(outline.text, gpu_.architecture,
                                                                           [&] { return write(Text::ptx); })};
        });
    }
  }

  [[nodiscard]] const std::string& key() const override {
    if (!key_.empty()) return key_;
    std::string keys = gpu_.name;
    for (const std::vector<Compiled>& some : kernels_) {
      for (const Compiled& one : some) keys += one.binary->key;
    }
    return key_ = sha256_of(keys);
  }
  [[nodiscard]] const std::vector<Tiling>& tilings() const override { return tilings_; }

  [[nodiscard]] Segment launch(std::size_t tiling, const Launch& launch) override {
    if (!shadows_) shadows_.emplace(stage_);
    std::vector<Op> ops;
    for (const std::vector<Twins>& all : split_) {
      const Compiled& compiled = kernels_[tiling][ops.size()];
      std::vector<std::byte*> pointers;
      pointers.reserve(compiled.slots.size());
      for (const Slot& slot : compiled.slots)
        pointers.push_back(slot.array == nullptr
                               ? slot.address
                               : shadows_->start_of(*slot.array, slot.side, launch) + slot.offset);
      std::vector<std::int32_t> numbers{static_cast<std::int32_t>(launch.passes)};
      std::uint32_t blocks = 0;
      for (const Twins& twins : all) {
        for (const Part* part : twins.parts) {
          // Without a halo only scalars are shadowed, and the first tile moves those.
          blocks += launch.passes == 0 && part->halo() == 0
                        ? 1
                        : Tiles(*part, tilings_[tiling], launch.passes).count();
          numbers.push_back(static_cast<std::int32_t>(blocks));
        }
      }
      numbers.resize((numbers.size() + 1) / 2 * 2);
      Kernel kernel{entry_of(compiled.binary->cubin),
                    nullptr,
                    {blocks, static_cast<std::uint32_t>(tilings_[tiling].threads),
                     static_cast<std::uint32_t>(compiled.binary->shared_bytes)}};
      for (const auto bytes : {std::as_bytes(std::span(pointers)), std::as_bytes(std::span(numbers))})
        kernel.args.insert(kernel.args.end(), bytes.begin(), bytes.end());
      ops.push_back({"fused", std::move(kernel)});
    }
    const Edges none(ops.size());
    return {"fused", std::move(ops), none};
  }

 private:
  struct Compiled {
    std::vector<Slot> slots;
    const Binary* binary = nullptr;
  };

  const Stage& stage_;
  Gpu gpu_;
  Split split_;
  std::vector<Tiling> tilings_;
  std::vector<std::vector<Compiled>> kernels_;  ///< by tiling
  std::optional<Shadows> shadows_;
  mutable std::string key_;
};

}  // namespace

Schedule schedule_for_gpu(const Segment& step, const Gpu& gpu) {
  std::vector<Operation> operations = analyse(step);
  demote_unsuitable_code(operations, gpu.architecture);
  Schedule stages = schedule(step, std::move(operations), true);
  for (Stage& stage : stages) {
    if (stage.kind == Stage::Kind::plain || !tilings_for(stage, kernels_of(stage, gpu), gpu).empty())
      continue;
    // It is kept in the schedule, since the stages round it store what it would have loaded.
    stage.operations[0].why_not_fusable = "its stage does not fit in shared memory";
    stage.kind = Stage::Kind::plain;
    stage.repeats = false;
  }
  return stages;
}

std::vector<Source> sources_of(const Stage& stage, const Tiling& tiling, const Gpu& gpu) {
  std::vector<Source> sources;
  for (const std::vector<Twins>& twins : kernels_of(stage, gpu))
    sources.push_back(source_of(stage, twins, tiling, gpu.architecture, Text::ptx));
  return sources;
}

Program program_for_gpu(const Segment& step, const Gpu& gpu) {
  Program program{schedule_for_gpu(step, gpu)};
  std::vector<std::function<void()>> jobs;
  for (const Stage& stage : program.stages)
    program.code.push_back(stage.kind == Stage::Kind::plain ? nullptr
                                                            : std::make_unique<GpuCode>(stage, gpu, jobs));
  parallel_for(std::ssize(jobs), cpu_threads(), [&](std::int64_t i, int /*thread*/) { jobs[i](); });
  return program;
}

}  // namespace lockstep::fusion
