#include <fstream>

#include <lockstep/bench/gate/windows.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

Message describe(const Field& field) {
  return Message::array({field.name, field.row_values, static_cast<int>(field.type.scalar)});
}

std::optional<Tolerance> tolerance_in(const Message& lead, std::size_t array) {
  if (!lead.contains("tolerances")) return Tolerance{lead.at("relative"), lead.at("absolute")};
  const Message& own = lead.at("tolerances").at(array);
  return own.is_null() ? std::nullopt : std::optional(Tolerance{own.at(0), own.at(1)});
}

}  // namespace

Message lead_window(Run& run, const Message& request) {
  run.advance(request.at("steps"));
  const std::string path = request.at("file");
  const Checkpoint end = run.save().get();
  // Release 0.1.0 knows one tolerance for all arrays.
  const Tolerance tolerance = end.state.at(0).tolerance.value_or(Tolerance());
  Message reply{{"step", end.step},
                {"relative", tolerance.relative},
                {"absolute", tolerance.absolute},
                {"other_bytes", Message::array()}};
  std::ofstream file(path, std::ios::binary);
  const auto write = [&](const std::vector<std::byte>& bytes) {
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
  for (const Field& field : end.state) {
    write(field.array());
    reply["arrays"].push_back(describe(field));
    reply["tolerances"].push_back(
        field.tolerance ? Message::array({field.tolerance->relative, field.tolerance->absolute}) : Message());
  }
  for (std::size_t i = 0; !end.holds_addresses && i < end.other_arrays.size(); ++i) {
    write(end.other_arrays[i]);
    reply["other_bytes"].push_back(end.other_arrays[i].size());
  }
  if (!file.flush()) throw EnvironmentError("cannot write " + path);
  return reply;
}

Message follow_window(Run& run, const Message& request) {
  const Message& lead = request.at("lead");
  const std::string path = request.at("file");
  Checkpoint checkpoint{lead.at("step"), run.state()};
  Message arrays;
  for (const Field& field : checkpoint.state) arrays.push_back(describe(field));
  if (arrays != lead.at("arrays")) return {{"difference", "the names, sizes or types of its arrays"}};

  std::ifstream file(path, std::ios::binary);
  const auto read = [&](std::size_t size) {
    std::vector<std::byte> bytes(size);
    if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
      throw EnvironmentError("cannot read " + path);
    return bytes;
  };
  for (Field& field : checkpoint.state) {
    field = Field::of_array(field.name, field.type, read(field.row_values * bytes_of(field.type.scalar)));
    field.tolerance =
        tolerance_in(lead, &field - checkpoint.state.data());  // base's, which head cannot widen
  }
  for (const std::size_t size : lead.at("other_bytes")) checkpoint.other_arrays.push_back(read(size));
  const std::optional<Difference> difference = follow(run, checkpoint);
  return {{"difference", difference ? difference->describe() : ""}};
}

}  // namespace lockstep
