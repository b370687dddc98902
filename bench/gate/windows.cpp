#include <fstream>

#include <lockstep/bench/gate/windows.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

Message describe(const Field& field) {
  return Message::array({field.name, field.row_values, static_cast<int>(field.type.scalar)});
}

}  // namespace

Message lead_window(Run& run, const Message& request) {
  run.advance(request.at("steps"));
  const std::string path = request.at("file");
  const Fields state = run.state();
  const Tolerance tolerance = state.at(0).tolerance.value_or(Tolerance());
  Message reply{{"step", run.step()}, {"relative", tolerance.relative}, {"absolute", tolerance.absolute}};
  std::ofstream file(path, std::ios::binary);
  for (const Field& field : state) {
    const std::vector<std::byte> bytes = field.array();
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    reply["arrays"].push_back(describe(field));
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
  for (Field& field : checkpoint.state) {
    std::vector<std::byte> bytes(field.row_values * bytes_of(field.type.scalar));
    if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
      throw EnvironmentError("cannot read " + path);
    field = Field::of_array(field.name, field.type, std::move(bytes));
    field.tolerance = {lead.at("relative"), lead.at("absolute")};  // base's, which head cannot widen
  }
  const std::optional<Difference> difference = follow(run, checkpoint);
  return {{"difference", difference ? difference->describe() : ""}};
}

}  // namespace lockstep
