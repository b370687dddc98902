// The fused step on the host: either a GPU's tiles, thread by thread, or tiles of vectors for a CPU.
#pragma once

#include <variant>
#include <vector>

#include <lockstep/core/kernel.hpp>
#include <lockstep/solver/teukolsky/kernels/step/catalogue.hpp>
#include <lockstep/solver/teukolsky/kernels/step/schedule.hpp>
#include <lockstep/solver/teukolsky/kernels/step/sweep.hpp>

namespace lockstep::teukolsky {

/// Runs each phase for all threads before the next begins, so the barriers have nothing left to do.
template <class Variant>
class HostTeam {
 public:
  /// Adds the threads of one band in one block.
  template <int Size>
  void add(const StepArgs& args, ThreadPosition position, double* shared) {
    auto& workers = bands_.emplace_back().template emplace<Size - 1>();
    workers.reserve(args.columns);
    for (position.column = 0; position.column < args.columns; ++position.column)
      workers.emplace_back(args, position, shared);
    tile_ = workers.back().tile();
  }

  [[nodiscard]] const Tile& tile() const { return tile_; }

  template <class Body>
  void each(Body body) {
    const auto run = [&](auto& workers) __attribute__((flatten)) {
      for (auto& worker : workers) body(worker);
    };
    for (auto& band : bands_) std::visit(run, band);
  }

  void sync_block() const {}
  void sync_cluster() const {}
  void wait_for_start() const {}
  void wait_for_edges(int /*exchange*/) const {}

 private:
  template <int... I>
  static std::variant<std::vector<WorkerOf<Variant, I + 1>>...> band_of(std::integer_sequence<int, I...>);

  std::vector<decltype(band_of(std::make_integer_sequence<int, band_sizes<Variant>>()))> bands_;
  Tile tile_{};
};

template <class Variant>
void run_step_tile(const void* arguments, const Shape& shape, std::uint32_t index) {
  constexpr int largest = band_sizes<Variant>;
  const StepArgs& args = *static_cast<const StepArgs*>(arguments);
  const HostBlock block(shape, index);
  HostTeam<Variant> team;

  const auto add = [&](int size, auto position_of) {
    with_constant<1, largest>(size, [&](auto known) {
      const ThreadPosition position = position_of(known.value);
      team.template add<known.value>(args, position,
                                     block.shared<double>() + position.rank * args.shared_doubles);
    });
  };
  if constexpr (Variant::traits.cubic) {
    for (int rank = 0; rank < args.cluster; ++rank) {
      for (int band = 0; band < args.bands; ++band) {
        add(args.tables.groups[band].size, [&](int) {
          return ThreadPosition{tile_in_turn(block.index(), args.tiles), rank, band, 0};
        });
      }
    }
  } else {
    add(size_of_block<largest>(args, block.index()),
        [&](int size) { return position_in_class(args.classes[size - 1], block.index(), 0); });
  }
  run_steps<Variant>(team, args);
}

template <class Variant>
void run_vector_tile(const void* arguments, const Shape& shape, std::uint32_t index) {
  if constexpr (Variant::traits.cubic) {
    run_step_tile<Variant>(arguments, shape, index);
  } else {
    constexpr int largest = Variant::traits.largest;
    const StepArgs& args = *static_cast<const StepArgs*>(arguments);
    const HostBlock block(shape, index);
    with_constant<1, largest>(size_of_block<largest>(args, block.index()), [&](auto size) {
      sweep_tile<Variant, size.value>(args, position_in_class(args.classes[size.value - 1], block.index(), 0),
                                      block.shared<double>());
    });
  }
}

template <int Width, class... Variants>
std::array<StepCode, sizeof...(Variants)> vector_code() {
  return {
      StepCode{OnVectors<Variants, Width>::traits, nullptr, run_vector_tile<OnVectors<Variants, Width>>}...};
}

}  // namespace lockstep::teukolsky
