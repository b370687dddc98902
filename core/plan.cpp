#include <fmt/format.h>

#include <lockstep/core/edges.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep {
namespace {

void validate(const Op& op) {
  const auto require = [&](bool holds, const char* complaint) {
    if (!holds) throw InputError(fmt::format("operation '{}' {}", op.name, complaint));
  };
  for (const auto* ranges : {&op.reads, &op.writes}) {
    for (const Range& range : *ranges) {
      require(range.buffer != nullptr, "names a range with no buffer");
      require(range.offset <= range.buffer->bytes() && range.bytes <= range.buffer->bytes() - range.offset,
              "names a range that runs past the end of its buffer");
    }
  }
  for (const Range& read : op.reads) {
    for (const Range& write : op.writes) {
      require(!read.overlaps(write), "writes what it reads: its threads would race; use a second buffer");
    }
  }
  if (std::holds_alternative<Copy>(op.what)) {
    require(op.reads.size() == 1 && op.writes.size() == 1 && op.reads[0].bytes == op.writes[0].bytes,
            "is a copy, which needs one range to read and one of the same size to write");
    require(op.reads[0].bytes > 0, "copies nothing, which a graph node cannot do");
  }
  if (const auto* call = std::get_if<Call>(&op.what)) {
    require(call->body && (call->body->enqueue || call->body->host), "is a call with nothing to call");
  }
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) {
    const Shape& shape = kernel->shape;
    require(shape.blocks > 0 && shape.threads > 0 && shape.cluster > 0 && shape.blocks % shape.cluster == 0,
            "needs at least one block and one thread, and a whole number of clusters");
  }
}

template <class... T>
void append(std::string& key, const T&... values) {
  (key.append(reinterpret_cast<const char*>(&values), std::as_bytes(std::span(&values, 1)).size()), ...);
}

// Addresses are safe in a key: its owner also holds the segment, which keeps those buffers alive.
void append_form(std::string& key, const Op& op) {
  append(key, op.what.index());
  if (const auto* kernel = std::get_if<Kernel>(&op.what))
    append(key, kernel->device, kernel->host, kernel->shape.cluster);
  if (const auto* call = std::get_if<Call>(&op.what)) append(key, call->body.get());
}

void append_buffers(std::string& key, const Op& op) {
  append(key, op.reads.size(), op.writes.size());
  for (const Range& range : op.reads) append(key, range.data(), range.bytes);
  for (const Range& range : op.writes) append(key, range.data(), range.bytes);
}

void append_arguments(std::string& key, const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) {
    append(key, kernel->shape, kernel->args.size());
    key.append(reinterpret_cast<const char*>(kernel->args.data()), kernel->args.size());
  }
}

}  // namespace

bool Op::same_work(const Op& other) const {
  if (what.index() != other.what.index()) return false;
  if (const auto* kernel = std::get_if<Kernel>(&what)) return *kernel == std::get<Kernel>(other.what);
  if (const auto* call = std::get_if<Call>(&what)) return call->body == std::get<Call>(other.what).body;
  return std::holds_alternative<Barrier>(what) || (reads == other.reads && writes == other.writes);
}

Segment::Segment(std::string name, std::vector<Op> ops, Launch launch) {
  for (const Op& op : ops) validate(op);
  const auto data = std::make_shared<Data>();
  data->name = std::move(name);
  data->ops = std::move(ops);
  data->launch = launch;
  data->edges = find_edges(data->ops);
  data->narrow_edges = data->ops.size() > graph_lanes ? find_edges(data->ops, graph_lanes) : data->edges;
  for (const Op& op : data->ops) {
    append_form(data->form.bytes, op);
    append_buffers(data->buffers.bytes, op);
    append_arguments(data->arguments.bytes, op);
    const auto* call = std::get_if<Call>(&op.what);
    if (call != nullptr) data->calls.push_back(&op);
    if (call != nullptr && !call->body->capturable && data->uncapturable == nullptr) data->uncapturable = &op;
  }
  for (const std::vector<int>& earlier : data->edges) {
    append(data->form.bytes, earlier.size());
    for (const int op : earlier) append(data->form.bytes, op);
  }
  for (Key* key : {&data->form, &data->buffers, &data->arguments})
    key->hash = std::hash<std::string>()(key->bytes);
  data_ = data;
}

Segment merge(std::span<const Plan> plans) {
  std::vector<Op> ops;
  for (const Plan& plan : plans) {
    for (const Segment& segment : plan) ops.insert(ops.end(), segment.ops().begin(), segment.ops().end());
  }
  return {"step", std::move(ops), Segment::Launch::graphed};
}

}  // namespace lockstep
