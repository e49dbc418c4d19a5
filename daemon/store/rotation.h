// A rotation of the master key under way. It stages every row, resealed, in a space of its own, and
// then one commit switches to that space.
#pragma once

#include <span>
#include <string_view>

#include "store/tree/reader.h"

namespace pudica::store {

struct Rotation {
  std::string_view next_master;  // the engine's record of the next master key
  Header header;                 // which names that key
  Head head;                     // the current one, but with the new row space
  bool published = false;
  bool outcome_unknown = false;  // The staged rows may be the live ones, so they must stay.

  // It tags for the next master key.
  [[nodiscard]] Authenticator next_authenticator(MasterKeyHolder& holder) const {
    return {holder, header.store_id, next_master};
  }

  // The entries to stage for these rows. It takes their contents.
  Result<Writes> reseal(std::span<CheckedRow> rows, MasterKeyHolder& holder) const;
};

}  // namespace pudica::store
