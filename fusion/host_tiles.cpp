#include <algorithm>
#include <cstring>
#include <exception>
#include <set>

#include <sys/mman.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/fusion/host_tiles.hpp>
#include <lockstep/fusion/tile_loop.hpp>

namespace lockstep::fusion {
namespace {

/// One thread's stand-in for an array. It has the array's layout, so that a functor finds each row at its
/// usual distance, but every tile is moved to the start. Only those few pages are ever touched, and they stay
/// in the cache.
class Mirror {
 public:
  /// Each `number` starts in another set of the cache.
  Mirror(std::size_t bytes, std::size_t number)
      : bytes_(3 * bytes + 8192),
        block_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                    0)) {
    if (block_ == MAP_FAILED)
      throw EnvironmentError("there is no address space left for the tiles of cpu-tiled");
    madvise(block_, bytes_, MADV_NOHUGEPAGE);
    data = static_cast<std::byte*>(block_) + (bytes / 4096 + 1) * 4096 + number * 320 % 4096;
  }
  ~Mirror() { munmap(block_, bytes_); }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  std::byte* data = nullptr;  ///< with room before it, for the neighbours of a tile

 private:
  std::size_t bytes_;
  void* block_;
};

using Mirrors = std::map<const Buffer*, Mirror>;

/// What a part needs in order to run a tile.
struct HostPart {
  HostPart(const Stage& stage, const Part& own) : part(own), loop(own) {
    for (const TileLoop::Sweep& sweep : loop.sweeps) {
      for (const Step& step : sweep.steps) {
        words.push_back(words_of(stage.operations[step.operation].op));
        for (const Link& link : step.links) add(link, step.is_scalar || link.use == Access::Use::reads_any);
      }
    }
  }

  void add(const Link& link, bool is_scalar) {
    is_fixed[link.array.get()] = is_scalar;
    if (link.channel == Link::in_memory || part.leaves_its_channel(link))
      from_memory.emplace(link.array.get(), link);
  }

  const Part& part;
  TileLoop loop;
  std::vector<std::vector<std::uint64_t>> words{};  ///< of each step, in order
  std::map<const Buffer*, bool> is_fixed{};         ///< for each mirrored array: whether it holds scalars
  std::set<std::pair<const Buffer*, Touch>> from_memory{};
};

class TileRun {
 public:
  TileRun(const Stage& stage, const HostPart& part, const Tiles& tiles, std::int64_t tile, Mirrors& mirrors)
      : stage_(stage),
        host_(part),
        part_(part.part),
        tiles_(tiles),
        mirrors_(mirrors),
        is_first_(tile == 0),
        left_(tile % tiles.across() * tiles.own_columns() - tiles.halo_x),
        top_(tile / tiles.across() * tiles.own_rows() - tiles.halo_y),
        origin_(std::max<std::int64_t>(top_, 0) * tiles.width + std::max<std::int64_t>(left_, 0)) {}

  void run(const Shadows& shadows, const Launch& launch) {
    load(shadows, launch);
    int margin = 0;
    for (std::int64_t pass = 0; pass < launch.passes; ++pass) {
      std::size_t index = 0;
      for (const TileLoop::Sweep& sweep : host_.loop.sweeps) {
        margin += sweep.shrinks;
        for (const Step& step : sweep.steps) run_step(step, host_.words[index++], margin);
      }
    }
    for (const TileLoop::Move& move : host_.loop.stores) {
      const Channel& one = part_.channels[move.channel];
      if ((launch.passes == 0 && move.needs_a_pass()) || (one.is_scalar && !is_first_)) continue;
      std::byte* to = shadows.start_of(*one.array, move.side, launch);
      for_rows(one.is_scalar, tiles_.halo_x, [&](std::int64_t first, std::int64_t end) {
        copy(*one.array, mirror(*one.array), to, one.first + first, one.first + end);
      });
    }
  }

 private:
  /// Where element 0 would be.
  [[nodiscard]] std::byte* mirror(const Buffer& array) const {
    const auto size = static_cast<std::int64_t>(array.element_bytes());
    return mirrors_.at(&array).data - (host_.is_fixed.at(&array) ? 0 : origin_ * size);
  }

  static void copy(const Buffer& array, const std::byte* from, std::byte* to, std::int64_t begin,
                   std::int64_t end) {
    const auto size = static_cast<std::int64_t>(array.element_bytes());
    if (begin < end) std::memcpy(to + begin * size, from + begin * size, (end - begin) * size);
  }

  /// Calls `visit` with the indices of each row of the tile, less `margin` on each side.
  template <class Visit>
  void for_rows(bool is_scalar, int margin, Visit visit) const {
    if (is_scalar) return visit(0, 1);
    const int margin_y = part_.width != 0 ? margin : 0;
    const std::int64_t first = std::max<std::int64_t>(left_ + margin, 0);
    const std::int64_t end = std::min(left_ + tiles_.columns - margin, tiles_.width);
    const std::int64_t bottom = std::min(top_ + tiles_.rows - margin_y, tiles_.height);
    for (std::int64_t y = std::max<std::int64_t>(top_ + margin_y, 0); y < bottom; ++y)
      visit(y * tiles_.width + first, y * tiles_.width + end);
  }

