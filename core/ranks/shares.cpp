#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

#include <fmt/format.h>

#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/support/sha256.hpp>

namespace lockstep {
namespace {

/// Also visits the rows that are empty, in pieces of zeros, if `with_zeros`.
void visit_pieces(const Ranks& ranks, const Fields& share, bool with_zeros,
                  const std::function<void(const Piece&)>& visit) {
  std::vector<double> received;
  for (std::size_t field = 0; field < share.size(); ++field) {
    if (!share[field].type.as_doubles || share[field].snapshot) {
      share[field].for_each_part([&](const Field& part, std::size_t first) {
        visit(part.type.as_doubles ? Piece{field, 0, first, part.rows[0].values}
                                   : Piece{field, 0, first, {}, part.bytes});
      });
      continue;
    }
    const std::vector<std::size_t> sizes = ranks.from_all(share[field].row_values);
    for (std::size_t row = 0; row < share[field].rows.size(); ++row) {
      const std::vector<double>& own = share[field].rows[row].values;
      if (!ranks.leads()) ranks.send(0, std::as_bytes(std::span(own)));
      if (!ranks.leads() || (own.empty() && !with_zeros)) continue;
      std::size_t first = 0;
      for (int rank = 0; rank < ranks.count(); first += sizes[rank++]) {
        const bool at_hand = rank == 0 && !own.empty();
        if (!at_hand) received.assign(sizes[rank], 0.0);
        if (rank > 0 && !own.empty()) ranks.receive(rank, std::as_writable_bytes(std::span(received)));
        visit({field, row, first, at_hand ? own : received});
      }
    }
  }
}

}  // namespace

void for_each_piece(const Ranks& ranks, const Fields& share, const std::function<void(const Piece&)>& visit) {
  visit_pieces(ranks, share, false, visit);
}

std::size_t whole_row_values(const Ranks& ranks, const Field& share) {
  const std::vector<std::size_t> sizes = ranks.from_all(share.row_values);
  return std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
}

Fields gather(const Ranks& ranks, const Fields& share) {
  Fields whole;
  for (const Field& field : share) {
    whole.push_back({field.name, whole_row_values(ranks, field), field.is_complex, {}, field.element});
    for (const Field::Row& row : field.rows) whole.back().rows.push_back({row.label, {}});
  }
  for_each_piece(ranks, share, [&](const Piece& piece) {
    std::vector<double>& values = whole[piece.field].rows[piece.row].values;
    values.reserve(whole[piece.field].row_values);
    values.insert(values.end(), piece.values.begin(), piece.values.end());
  });
  return ranks.leads() ? whole : Fields();
}

std::string state_hash(const Ranks& ranks, const Fields& share) {
  static_assert(std::endian::native == std::endian::little);
  Sha256 hash;
  visit_pieces(ranks, share, true,
               [&](const Piece& piece) { hash.add(std::as_bytes(piece.values)).add(piece.bytes); });
  return ranks.texts_from_all(hash.finish()).front();
}

std::string NotFinite::describe(const Fields& fields) const {
  return fmt::format("{} is {}", fields.at(field).describe(row, index), value);
}

std::optional<NotFinite> find_not_finite(const Ranks& ranks, const Fields& share, BadValues bad_values) {
  const auto is_bad = [=](double x) {
    return !std::isfinite(x) && (bad_values == BadValues::not_finite || std::isnan(x));
  };
  std::optional<NotFinite> own;
  for (std::size_t field = 0; field < share.size(); ++field) {
    if (share[field].may_be_not_finite) continue;
    const std::vector<std::size_t> sizes = ranks.from_all(share[field].row_values);
    const std::size_t first = std::accumulate(sizes.begin(), sizes.begin() + ranks.index(), std::size_t{0});
    if (own || !is_floating(share[field].type.scalar)) continue;
    if (const auto& least = share[field].least_finite) {
      if (is_bad(least->second)) own = {field, 0, first + least->first, least->second};
      if (own || std::isfinite(least->second)) continue;
    }
    share[field].for_each_part([&](const Field& part, std::size_t offset) {
      for (std::size_t row = 0; !own && row < part.rows.size(); ++row) {
        const std::vector<double>& values = part.rows[row].values;
        const auto bad = std::find_if(values.begin(), values.end(), is_bad);
        if (bad != values.end()) own = {field, row, first + offset + (bad - values.begin()), *bad};
      }
    });
  }
  std::optional<NotFinite> earliest;
  for (const std::optional<NotFinite>& found : ranks.from_all(own)) {
    if (found && (!earliest || std::tie(found->field, found->row) < std::tie(earliest->field, earliest->row)))
      earliest = found;
  }
  return earliest;
}

void collect_rows(const Ranks& ranks, Field& field) {
  std::string held;
  for (const Field::Row& row : field.rows) held += row.values.empty() ? '-' : '+';
  const std::vector<std::string> holders = ranks.texts_from_all(held);
  for (int rank = 1; rank < ranks.count(); ++rank) {
    for (std::size_t row = 0; row < field.rows.size(); ++row) {
      if (holders[rank][row] != '+') continue;
      std::vector<double>& values = field.rows[row].values;
      if (ranks.leads()) {
        values.resize(field.row_values);
        ranks.receive(rank, std::as_writable_bytes(std::span(values)));
      } else if (rank == ranks.index()) {
        ranks.send(0, std::as_bytes(std::span(values)));
        values.clear();
      }
    }
  }
}

}  // namespace lockstep
