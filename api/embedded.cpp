#include <fmt/format.h>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/embedded/steps.hpp>
#include <lockstep/core/cuda/context.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/support/text.hpp>

#if LOCKSTEP_CUDA
#include <cuda_runtime_api.h>
#endif

namespace lockstep {
namespace {

std::unique_ptr<embedded::Steps> steps_of(const Definition& definition, const EmbeddedOptions& options) {
  adopt::check_definition(definition);
  CaseFile file(adopt::default_case(definition), definition.name);
  for (const std::string& assignment : options.settings) file.set(assignment);
  const Settings settings = adopt::read_settings(definition, file);
  if (!definition.adopted) return embedded::defined_steps(definition, settings, options.strategy);
  const std::optional<std::string> why_no_gpu = try_select_device(current_device_index());
#if LOCKSTEP_CUDA
  if (!why_no_gpu) return embedded::adopted_steps(definition, settings, options);
#endif
  throw EnvironmentError(fmt::format("'{}' needs a GPU, but {}", definition.name, why_no_gpu.value()));
}

std::shared_ptr<embedded::Steps> tied_to_context(std::unique_ptr<embedded::Steps> steps) {
#if LOCKSTEP_CUDA
  const auto destroy = [context = cuda::Context::current()](embedded::Steps* owned) {
    if (!context.is_alive()) return owned->abandon();
    delete owned;
  };
  return {steps.release(), destroy};
#else
  return steps;
#endif
}

}  // namespace

Embedded::Embedded(const Definition& definition, const std::vector<std::string>& settings,
                   const std::string& strategy)
    : steps_(tied_to_context(steps_of(definition, {strategy, settings}))),
      has_per_thread_stream_(definition.adopted && definition.adopted->has_per_thread_stream) {}

Embedded::Embedded(const Adopted& program, const EmbeddedOptions& options)
    : steps_(tied_to_context(steps_of(definition_of(program), options))),
      has_per_thread_stream_(program.has_per_thread_stream) {}

Embedded::~Embedded() = default;
Embedded::Embedded(Embedded&&) noexcept = default;
Embedded& Embedded::operator=(Embedded&&) noexcept = default;

std::size_t Embedded::workspace_bytes() const { return steps_->workspace_bytes(); }

void Embedded::set_workspace(void* memory, std::size_t bytes) {
  steps_->set_workspace({static_cast<std::byte*>(memory), memory != nullptr ? bytes : 0});
}

void Embedded::warm_up() { steps_->warm_up(); }

std::int64_t Embedded::enqueue(CUstream_st* stream, std::int64_t steps) {
  if (steps < 0) throw InputError(fmt::format("enqueue cannot take {} steps", steps));
#if LOCKSTEP_CUDA
  if (stream == nullptr && has_per_thread_stream_) stream = cudaStreamPerThread;
#endif
  return steps_->enqueue(stream, steps);
}

bool Embedded::stopped() const { return steps_->stopped(); }

std::string Embedded::strategy() const { return steps_->strategy(); }

void* Embedded::data(const std::string& name) const {
  std::vector<std::string> names;
  for (const StateArray& array : steps_->solver().state) {
    if (array.name == name) return array.range.data();
    names.push_back(array.name);
  }
  throw InputError(fmt::format("the state has no array '{}'; {}", name, suggest(name, names)));
}

Fields Embedded::state() const {
  Fields fields;
  for (const StateArray& array : steps_->solver().state) {
    std::vector<std::byte> bytes(array.range.bytes);
    device_memory::download(array.range.data(), bytes);
    fields.push_back(Field::of_array(array.name, array.type, std::move(bytes)));
    fields.back().may_be_not_finite = array.may_be_not_finite;
  }
  return fields;
}

}  // namespace lockstep
