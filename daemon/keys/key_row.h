// A key as rows of the store. proto/pudica/v1/stored_key.proto has the format.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "keys/key.h"
#include "store/store.h"

namespace pudica::keys {

Result<Key> key_of_row(const store::Row& row);

// Adds the changes that turn `before` into `after`, with its indexes. Null stands for no key.
// Of two changes to one row, a write wins over a removal: that is how a label moves.
void add_changes(const Key* before, const Key* after, std::vector<store::Change>& changes);

// Tells every node that the key is stopped, and in which state, for the requests that hold it.
store::Change recall_of(std::string_view id, State state);
std::pair<std::string_view, State> parse_recall(std::string_view name);

// Its rows are in the order of their claims, and end with '/' and the key's ID.
std::string pkcs11_id_row(const Key& key);

// How the names of index rows begin.
std::string pkcs11_id_prefix(std::string_view pkcs11_id);
std::string other_label_prefix(std::string_view label);
std::string other_pkcs11_id_prefix(std::string_view pkcs11_id);
std::string deletion_prefix(int64_t destroy_time);

// Up to `limit` rows whose names, which are ASCII, start with `prefix` and follow `after`.
Result<std::vector<store::Row>> rows_with_prefix(store::Store& store, store::Kind kind,
                                                 std::string_view prefix, std::string_view after,
                                                 size_t limit);

}  // namespace pudica::keys
