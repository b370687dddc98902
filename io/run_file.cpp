#include <array>
#include <numeric>

#include <fmt/format.h>

#include <lockstep/core/support/build_info.hpp>
#include <lockstep/io/attribute_checksum.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/run_file.hpp>

namespace lockstep {
namespace {

/// In the order in which they are removed: a journal without its state counts for nothing.
constexpr std::array journal_files{std::pair{journal_state_suffix, FileKind::run},
                                   std::pair{journal_suffix, FileKind::journal}};

}  // namespace

RunFile::Draft::Draft(const Claim& claim, const std::string& suffix)
    : staged(claim, suffix), data(staged.path(), Hdf5File::Mode::create, claim.path()) {}

void RunFile::Draft::stamp(std::int64_t steps_done, const std::string& state_hash, Status status) {
  data.set_attribute("status",
                     std::array{"unfinished", "finished", "failed"}.at(static_cast<std::size_t>(status)));
  data.set_attribute("steps_done", steps_done);
  data.set_attribute("state_hash", state_hash);
  write_attribute_checksum(data);
}

RunFile::RunFile(const OutputFile& output)
    : claim_(output, 0), resumes_(claim_.existed() && output.if_exists == IfExists::resume) {
  const auto beside = [&](const char* suffix) { return claim_.path().string() + suffix; };
  // A resume reads those, and --force must get past damaged ones.
  const bool has_all_three = claim_.existed() && std::filesystem::exists(beside(journal_suffix)) &&
                             std::filesystem::exists(beside(journal_state_suffix));
  for (const auto& [suffix, kind] : journal_files) {
    require_no_input(beside(suffix), output.inputs);
    if (!has_all_three && std::filesystem::exists(beside(suffix))) require_kind(beside(suffix), kind, false);
  }
}

Hdf5File& RunFile::open(const Origin& origin) {
  std::error_code ignored;
  std::filesystem::remove(claim_.path().string() + state_scratch_suffix,
                          ignored);  // a kill may have left one
  Hdf5File& data = scratch_.emplace(claim_, scratch_suffix).data;
  data.set_attribute("format_version", run_file_format);
  data.set_attribute("case", origin.resolved_case);
  data.set_attribute("strategy", origin.strategy);
  data.set_attribute("device", origin.device);
  data.set_attribute("version", build_info().version);
  return data;
}

void RunFile::take_over_stored_run() {
  const StoredRun stored(claim_.path());
  added_bytes_ = stored.copy_into(scratch_->data);
  identity_ = stored.identity();
  journal_extent_ = stored.journal();
  note_stored_rows();
}

void RunFile::note_stored_rows() {
  for (const Hdf5File::Dataset& dataset : scratch_->data.created())
    stored_rows_[dataset.name] = dataset.shape.at(0);
}

bool RunFile::is_mostly_state() const {
  std::size_t state = 0;
  std::size_t growing = 0;
  for (const Hdf5File::Dataset& dataset : scratch_->data.created()) {
    const std::size_t bytes =
        std::reduce(dataset.shape.begin(), dataset.shape.end(), dataset.element_bytes(), std::multiplies());
    if (is_state_dataset(dataset.name)) {
      state += bytes;
    } else if (dataset.grows) {
      growing += bytes;
    }
  }
  return 4 * (growing + added_bytes_) <= state;
}

Hdf5File& RunFile::begin_checkpoint() {
  const Hdf5File& source = scratch_->data;
  Hdf5File& data = checkpoint_.emplace(claim_, state_scratch_suffix).data;
  checkpoint_is_whole_ = identity_.empty() || is_mostly_state();
  for (const auto& [name, value] : source.attributes_set()) data.set_attribute(name, value);
  for (Hdf5File::Dataset dataset : source.created()) {
    const bool is_state = is_state_dataset(dataset.name);
    if (!is_state && !checkpoint_is_whole_) continue;
    if (dataset.grows) dataset.chunk[0] = even_piece(dataset.shape[0], dataset.chunk[0]);
    data.create(dataset);
    if (!is_state) copy_dataset(source, data, dataset);
  }
  return data;
}

void RunFile::commit_checkpoint(std::int64_t steps_done, const std::string& state_hash) {
  Draft& draft = *checkpoint_;
  if (!checkpoint_is_whole_) append_to_journal();
  draft.stamp(steps_done, state_hash, Status::unfinished);
  if (checkpoint_is_whole_) {
    draft.data.copy_missing(scratch_->data, {});
    replace_destination(draft);
  } else {
    draft.data.close();
    draft.staged.commit(journal_state_suffix);
  }
  note_stored_rows();
  checkpoint_.reset();
}

void RunFile::append_to_journal() {
  scratch_->staged.confirm();
  const std::string path = claim_.path();
  if (!journal_) {
    if (journal_extent_.bytes == 0) std::filesystem::remove(path + journal_state_suffix);  // of another run
    journal_.emplace(path, journal_extent_);
  }
  for (const Hdf5File::Dataset& dataset : scratch_->data.created()) {
    if (dataset.grows) journal_->append(scratch_->data, {dataset, stored_rows_.at(dataset.name)});
  }
  tie_to_journal(checkpoint_->data, identity_, journal_->commit());
}

void RunFile::replace_destination(Draft& draft) {
  identity_ = identity_of_run(draft.data);
  draft.data.close();
  scratch_->staged.confirm();
  draft.staged.commit();
  journal_.reset();
  journal_extent_ = {};
  for (const auto& [suffix, kind] : journal_files) {
    const std::filesystem::path file = claim_.path().string() + suffix;
    std::error_code error;
    if (std::filesystem::remove(file, error); error) cannot_write(file, error.value());
  }
}

void RunFile::finish(std::int64_t steps_done, const std::string& state_hash, Status status) {
  scratch_->stamp(steps_done, state_hash, status);
  replace_destination(*scratch_);
}

std::filesystem::path set_aside(const std::filesystem::path& file) {
  const Claim claim({file, FileKind::run, IfExists::resume}, 0);
  std::string aside;
  for (int number = 1; aside.empty() || std::filesystem::exists(aside); ++number)
    aside = fmt::format("{}.old{}", claim.path().string(), number);
  for (const char* suffix : {"", journal_suffix, journal_state_suffix}) {
    std::error_code error;
    std::filesystem::rename(claim.path().string() + suffix, aside + suffix, error);
    if (error && error != std::errc::no_such_file_or_directory) cannot_write(aside + suffix, error.value());
  }
  return aside;
}

}  // namespace lockstep
