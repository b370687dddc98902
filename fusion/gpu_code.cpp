#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/kernel_ir.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/fusion/blame.hpp>
#include <lockstep/fusion/compiler.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/gpu_code.hpp>

namespace lockstep::fusion {
namespace {

/// The parts of each kernel.
using Split = std::vector<std::vector<Twins>>;

Split kernels_of(const Stage& stage) {
  constexpr std::size_t most_steps = 96;  // such kernels compile in about a second, several at a time
  constexpr std::size_t most_slots = 300;
  Split kernels;
  std::size_t steps = 0;
  std::size_t slots = 0;  // and ends of parts
  for (const Twins& twins : twins_of(stage)) {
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

std::vector<Source> sources_of(const Stage& stage, const Split& kernels, const Tiling& tiling) {
  std::vector<Source> sources(kernels.size());
  parallel_for(std::ssize(kernels), cpu_threads(),
               [&](std::int64_t i, int /*thread*/) { sources[i] = source_of(stage, kernels[i], tiling); });
  return sources;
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

class GpuCode final : public StageCode {
 public:
  struct Kernels {
    std::vector<Source> sources;
    std::vector<const Compiled*> compiled{};
  };

  GpuCode(const Stage& stage, const Gpu& gpu) : stage_(stage), gpu_(gpu), split_(kernels_of(stage)) {
    for (const Tiling& tiling : candidates_for(stage)) {
      std::vector<Source> sources = sources_of(stage, split_, tiling);
      const auto fits = [&](const Source& one) {
        return one.shared_bytes <= gpu.shared_bytes && one.slots.size() < 400;
      };
      if (most_passes(stage, tiling, 0) == 0 || !std::ranges::all_of(sources, fits)) continue;
      tilings_.push_back(tiling);
      kernels.push_back({std::move(sources)});
    }
  }

  [[nodiscard]] const std::string& key() const override {
    if (!key_.empty()) return key_;
    std::string keys = gpu_.name;
    for (const Kernels& some : kernels) {
      for (const Source& source : some.sources) keys += key_of(source, gpu_.architecture);
    }
    return key_ = key_of_text(keys);
  }
  [[nodiscard]] const std::vector<Tiling>& tilings() const override { return tilings_; }

  [[nodiscard]] Segment launch(std::size_t tiling, const Launch& launch) override {
    if (!shadows_) shadows_.emplace(stage_);
    std::vector<Op> ops;
    for (const std::vector<Twins>& all : split_) {
      const Source& source = kernels[tiling].sources[ops.size()];
      std::vector<std::byte*> pointers;
      for (const Slot& slot : source.slots) {
        pointers.push_back(slot.array == nullptr                  ? slot.address
                           : slot.side == Slot::Side::source      ? shadows_->source(*slot.array, launch)
                           : slot.side == Slot::Side::destination ? shadows_->destination(*slot.array, launch)
                                                                  : slot.array->data());
        pointers.back() += slot.offset;
      }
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
      Kernel kernel{load(*kernels[tiling].compiled[ops.size()]),
                    nullptr,
                    {blocks, static_cast<std::uint32_t>(tilings_[tiling].threads),
                     static_cast<std::uint32_t>(source.shared_bytes)}};
      for (const auto bytes : {std::as_bytes(std::span(pointers)), std::as_bytes(std::span(numbers))})
        kernel.args.insert(kernel.args.end(), bytes.begin(), bytes.end());
      ops.push_back({"fused", std::move(kernel)});
    }
    const Edges none(ops.size());
    return {"fused", std::move(ops), none};
  }

  std::vector<Kernels> kernels;  ///< by tiling

 private:
  const Stage& stage_;
  Gpu gpu_;
  Split split_;
  std::vector<Tiling> tilings_;
  std::optional<Shadows> shadows_;
  mutable std::string key_;
};

bool is_clean(const Compiled* one) { return !one->cubin.empty() && one->ptx.local_bytes == 0; }

/// Gives every stage its code, all in one go.
std::vector<std::unique_ptr<GpuCode>> compile_stages(const Schedule& stages, const Gpu& gpu) {
  std::vector<std::unique_ptr<GpuCode>> code(stages.size());
  parallel_for(std::ssize(stages), cpu_threads(), [&](std::int64_t i, int /*thread*/) {
    if (stages[i].kind != Stage::Kind::plain) code[i] = std::make_unique<GpuCode>(stages[i], gpu);
  });
  std::vector<Source> sources;
  for (const auto& one : code) {
    if (!one) continue;
    for (const GpuCode::Kernels& some : one->kernels)
      sources.insert(sources.end(), some.sources.begin(), some.sources.end());
  }
  const std::vector<const Compiled*> results = compile(sources, gpu.architecture);
  auto next = results.begin();
  for (const auto& one : code) {
    if (!one) continue;
    for (GpuCode::Kernels& some : one->kernels) {
      some.compiled.assign(next, next + std::ssize(some.sources));
      next += std::ssize(some.sources);
    }
  }
  return code;
}

}  // namespace

std::optional<std::string> lacks_ir(const Op& op) {
  const KernelIr* ir = ir_of(std::get<Kernel>(op.what).device);
  if (ir == nullptr) return "its kernel has no IR; add lockstep_fuse(TARGET) to CMakeLists.txt";
  if (ir->symbol.empty())
    return "its functor is local, or in an unnamed namespace; move it to a named or the global one";
  return std::nullopt;
}

std::vector<Source> sources_of(const Stage& stage, const Tiling& tiling) {
  return sources_of(stage, kernels_of(stage), tiling);
}

Program program_for_gpu(const Segment& step, const Gpu& gpu) {
  std::map<const void*, std::string> without_code, without_windows;  // by kernel: why
  const auto blame = [&](const Op& op, std::string why, bool can_link) {
    (can_link ? without_windows : without_code)[std::get<Kernel>(op.what).device] = std::move(why);
  };
  for (;;) {
    std::vector<Operation> operations = analyse(step, [&](const Op& op) {
      const auto blamed = without_code.find(std::get<Kernel>(op.what).device);
      return blamed != without_code.end() ? blamed->second : lacks_ir(op);
    });
    for (Operation& operation : operations) {
      const auto* kernel = std::get_if<Kernel>(&operation.op.what);
      if (operation.role == Operation::Role::fusable && kernel != nullptr &&
          without_windows.contains(kernel->device))
        demote(operation, without_windows.at(kernel->device));
    }
    Program program{schedule(step, std::move(operations), true)};
    if (blame_long_kernels(program.stages, gpu.architecture, blame)) continue;
    bool is_final = true;
    for (std::unique_ptr<GpuCode>& code : compile_stages(program.stages, gpu)) {
      Stage& stage = program.stages[program.code.size()];
      std::vector<const Compiled*> all;
      for (const GpuCode::Kernels& some : code ? code->kernels : std::vector<GpuCode::Kernels>())
        all.insert(all.end(), some.compiled.begin(), some.compiled.end());
      if (!std::ranges::all_of(all, is_clean) && blame_operations(stage, gpu.architecture, blame))
        is_final = false;
      if (code &&
          (all.empty() || std::ranges::any_of(all, [](const Compiled* one) { return one->cubin.empty(); }))) {
        // It is kept in the schedule, since the stages round it store what it would have loaded.
        stage.operations[0].why_not_fusable =
            all.empty() ? "its stage does not fit in shared memory" : "its stage does not compile";
        stage.kind = Stage::Kind::plain;
        stage.repeats = false;
        code.reset();
      }
      program.code.push_back(std::move(code));
    }
    if (is_final) return program;
  }
}

}  // namespace lockstep::fusion
