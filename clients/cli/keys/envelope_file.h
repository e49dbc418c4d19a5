// An envelope that is written to a file, for a store that need not be within reach.
#pragma once

#include <string>
#include <string_view>

#include "cli/core/command.h"
#include "shared/envelope/import_offer.h"

namespace pudica::cli {

// With its store's signature, which a client that has pinned the store asks for.
std::string signed_offer_as_pem(const ImportOffer& offer);

struct EnvelopeFile {
  // Adds --import-key, --fingerprint and -o.
  void add_options(Command& command, bool required);

  // The import key, which must pass each check that was asked for, and one at least. It also
  // fails if the output exists.
  Result<std::string> read_recipient(const Globals& globals) const;
  Result<> write(std::string_view envelope) const;

  std::string import_key;
  std::string fingerprint;
  std::string output;
};

}  // namespace pudica::cli
