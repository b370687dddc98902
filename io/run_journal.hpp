// FILE.h5.journal: the rows that the datasets of a run have gained since FILE.h5 was written. It is only ever
// appended to. FILE.h5.journal-state, an HDF5 file, has the last state and says how much of the journal
// counts.
//
// After its heading come records. Each has a dataset's name, element type, first row, shape and chunk, with
// lengths before the name and the shape, as 64-bit little-endian numbers. Each of its `Blocks` follows: a
// byte 0 if it is all zero, or else a byte 1 and the block.
#pragma once

#include <lockstep/core/support/process.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/blocks.hpp>

namespace lockstep {

inline constexpr std::string_view journal_heading = "lockstep journal, format_version 1\n";
inline constexpr const char* journal_suffix = ".journal";
inline constexpr const char* journal_state_suffix = ".journal-state";

/// The part of a journal that counts. A kill may have left more after it.
struct JournalExtent {
  std::int64_t bytes = 0;
  std::string hash{};  ///< their SHA-256
};

class JournalReader {
 public:
  /// Reads it once, and throws `InputError` unless it has the hash.
  JournalReader(const Descriptor& file, std::filesystem::path name, const JournalExtent& extent);

  /// Extends the datasets that `into` has created with their rows, and passes over the others.
  void replay(Hdf5File& into) const;

 private:
  const Descriptor& file_;
  std::filesystem::path name_;
  std::int64_t bytes_;
};

class JournalWriter {
 public:
  /// Continues after `extent`, or starts a new file if that is empty.
  JournalWriter(const std::filesystem::path& run_file, const JournalExtent& extent);

  void append(const Hdf5File& from, const Blocks& rows);
  /// Flushes it to the disk.
  JournalExtent commit();

 private:
  void put(std::span<const std::byte> bytes);
  void put(std::uint64_t number);
  void drain();

  std::filesystem::path path_;
  Descriptor file_;
  std::int64_t bytes_;
  Sha256 hash_;
  std::string pending_;
};

}  // namespace lockstep
