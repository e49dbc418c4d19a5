// A key that comes out of a backup. Its envelope's terms carry all that its row held.
// docs/design/store.md gives the rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keys/catalog.h"
#include "keys/key.h"
#include "shared/envelope/terms.h"

namespace pudica::keys {

struct BackupSource {
  std::string store_id;
  int64_t create_time = 0;
  uint64_t generation = 0;
  std::string name;
  std::string opened_with;
};

// For a key's row in a backup, which is to come back under `id`.
Result<Terms> terms_of_recovery(const store::Row& row, std::string id, const BackupSource& source);

// Fills in the names and the chain that the request leaves out, from Arrival::recovery.
Result<> apply_recovery(NewKey& request);

// For a key that is being added. Fails if the store still has it, under its ID in the backup or
// under the one that it was last recovered to. Gives it its state and its strictest limits.
Result<> claim_recovery(store::Store& store, Catalog& catalog, const Recovery& recovery, Key& key,
                        const MayTake& may_take_key, std::vector<store::Change>& changes);

}  // namespace pudica::keys
