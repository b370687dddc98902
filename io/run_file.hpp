// How a run file reaches the disk, and the root attributes that every run file has.
#pragma once

#include <lockstep/io/output_file.hpp>
#include <lockstep/io/stored_run.hpp>

namespace lockstep {

/// A run file under construction, and the lock on it. It grows in a scratch file, which replaces the
/// destination at the end, and which is never trusted after a kill.
///
/// A checkpoint is a new file with the state. If the run has little else, that gets a copy of the rest and
/// replaces the destination. Otherwise the new rows go to the journal, and it replaces the journal's state.
class RunFile {
 public:
  /// The attribute `status`. A checkpoint is unfinished.
  enum class Status { unfinished, finished, failed };

  /// What the file says of how it was made.
  struct Origin {
    std::string resolved_case, strategy, device;
  };

  explicit RunFile(const OutputFile& output);

  [[nodiscard]] bool resumes() const { return resumes_; }

  /// Makes the scratch file, which is empty.
  Hdf5File& open(const Origin& origin);
  /// Once the scratch file has its datasets, fills them from the run that is resumed.
  void take_over_stored_run();

  /// Returns a file with empty datasets for the state, which the caller fills before it commits.
  Hdf5File& begin_checkpoint();
  void commit_checkpoint(std::int64_t steps_done, const std::string& state_hash);

  /// Once the scratch file has the state, moves it to the destination.
  void finish(std::int64_t steps_done, const std::string& state_hash, Status status);
  /// After a large write.
  void start_flush() const { scratch_->staged.start_flush(); }

 private:
  struct Draft {
    Draft(const Claim& claim, const std::string& suffix);
    void stamp(std::int64_t steps_done, const std::string& state_hash, Status status);

    StagedFile staged;
    Hdf5File data;
  };

  [[nodiscard]] bool is_mostly_state() const;
  void replace_destination(Draft& draft);
  void append_to_journal();
  void note_stored_rows();

  Claim claim_;
  bool resumes_;
  std::optional<Draft> scratch_, checkpoint_;
  bool checkpoint_is_whole_ = false;
  std::size_t added_bytes_ = 0;  ///< of the datasets that a user has added

  std::string identity_;                            ///< of the destination; empty until that is of this run
  std::map<std::string, std::size_t> stored_rows_;  ///< of each dataset, in the destination and the journal
  JournalExtent journal_extent_;
  std::optional<JournalWriter> journal_;
};

/// Renames a run file, with its journal, to the first free name of FILE.old1, FILE.old2 and so on.
std::filesystem::path set_aside(const std::filesystem::path& file);

}  // namespace lockstep
