// Which kind of row holds a key.
//
// The first release would call a key of a type that it lacks damaged, and offer to destroy it. So
// such keys lie in rows of a kind that it never reads, but backs up and restores like any other.
// It cannot be kept from giving their IDs to keys of its own. Its key then comes first, so that
// an ID means one key on every node.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace pudica::keys {

// The kind of the row which get_key_row() finds, or finds damaged.
store::Kind row_kind_of(store::Store& store, std::string_view id);

// As Store::get and rows_with_prefix, over both kinds.
Result<std::optional<store::Row>> get_key_row(store::Store& store, std::string_view id);
Result<std::vector<store::Row>> list_key_rows(store::Store& store, std::string_view prefix,
                                              std::string_view after, size_t limit);

}  // namespace pudica::keys
