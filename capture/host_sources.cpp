#include <utility>

#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/recording.hpp>

namespace lockstep::capture {

void HostSources::check(const Capture& capture, std::int64_t step, const std::string& subject) {
  for (const Op& op : capture.segment.ops()) {
    const std::span<const std::byte> source = launch_node(op)->host_source;
    if (source.empty()) continue;
    const Source now{content_hash(source), step};
    const Source before =
        std::exchange(sources_.try_emplace({source.data(), source.size()}, now).first->second, now);
    bool is_reused = before.hash != now.hash && !host_waits_ && step - before.step <= 2;
    for (const SeenCalls::Upload& upload : capture.seen.uploads)
      is_reused = is_reused || (upload.source == source.data() && upload.bytes == source.size() &&
                                upload.hash != now.hash);
    if (is_reused) throw HazardError({Hazard::Kind::reused_host_memory, subject});
    if (before.hash == now.hash) continue;
    throw NotSupported(
        "it has a memcpy node from page-locked memory that the host changes between steps, which a graph "
        "would read too late; pass the value as an argument of a kernel, or keep it on the device");
  }
}

}  // namespace lockstep::capture
