// A token's objects, what belongs to which key, and what became of each.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/softhsm/token.h"

namespace pudica::cli::softhsm {

enum class Fate : uint8_t {
  kOpen,
  kMoved,
  kPresent,  // Pudica had it already.
  kLeft,     // Pudica does not hold such a thing, or was not told to.
  kFailed,   // Another run may move it.
};

struct Item {
  void settle(Fate outcome, std::string note) {
    fate = outcome;
    notes = {std::move(note)};
  }

  std::string file;
  std::optional<Object> object;  // Absent if the file could not be read.
  Certificate certificate;
  Fate fate = Fate::kOpen;
  std::string key_id;  // of the key in Pudica that it is part of
  std::vector<std::string> notes;
};

// What Pudica keeps in one record with a private key.
struct Companions {
  Item* public_key = nullptr;
  Item* certificate = nullptr;
  std::vector<std::string> chain;  // That certificate and its issuers, in DER.
};

class Inventory {
 public:
  // A file that cannot be read becomes an item that has failed.
  static Result<Inventory> read(const Token& token);

  // Private keys first, and each class in the order of its labels.
  std::vector<Item>& items() { return items_; }
  std::vector<Item*> open_items(ObjectClass object_class);

  // Among the open items. Where several fit the key, one with its CKA_ID wins, and then the
  // certificate that expires last. If `key` is null, only the CKA_ID counts.
  Companions companions_of(const Object& private_key, const EVP_PKEY* key);

 private:
  std::vector<Item> items_;
};

}  // namespace pudica::cli::softhsm
