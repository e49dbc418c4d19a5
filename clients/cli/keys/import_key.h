// How the CLI gets a private key into the store.
#pragma once

#include <string_view>

#include "cli/core/client.h"
#include "pudica/v1/keys.pb.h"
#include "shared/base/openssl.h"
#include "shared/envelope/import_offer.h"
#include "shared/envelope/terms.h"

namespace pudica::cli {

// Fails if the client has pinned a store, and that has not signed the import key.
Result<ImportOffer> fetch_import_offer(Client& client);

Terms terms_of(const std::string& id, const v1::KeySettings& settings);

// Sends `key` in an envelope that is bound to the request's ID, operations and limits. The key is
// gone again before the request is sent. A flaw in the key is blamed on the file `source`, if it is
// named.
Result<v1::Key> import_key(Client& client, Pkey key, v1::ImportKeyRequest request,
                           std::string_view source = {});

// For a request that has its envelope. Both calls make up a request ID if there is none.
Result<v1::Key> import_envelope(Client& client, v1::ImportKeyRequest request);

// Adds the file's name to an error about its contents.
Error blame_file(std::string_view path, Error error);

}  // namespace pudica::cli
