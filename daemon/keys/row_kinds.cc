#include "keys/row_kinds.h"

#include <algorithm>

#include "keys/key_row.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::keys {

using store::Kind;

Kind row_kind_of(store::Store& store, std::string_view id) {
  const Result<std::optional<store::Row>> row = store.get(Kind::kKey, id);
  return row.ok() && !*row ? Kind::kNewerKey : Kind::kKey;
}

Result<std::optional<store::Row>> get_key_row(store::Store& store, std::string_view id) {
  std::optional<store::Row> row = PUDICA_TRY(store.get(Kind::kKey, id));
  if (row || store.count(Kind::kNewerKey) == 0) return row;
  return store.get(Kind::kNewerKey, id);
}

Result<std::vector<store::Row>> list_key_rows(store::Store& store, std::string_view prefix,
                                              std::string_view after, size_t limit) {
  std::vector<store::Row> rows =
      PUDICA_TRY(rows_with_prefix(store, Kind::kKey, prefix, after, limit));
  if (store.count(Kind::kNewerKey) == 0) return rows;
  for (store::Row& row :
       PUDICA_TRY(rows_with_prefix(store, Kind::kNewerKey, prefix, after, limit))) {
    const auto place = std::ranges::lower_bound(rows, row.name, {}, &store::Row::name);
    if (place == rows.end() || place->name != row.name) {
      rows.insert(place, std::move(row));
    } else {
      log_seldom(cat("an older daemon gave the ID ", quote(row.name),
                     " to a second key; destroy that one to get the first one back"));
    }
  }
  rows.resize(std::min(rows.size(), limit));
  return rows;
}

}  // namespace pudica::keys
