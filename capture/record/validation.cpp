#include <algorithm>

#include <lockstep/capture/record/validation.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::record {
namespace {

/// No address, size or count comes near it, and sums of a few do not overflow.
constexpr std::uint64_t beyond_any = std::uint64_t{1} << 57U;

void require_sound(bool holds, const char* what) {
  if (!holds) throw InputError(std::string(what) + " is out of range");
}

bool is_count(std::int64_t count) { return static_cast<std::uint64_t>(count) < beyond_any; }
bool is_time(double seconds) { return seconds >= 0 && seconds < 1e9; }

void validate(const Kernel& kernel, const RecordedRun& run) {
  constexpr std::size_t most_bytes = 32'768;
  std::size_t end = 0;
  for (const auto& [offset, bytes] : kernel.parameters) {
    require_sound(offset >= end && offset <= most_bytes && bytes <= most_bytes, "a parameter");
    end = offset + bytes;
  }
  require_sound(kernel.module < run.modules.size(), "the module of a kernel");
}

void validate(const Region& region, const RecordedRun& run) {
  require_sound(region.bytes > 0 && region.bytes < beyond_any && region.address < beyond_any,
                "an allocation");
  require_sound(!region.module || *region.module < run.modules.size(), "the module of a variable");
  for (const std::vector<Blob>* chunks : {&region.start, &region.end}) {
    require_sound(chunks->empty() || chunks->size() == (region.bytes - 1) / Region::chunk_bytes + 1,
                  "the number of chunks");
    for (std::size_t i = 0; i < chunks->size(); ++i)
      require_sound((*chunks)[i].bytes == 0 || (*chunks)[i].bytes == region.bytes_of_chunk(i),
                    "the size of a chunk");
  }
}

void validate(const Transfer& transfer, Operation::Kind kind) {
  const auto real = [](std::uint64_t value) { return static_cast<double>(value); };
  for (const Transfer::End* end : {&transfer.from, &transfer.to}) {
    if (end == &transfer.from && kind == Operation::Kind::fill) continue;
    require_sound(transfer.width > 0 && transfer.height > 0 && transfer.depth > 0 &&
                      end->pitch >= transfer.width && end->slice_rows >= transfer.height &&
                      end->address < beyond_any &&
                      real(end->pitch) * real(end->slice_rows) * real(transfer.depth) < real(beyond_any),
                  "the size of a copy");
  }
  const bool has_data = kind == Operation::Kind::copy && transfer.from.memory != Transfer::Memory::device;
  require_sound(transfer.data.bytes == (has_data ? transfer.bytes() : 0), "the data of a copy");
  require_sound(transfer.value_bytes == 1 || transfer.value_bytes == 2 || transfer.value_bytes == 4,
                "the value of a fill");
}

void validate(const Window& window, const RecordedRun& run) {
  for (const Region& region : window.regions) validate(region, run);
  for (const Site& site : window.sites) require_sound(is_time(site.seconds), "the time of a call");
  for (const Operation& operation : window.operations) {
    const auto index = &operation - window.operations.data();
    require_sound(
        std::ranges::all_of(operation.after, [&](int earlier) { return earlier >= 0 && earlier < index; }),
        "an edge");
    require_sound(
        operation.site ? *operation.site < window.sites.size() : operation.kind != Operation::Kind::host_call,
        "the site of a call");
    if (const KernelLaunch& launch = operation.launch; operation.kind == Operation::Kind::kernel) {
      require_sound(launch.kernel < run.kernels.size() &&
                        launch.arguments.size() == run.kernels[launch.kernel].argument_bytes(),
                    "a launch");
    } else if (operation.kind != Operation::Kind::host_call) {
      validate(operation.transfer, operation.kind);
    }
  }
  const std::vector<std::size_t>& starts = window.step_starts;
  require_sound(!starts.empty() && starts[0] == 0 && std::ranges::is_sorted(starts) &&
                    starts.back() <= window.operations.size() && window.first_step > 0 &&
                    is_count(window.first_step),
                "the start of a step");
}

}  // namespace

void validate(RecordedRun& run, std::uint64_t data_bytes) {
  run.for_each_blob([&](const Blob& blob) {
    require_sound(blob.offset <= data_bytes && blob.bytes <= data_bytes - blob.offset, "a piece of data");
  });
  for (const Kernel& kernel : run.kernels) validate(kernel, run);
  validate(run.window, run);
  const auto is_kernel = [&](std::size_t index) { return index < run.kernels.size(); };
  constexpr std::int64_t most_graphs = 1 << 30;
  for (const Form& form : run.forms)
    require_sound(std::ranges::all_of(form.kernels, is_kernel) && form.steps > 0 && form.steps <= run.steps &&
                      is_count(form.first_step) && form.graphs >= 0 && form.graphs < most_graphs &&
                      form.variants > 0 && form.variants <= Form::most_variants,
                  "a form");
  require_sound(std::ranges::all_of(run.changes, is_kernel, &Change::kernel), "the kernel of an argument");
  const Totals& totals = run.totals;
  require_sound(std::ranges::all_of(std::array{run.steps, run.steps_without_form, totals.launches,
                                               totals.kernels, totals.waits, totals.copied_bytes},
                                    is_count),
                "a count");
  require_sound(is_time(run.step_seconds) && is_time(run.host_seconds), "the time of a step");
  require_sound(is_time(totals.gpu_time.least) && is_time(totals.gpu_time.most), "the GPU's time");
}

}  // namespace lockstep::record
