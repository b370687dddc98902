#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include <lockstep/capture/injected/window_maker.hpp>

namespace lockstep::record {
namespace {

/// The rows of a copy's source, without the gaps between them.
std::string source_of(const Transfer& copy) {
  std::string bytes;
  for (std::uint64_t slice = 0; slice < copy.depth; ++slice) {
    for (std::uint64_t row = 0; row < copy.height; ++row)
      bytes.append(
          pointer_at<char>(copy.from.address + (slice * copy.from.slice_rows + row) * copy.from.pitch),
          copy.width);
  }
  return bytes;
}

}  // namespace

WindowMaker::WindowMaker(std::int64_t first_step, TracedProgram& program)
    : window{first_step}, program_(program) {
  // Comparing it at every wait must stay cheap.
  std::uint64_t bytes_to_follow = std::uint64_t{1} << 21U;
  constexpr std::uint64_t most_unused_bytes = std::uint64_t{1} << 20U;
  std::vector<const Region*> regions = memory_.readable();
  std::ranges::stable_sort(regions, {}, &Region::bytes);
  for (const Region* region : regions) {
    const bool is_shared = memory_.is_shared(region->address);
    if (region->kind == Region::Kind::pinned && !is_shared && region->bytes > most_unused_bytes) continue;
    window.regions.emplace_back(*region).start = memory_.save(*region, {}, file_);
    if (is_shared && region->bytes <= bytes_to_follow) {
      followed_[region->address] = memory_.read(region->address, region->bytes);
      bytes_to_follow -= region->bytes;
    } else if (is_shared) {
      window.suspects.insert(
          "the host may write to managed or mapped memory, of which it has too much to follow");
    }
  }
  if (!followed_.empty() && !memory_.has_managed())
    window.suspects.insert("the host may write to mapped memory while kernels that use it are queued");
}

StreamOrder::Stream WindowMaker::key_of(CUstream stream) {
  using enum StreamOrder::Stream::Kind;
  if (stream == CU_STREAM_LEGACY) return {0, legacy};
  if (stream == CU_STREAM_PER_THREAD)
    return {std::hash<std::thread::id>()(std::this_thread::get_id()), blocking};
  unsigned flags = 0;
  LOCKSTEP_RECORDER_CALL(cuStreamGetFlags, stream, &flags);
  return {address_of(stream), (flags & CU_STREAM_NON_BLOCKING) != 0 ? non_blocking : blocking};
}

bool WindowMaker::is_followed(std::uint64_t address) const {
  const Allocation* allocation = memory_.at(address);
  return allocation != nullptr && followed_.contains(allocation->region.address);
}

Blob WindowMaker::keep_data(const std::string& bytes) {
  Blob& blob = data_[{bytes.size(), std::hash<std::string>()(bytes)}];
  if (blob.bytes == 0) {
    blob = file_.append(bytes);
    data_bytes_ += bytes.size();
  }
  return blob;
}

int WindowMaker::append(Operation operation, StreamOrder::Operations after,
                        const StreamOrder::Stream& stream) {
  Transfer& transfer = operation.transfer;
  if (operation.kind == Operation::Kind::kernel && kernels_.insert(operation.launch.kernel).second)
    program_.code.use_in_window(operation.launch.kernel, window);
  if (operation.kind == Operation::Kind::copy && transfer.from.memory != Transfer::Memory::device &&
      transfer.data.bytes == 0) {
    // Work that is ahead of the copy may still write what it reads.
    if (transfer.from.memory == Transfer::Memory::pinned) program_.while_idle([] {});
    transfer.data = keep_data(source_of(transfer));
  }
  if (operation.kind != Operation::Kind::host_call && !first_stream_) first_stream_ = stream;
  if (operation.kind != Operation::Kind::host_call && stream != first_stream_)
    window.has_several_streams = true;
  if (transfer.to.memory != Transfer::Memory::device) has_written_to_host_ = true;
  if (is_followed(transfer.to.address)) note_host_memory_in_use();
  operation.after = std::move(after);
  window.operations.push_back(std::move(operation));
  return static_cast<int>(window.operations.size()) - 1;
}

void WindowMaker::add(Operation operation, CUstream stream) {
  const StreamOrder::Stream key = key_of(stream);
  order_.queue(key, {append(std::move(operation), order_.ahead_of(key), key)});
}

void WindowMaker::read_uploads(const Executable& graph) {
  uploads_.clear();
  std::vector<const Transfer*> downloads;
  for (const Executable::Node& node : graph.nodes()) {
    if (!node.operation || !node.is_enabled) continue;
    const Transfer& copy = node.operation->transfer;
    const auto feeds_it = [&](const Transfer* other) {
      return other->to.address < copy.from.address + copy.span_of(copy.from) &&
             copy.from.address < other->to.address + other->span_of(other->to);
    };
    if (copy.from.memory != Transfer::Memory::device && !memory_.is_shared(copy.from.address) &&
        std::ranges::none_of(downloads, feeds_it))
      program_.while_idle([&] { uploads_[&node] = keep_data(source_of(copy)); });
    if (copy.to.memory != Transfer::Memory::device) downloads.push_back(&copy);
  }
}

void WindowMaker::add(const Executable& graph, CUstream stream) {
  window.obstacles.insert(graph.obstacles.begin(), graph.obstacles.end());
  window.suspects.insert(graph.suspects.begin(), graph.suspects.end());
  for (const Region& region : graph.allocations) {
    if (graph_allocations_.emplace(region.address, region.bytes).second) add_region(region);
  }
  const StreamOrder::Stream key = key_of(stream);
  const StreamOrder::Operations ahead = order_.ahead_of(key);
  std::vector<StreamOrder::Operations> ends;  // what is complete when each node is
  std::set<int> last(ahead.begin(), ahead.end());
  for (const Executable::Node& node : graph.nodes()) {
    std::set<int> after;
    if (node.flat.after.empty()) after.insert(ahead.begin(), ahead.end());
    for (const int earlier : node.flat.after) after.insert(ends[earlier].begin(), ends[earlier].end());
    StreamOrder::Operations& end = ends.emplace_back(after.begin(), after.end());
    if (!node.operation || !node.is_enabled) continue;
    for (const int earlier : after) last.erase(earlier);
    Operation operation = *node.operation;
    if (const auto upload = uploads_.extract(&node)) operation.transfer.data = upload.mapped();
    end = StreamOrder::Operations(1, append(std::move(operation), end, key));
    last.insert(end[0]);
  }
  order_.queue(key, {last.begin(), last.end()});
}

void WindowMaker::add(Operation operation, CUstream stream, Site::Kind kind, double seconds) {
  const CallStack stack = CallStack::here();
  const auto [entry, is_new] = sites_.try_emplace({kind, stack}, window.sites.size());
  if (is_new) window.sites.push_back({.kind = kind, .stack = stack.frames()});
  operation.site = entry->second;
  const bool waits = operation.waits;
  // A replay has one stream there, so it orders more than the program may have.
  order_.join_all();
  add(std::move(operation), stream);
  order_.join_all();
  Site& site = window.sites[entry->second];
  site.seconds += seconds;
  site.host_may_read = site.host_may_read || (waits && has_written_to_host_);
  if (waits && !window.has_several_streams) has_written_to_host_ = false;  // or the wait may be for another
}

void WindowMaker::add_region(const Region& region) {
  if (region.kind != Region::Kind::pinned) window.regions.push_back(region);
}

void WindowMaker::add_texture(const std::optional<Texture>& texture) {
  if (!texture) {
    window.obstacles.insert(uses_arrays);
    return;
  }
  const auto known = std::ranges::find(window.textures, texture->handle, &Texture::handle);
  if (known == window.textures.end()) return window.textures.push_back(*texture);
  if (*known != *texture)
    window.obstacles.insert("it makes its texture objects anew in the step, over other memory");
}

void WindowMaker::note_wait() {
  if (followed_.empty() || !is_host_memory_in_use_) return;
  is_host_memory_in_use_ = !program_.while_idle([&] {
    for (auto& [address, contents] : followed_) {
      if (is_followed(address)) contents = memory_.read(address, contents.size());
    }
  });
}

void WindowMaker::follow_host_writes() {
  if (is_host_memory_in_use_ || program_.captures > 0) return;
  for (auto& [address, before] : followed_) {
    if (!is_followed(address)) continue;  // it has been freed
    const std::string_view now = memory_.read(address, before.size());
    if (now == before) continue;
    const std::size_t first = std::ranges::mismatch(now, before).in1 - now.begin();
    const std::size_t end =
        std::mismatch(now.rbegin(), now.rend(), before.rbegin()).first.base() - now.begin();
    before = now;
    const std::uint64_t bytes = end - first;
    order_.join_all();
    const StreamOrder::Stream key = key_of(CU_STREAM_LEGACY);
    window.operations.push_back({.kind = Operation::Kind::copy,
                                 .transfer = {.from = {Transfer::Memory::pinned, 0, bytes, 1},
                                              .to = {memory_.kind_at(address), address + first, bytes, 1},
                                              .width = bytes,
                                              .data = keep_data(before.substr(first, bytes))},
                                 .after = order_.ahead_of(key)});
    order_.queue(key, {static_cast<int>(window.operations.size()) - 1});
    order_.join_all();
  }
}

bool WindowMaker::is_full() const {
  constexpr std::size_t most_operations = 200'000;
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30U;
  return window.operations.size() > most_operations || data_bytes_ > most_bytes;
}

Window WindowMaker::finish(bool has_left_loop) {
  const auto changes_nothing = [&](const Operation& last) {
    return last.kind == Operation::Kind::host_call ||
           (last.transfer.to.memory != Transfer::Memory::device && !is_followed(last.transfer.to.address));
  };
  while (has_left_loop && window.operations.size() > window.step_starts.back() + 1 &&
         changes_nothing(window.operations.back()))
    window.operations.pop_back();
  follow_host_writes();
  window.has_shared_memory = memory_.has_any_in_reach_of_host();
  if (window.has_shared_memory && followed_.empty())
    window.suspects.insert("kernels may read page-locked memory that the host writes");
  std::set<std::uint64_t> live;
  for (const Region* region : memory_.readable()) live.insert(region->number);
  for (Region& region : window.regions) {
    if (live.contains(region.number) &&
        (region.kind != Region::Kind::pinned || followed_.contains(region.address)))
      region.end = memory_.save(region, region.start, file_);
  }
  std::ranges::stable_sort(window.regions, {}, &Region::number);
  return std::move(window);
}

}  // namespace lockstep::record
