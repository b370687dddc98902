#include <algorithm>

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include <lockstep/capture/record/json.hpp>

// NOLINTBEGIN(readability-identifier-naming): the names are the JSON library's
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& value) { to = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<T>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};
// NOLINTEND(readability-identifier-naming)

namespace lockstep {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallStack::Frame, symbol, file, offset)
namespace capture {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelParameter, offset, bytes)
}
}  // namespace lockstep

namespace lockstep::record {

using Json = nlohmann::json;

/// An enum is stored as the word at its place in the list. Any other word is an error.
#define LOCKSTEP_ENUM_WORDS(Enum, ...)                                                            \
  inline void to_json(Json& to, Enum value) {                                                     \
    to = std::array{__VA_ARGS__}.at(static_cast<std::size_t>(value));                             \
  }                                                                                               \
  inline void from_json(const Json& from, Enum& value) { /* NOLINT(bugprone-macro-parentheses) */ \
    const std::array words{__VA_ARGS__};                                                          \
    const auto word = std::ranges::find(words, from.get<std::string>());                          \
    if (word == words.end()) throw std::out_of_range("a kind is unknown");                        \
    value = static_cast<Enum>(word - words.begin());                                              \
  }

LOCKSTEP_ENUM_WORDS(Region::Kind, "device", "managed", "pinned", "variable")
LOCKSTEP_ENUM_WORDS(Transfer::Memory, "device", "pinned", "pageable")
LOCKSTEP_ENUM_WORDS(Operation::Kind, "kernel", "copy", "fill", "host call")
LOCKSTEP_ENUM_WORDS(Site::Kind, "wait", "copy to host", "copy to device", "allocation", "release",
                    "host function")

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Blob, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Module, cubin, portable)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, symbol, name, parameters, module, most_shared_bytes,
                                   shared_carveout, allows_large_clusters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, kind, address, bytes, number, symbol, module, start, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Texture, handle, address, format, channels, width, height, pitch,
                                   address_modes, filter_mode, flags, border)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelLaunch, kernel, dimensions, arguments, cluster, is_cooperative,
                                   priority)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Transfer::End, memory, address, pitch, slice_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Transfer, from, to, width, height, depth, data, value, value_bytes)

inline void to_json(Json& to, const Operation& operation) {
  to = {{"kind", operation.kind},
        {"after", operation.after},
        {"waits", operation.waits},
        {"site", operation.site}};
  if (operation.kind == Operation::Kind::kernel) {
    KernelLaunch launch = operation.launch;
    launch.arguments = boost::algorithm::hex_lower(launch.arguments);
    to["launch"] = launch;
  } else if (operation.kind != Operation::Kind::host_call) {
    to["transfer"] = operation.transfer;
  }
}

inline void from_json(const Json& from, Operation& operation) {
  from.at("kind").get_to(operation.kind);
  from.at("after").get_to(operation.after);
  from.at("waits").get_to(operation.waits);
  from.at("site").get_to(operation.site);
  if (operation.kind == Operation::Kind::kernel) {
    from.at("launch").get_to(operation.launch);
    operation.launch.arguments = boost::algorithm::unhex(operation.launch.arguments);
  } else if (operation.kind != Operation::Kind::host_call) {
    operation.transfer = from.at("transfer");
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, kind, where, stack, host_may_read, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Window, first_step, operations, step_starts, regions, textures, sites,
                                   obstacles, suspects, has_several_streams, has_shared_memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Form, kernels, steps, first_step, graphs, variants, is_in_window)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Change, kernel, parameter, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checksums::Array, number, bytes, sums)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checksums, step, arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Downloads, bytes, count, sums)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeBounds, least, most)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, launches, kernels, waits, copied_bytes, gpu_time,
                                   last_waits_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Period, launches, match)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedRun, command, gpu, compute_capability, memory_bandwidth, rank,
                                   exit_status, is_whole, modules, kernels, window, step_start, periods,
                                   steps, forms, steps_without_form, changes, totals, has_several_threads,
                                   step_seconds, host_seconds, checksums, at_end, downloads, left_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, kernel, range, period, first_step, window, stops, data_file,
                                   report_file)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, process, failure, run)

namespace {

std::string line_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string to_text(const Request& request) { return line_of(request); }
std::string to_text(const Report& report) { return line_of(report); }
std::string to_text(const RecordedRun& run) { return line_of(run); }

Request request_in(std::string_view text) { return Json::parse(text); }
Report report_in(std::string_view text) { return Json::parse(text); }
RecordedRun run_in(std::string_view text) { return Json::parse(text); }

}  // namespace lockstep::record
