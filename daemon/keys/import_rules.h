// What keeps an envelope from being a bearer token: its writer's terms, and what the store
// remembers of a key that was imported before. docs/design/store.md gives the rules.
#pragma once

#include <string_view>
#include <vector>

#include "keys/key.h"
#include "store/store.h"

namespace pudica::keys {

// How the store's rows name a private key, whatever its ID.
std::string fingerprint_of(const PublicKey& key);

// The request with the envelope's terms filled in. Fails if it asks for more than they allow. The
// terms are authentic only once Factory::unwrap has taken the envelope.
Result<NewKey> apply_terms(NewKey request, std::string_view envelope, bool by_admin);

// For a key that is being destroyed: keeps its limits, in case its envelope or a backup
// brings it back.
void keep_limits(const Key& key, std::vector<store::Change>& changes);

// For a key out of a backup, which may be older than its limits: it gets the strictest of the
// backup's, the config's for its old ID and those that were kept for `id`.
Result<> tighten_recovered(store::Store& store, const Recovery& recovery, std::string_view id,
                           Key& key);

// For a key that is being added: gives it the limits that were kept, and notes its envelope as
// used.
Result<> apply_history(store::Store& store, const NewKey& request, Key& key,
                       std::vector<store::Change>& changes);

}  // namespace pudica::keys
