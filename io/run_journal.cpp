#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <lockstep/io/files.hpp>
#include <lockstep/io/run_journal.hpp>

namespace lockstep {
namespace {

constexpr std::size_t journal_buffer_bytes = std::size_t{1} << 20U;

/// Reads the first `bytes` of a journal in order.
class JournalCursor {
 public:
  JournalCursor(const Descriptor& file, const std::filesystem::path& name, std::int64_t bytes)
      : file_(file), name_(name), unread_(bytes) {
    lseek(file.get(), 0, SEEK_SET);
  }

  [[nodiscard]] bool at_end() const { return unread_ <= 0 && ready_.empty(); }

  /// At least one byte, and at most `most`.
  std::span<const std::byte> next(std::size_t most) {
    if (ready_.empty()) {
      buffer_.resize(std::clamp<std::int64_t>(unread_, 0, journal_buffer_bytes));
      if (buffer_.empty() || read_some(file_, name_, buffer_) != buffer_.size())
        throw InputError(name_.string() + " is damaged: it is cut short");
      unread_ -= std::ssize(buffer_);
      ready_ = std::as_bytes(std::span(buffer_));
    }
    const std::span<const std::byte> taken = ready_.first(std::min(most, ready_.size()));
    ready_ = ready_.subspan(taken.size());
    return taken;
  }

  void fill(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const std::span<const std::byte> piece = next(bytes.size());
      std::copy(piece.begin(), piece.end(), bytes.begin());
      bytes = bytes.subspan(piece.size());
    }
  }

  template <class Container>
  Container take(std::size_t count) {
    Container values(count, {});
    fill(std::as_writable_bytes(std::span(values)));
    return values;
  }
  std::uint64_t number() { return take<std::vector<std::uint64_t>>(1)[0]; }

 private:
  const Descriptor& file_;
  const std::filesystem::path& name_;
  std::int64_t unread_;
  std::string buffer_;
  std::span<const std::byte> ready_;
};

Sha256 hash_of_journal(const Descriptor& file, const std::filesystem::path& name,
                       const JournalExtent& extent) {
  Sha256 hash;
  for (JournalCursor in(file, name, extent.bytes); !in.at_end();) hash.add(in.next(journal_buffer_bytes));
  if (hash.so_far() != extent.hash)
    throw InputError(name.string() + " is damaged: it does not have its checksum");
  return hash;
}

}  // namespace

JournalReader::JournalReader(const Descriptor& file, std::filesystem::path name, const JournalExtent& extent)
    : file_(file), name_(std::move(name)), bytes_(extent.bytes) {
  hash_of_journal(file_, name_, extent);
}

void JournalReader::replay(Hdf5File& into) const {
  std::set<std::string> wanted;
  for (const Hdf5File::Dataset& dataset : into.created()) wanted.insert(dataset.name);
  JournalCursor in(file_, name_, bytes_);
  in.take<std::string>(journal_heading.size());
  while (!in.at_end()) {
    Blocks rows{{in.take<std::string>(in.number()), static_cast<Hdf5File::Element>(in.number()), {}},
                in.number()};
    Hdf5File::Dataset& dataset = rows.dataset;
    dataset.shape = in.take<Hdf5File::Extent>(in.number());
    dataset.chunk = in.take<Hdf5File::Extent>(dataset.shape.size());
    const bool is_wanted = wanted.contains(dataset.name);
    if (is_wanted && into.shape(dataset.name).at(0) != rows.first_row)
      throw InputError(fmt::format("{} does not continue the {} of its run file, which has been edited",
                                   name_.string(), dataset.name));
    if (is_wanted) into.resize(dataset.name, dataset.shape.at(0));
    rows.for_each([&](const Blocks::Block& block) {
      if (in.next(1)[0] == std::byte{0}) return;
      in.fill(block.bytes);
      if (is_wanted) into.write_bytes(dataset.name, block.start, block.count, block.bytes);
    });
  }
}

JournalWriter::JournalWriter(const std::filesystem::path& run_file, const JournalExtent& extent)
    : path_(run_file.string() + journal_suffix), bytes_(extent.bytes) {
  // A new journal is a new file, since a reader may still have the old one open.
  if (bytes_ == 0) unlink(path_.c_str());
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (file_.get() < 0 || ftruncate(file_.get(), bytes_) != 0) cannot_write(path_, errno);
  if (bytes_ == 0) {
    copy_permissions(run_file, file_);
    put(std::as_bytes(std::span(journal_heading)));
  } else {
    hash_ = hash_of_journal(file_, path_, extent);  // which reads to the end
  }
}

void JournalWriter::append(const Hdf5File& from, const Blocks& rows) {
  static_assert(sizeof(Hdf5File::Extent::value_type) == sizeof(std::uint64_t));
  const Hdf5File::Dataset& dataset = rows.dataset;
  if (rows.first_row == dataset.shape.at(0)) return;
  put(dataset.name.size());
  put(std::as_bytes(std::span(dataset.name)));
  put(static_cast<std::uint64_t>(dataset.element));
  put(rows.first_row);
  put(dataset.shape.size());
  put(std::as_bytes(std::span(dataset.shape)));
  put(std::as_bytes(std::span(dataset.chunk)));
  rows.read_each(from, [&](const Blocks::Block& block) {
    const bool is_stored = !is_all_zero(block.bytes);
    put(std::as_bytes(std::span(&is_stored, 1)));
    if (is_stored) put(block.bytes);
  });
}

void JournalWriter::put(std::uint64_t number) { put(std::as_bytes(std::span(&number, 1))); }

void JournalWriter::put(std::span<const std::byte> bytes) {
  pending_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (pending_.size() >= journal_buffer_bytes) drain();
}

void JournalWriter::drain() {
  write_all(file_, path_, pending_);
  hash_.add(std::as_bytes(std::span(pending_)));
  bytes_ += std::ssize(pending_);
  pending_.clear();
}

JournalExtent JournalWriter::commit() {
  drain();
  if (fsync(file_.get()) != 0) cannot_write(path_, errno);
  return {bytes_, hash_.so_far()};
}

}  // namespace lockstep
