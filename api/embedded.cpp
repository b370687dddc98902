#include <fmt/format.h>

#include <lockstep/adopt/run.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/embedded.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {
namespace {

using Cause = CaptureNotSupported::Cause;

Settings settings_of(const Definition& definition, const std::vector<std::string>& assignments) {
  adopt::check_definition(definition);
  if (definition.adopted) throw InputError("an adopted program cannot be embedded: call its step yourself");
  CaseFile file(adopt::default_case(definition), definition.name);
  for (const std::string& assignment : assignments) file.set(assignment);
  return adopt::read_settings(definition, file);
}

StrategyKind kind_of(const std::string& name) {
  const Registry registry(current_device_index());
  const StrategyKind& kind = registry.find(name);
  if (kind.target.place != Place::device || kind.target.grain != Grain::fine || kind.only_calls ||
      kind.target.user_code == UserCode::relaunched)
    throw NotSupported("strategy '" + name +
                       "' cannot be embedded: it needs one that queues unfused plans on a GPU");
  return kind;
}

}  // namespace

struct Embedded::Parts {
  Definition definition;
  Settings settings;
  StrategyKind kind;
  Solver solver{};
  std::unique_ptr<Strategy> strategy{};  ///< its graphs go before the solver's arrays
  std::size_t needed = 0;
  std::span<std::byte> workspace{};  ///< the caller's
  bool moved = false;                ///< the solver is not yet built on `workspace`
  bool warm = false;

  void build() {
    const ScratchArena arena(Place::device, workspace);
    solver = adopt::build(definition, settings);
    needed = arena.bytes_needed();
    strategy = kind.make();
    moved = false;
    const std::int64_t no_steps = 0;
    if (solver.step_number.size() > 0)
      strategy->write(std::as_bytes(std::span(&no_steps, 1)), solver.step_number.range(0, 1));
  }

  [[nodiscard]] std::vector<Range> kept_ranges() const {
    std::vector<Range> ranges;
    ranges.reserve(solver.state.size() + 1);
    for (const StateArray& array : solver.state) ranges.push_back(array.range);
    if (solver.step_number.size() > 0) ranges.push_back(solver.step_number.range(0, 1));
    return ranges;
  }

  void require_room() const {
    if (workspace.data() == nullptr || workspace.size() >= needed) return;
    throw CaptureNotSupported(
        Cause::workspace_too_small,
        fmt::format("the workspace would have to grow from {} to {} bytes; pass a larger one",
                    workspace.size(), needed));
  }

  void require_capturable() const {
    if (kind.makes_graphs) {
      throw CaptureNotSupported(
          Cause::strategy_makes_graphs,
          "strategy '" + kind.name + "' manages its own graphs, so it cannot be captured; use 'stream'");
    }
    for (const Segment& segment : solver.step) {
      if (const Op* op = segment.uncapturable())
        throw CaptureNotSupported(Cause::operation_not_capturable,
                                  "operation '" + op->name + "' cannot be captured");
    }
    require_room();
    if (!warm)
      throw CaptureNotSupported(Cause::not_warmed_up,
                                "the solver is not warmed up: call warm_up() before the capture begins");
  }
};

Embedded::Embedded(const Definition& definition, const std::vector<std::string>& settings,
                   const std::string& strategy)
    : parts_(
          std::make_unique<Parts>(Parts{definition, settings_of(definition, settings), kind_of(strategy)})) {
  parts_->strategy = parts_->kind.make();  // says why there is no GPU, before the first allocation fails
  parts_->build();
}

Embedded::~Embedded() = default;
Embedded::Embedded(Embedded&&) noexcept = default;
Embedded& Embedded::operator=(Embedded&&) noexcept = default;

std::size_t Embedded::workspace_bytes() const { return parts_->needed; }

void Embedded::set_workspace(void* memory, std::size_t bytes) {
  parts_->workspace = {static_cast<std::byte*>(memory), memory != nullptr ? bytes : 0};
  parts_->moved = true;
  parts_->warm = false;
}

void Embedded::warm_up() {
  Parts& parts = *parts_;
  parts.require_room();
  parts.strategy->wait();
  const Snapshot saved(parts.kept_ranges());
  if (parts.moved) parts.build();
  const auto restore = [&] {
    parts.strategy->wait();
    const std::vector<Range> ranges = parts.kept_ranges();
    for (std::size_t i = 0; i < ranges.size(); ++i) saved.restore(i, ranges[i]);
  };
  restore();
  parts.strategy->submit(parts.solver.step);
  restore();
  parts.warm = true;
}

void Embedded::enqueue(CUstream_st* stream) {
  if (is_capturing(stream)) {
    parts_->require_capturable();
  } else if (!parts_->warm) {
    synchronize(stream);
    warm_up();
  }
  parts_->strategy->submit_to(stream, parts_->solver.step);
}

void* Embedded::data(const std::string& name) const {
  std::vector<std::string> names;
  for (const StateArray& array : parts_->solver.state) {
    if (array.name == name) return array.range.data();
    names.push_back(array.name);
  }
  throw InputError(fmt::format("the state has no array '{}'; {}", name, suggest(name, names)));
}

Fields Embedded::state() const {
  Fields fields;
  for (const StateArray& array : parts_->solver.state) {
    fields.push_back(Field::of_array(array.name, array.type, parts_->strategy->read<std::byte>(array.range)));
    fields.back().may_be_not_finite = array.may_be_not_finite;
  }
  return fields;
}

}  // namespace lockstep