  void load(const Shadows& shadows, const Launch& launch) const {
    for (const auto& one : host_.from_memory) {
      const Buffer& array = *one.first;
      const Touch& touch = one.second;
      for_rows(host_.is_fixed.at(&array), 0, [&](std::int64_t first, std::int64_t end) {
        const std::int64_t from = std::max(touch.first + first, touch.begin);
        const std::int64_t to = std::min(touch.first + end, touch.end);
        // Another tile may be storing the channel that lies between the ends.
        const auto channel = std::ranges::find_if(part_.channels, [&](const Channel& own) {
          return own.array.get() == &array && own.first < to &&
                 own.first + (own.is_scalar ? 1 : part_.points) > from;
        });
        if (channel == part_.channels.end()) return copy(array, array.data(), mirror(array), from, to);
        copy(array, array.data(), mirror(array), from, channel->first);
        copy(array, array.data(), mirror(array), channel->first + part_.points, to);
      });
    }
    for (const TileLoop::Move& move : host_.loop.loads) {
      const Channel& one = part_.channels[move.channel];
      const std::byte* from = shadows.start_of(*one.array, move.side, launch);
      for_rows(one.is_scalar, 0, [&](std::int64_t first, std::int64_t end) {
        copy(*one.array, from, mirror(*one.array), one.first + first, one.first + end);
      });
    }
  }

  void run_step(const Step& step, const std::vector<std::uint64_t>& words, int margin) {
    const Operation& operation = stage_.operations[step.operation];
    const auto moved = [&](const Buffer* array, std::byte* address) {
      return host_.is_fixed.contains(array) ? mirror(*array) + (address - array->data()) : address;
    };
    const Op& op = operation.op;
    const auto* kernel = std::get_if<Kernel>(&op.what);
    if (kernel == nullptr) {
      const std::byte* from = moved(op.reads[0].buffer.get(), op.reads[0].data());
      std::byte* to = moved(op.writes[0].buffer.get(), op.writes[0].data());
      return for_rows(step.is_scalar, margin, [&](std::int64_t first, std::int64_t end) {
        copy(*op.reads[0].buffer, from, to, step.shift + first, step.shift + end);
      });
    }
    arguments_ = words;
    for (const Pointer& one : operation.pointers)
      arguments_[one.word] = reinterpret_cast<std::uintptr_t>(moved(one.array.get(), one.address));
    for_rows(step.is_scalar, margin, [&](std::int64_t first, std::int64_t end) {
      kernel->point_form.host(arguments_.data(), step.shift + first, step.shift + end);
    });
  }

  const Stage& stage_;
  const HostPart& host_;
  const Part& part_;
  const Tiles& tiles_;
  Mirrors& mirrors_;
  bool is_first_;
  std::int64_t left_, top_, origin_;
  std::vector<std::uint64_t> arguments_;
};

class HostCode final : public StageCode {
 public:
  HostCode(const Stage& stage, int threads) : stage_(stage), shadows_(stage), mirrors_(threads) {
    for (const Part& part : stage.parts) parts_.emplace_back(stage, part);
    const bool is_grid = std::ranges::any_of(stage.parts, [](const Part& part) { return part.width != 0; });
    tilings_ = {is_grid ? Tiling{128 * 64, 1, 128} : Tiling{512}};
    key_ = key_of(stage);
  }

  [[nodiscard]] const std::string& key() const override { return key_; }
  [[nodiscard]] const std::vector<Tiling>& tilings() const override { return tilings_; }

  [[nodiscard]] Segment launch(std::size_t /*tiling*/, const Launch& launch) override {
    return {"fused", {{"tiles", Call({nullptr, [this, launch] { run(launch); }})}}};
  }

 private:
  static std::string key_of(const Stage& stage) {
    std::string text;
    for (const Operation& operation : stage.operations) {
      std::vector<std::uint64_t> words = words_of(operation.op);
      for (const Pointer& one : operation.pointers)
        words[one.word] = one.array ? one.address - one.array->data() : 0;
      if (const auto* kernel = std::get_if<Kernel>(&operation.op.what))
        words.push_back(reinterpret_cast<std::uintptr_t>(kernel->point_form.host));
      for (const Task& task : operation.tasks) {
        for (const Access& one : task.accesses)
          words.insert(words.end(),
                       {std::uint64_t(one.first), std::uint64_t(one.end), std::uint64_t(one.use)});
      }
      text.append(reinterpret_cast<const char*>(words.data()), sizeof(std::uint64_t) * words.size());
    }
    return sha256_of(text);
  }

  void run(const Launch& launch) {
    std::vector<Tiles> tiles;
    std::vector<std::int64_t> ends;
    for (const Part& part : stage_.parts)
      ends.push_back((ends.empty() ? 0 : ends.back()) +
                     tiles.emplace_back(part, tilings_[0], launch.passes).count());
    parallel_for(ends.back(), static_cast<int>(mirrors_.size()), [&](std::int64_t tile, int thread) {
      const std::size_t part = std::ranges::upper_bound(ends, tile) - ends.begin();
      Mirrors& mirrors = mirrors_[thread];
      for (const auto& [array, is_fixed] : parts_[part].is_fixed)
        mirrors.try_emplace(array, array->bytes(), mirrors.size());
      TileRun(stage_, parts_[part], tiles[part], tile - (part > 0 ? ends[part - 1] : 0), mirrors)
          .run(shadows_, launch);
    });
  }

  const Stage& stage_;
  Shadows shadows_;
  std::vector<HostPart> parts_;
  std::vector<Tiling> tilings_;
  std::string key_;
  std::vector<Mirrors> mirrors_;  ///< by thread
};

}  // namespace

Program program_for_cpu(const Segment& step, int threads) {
  Program program{schedule(step, analyse(step), false)};
  for (const Stage& stage : program.stages)
    program.code.push_back(stage.kind == Stage::Kind::plain ? nullptr
                                                            : std::make_unique<HostCode>(stage, threads));
  return program;
}

}  // namespace lockstep::fusion
