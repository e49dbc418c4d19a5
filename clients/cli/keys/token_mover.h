// Brings a SoftHSM2 token's objects into the store, each once however often it is run.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "cli/core/client.h"
#include "cli/softhsm/inventory.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli {

struct MoveOptions {
  std::string prefix;  // of the new keys' IDs
  bool allow_decrypt = false;
};

class TokenMover {
 public:
  // Learns what the store has, as far as the caller may read it.
  static Result<TokenMover> connect(const Globals& globals, const MoveOptions& options);

  // Settles every item. One that fails does not stop the others.
  void move_all(const softhsm::Token& token, softhsm::Inventory& inventory);

 private:
  using Item = softhsm::Item;

  TokenMover(Client client, MoveOptions options)
      : client_(std::move(client)), options_(std::move(options)) {}

  Result<> survey();
  void remember(v1::Key key);
  Result<std::string> suggest_id(const std::string& wish);

  void move_key(const softhsm::Token& token, softhsm::Inventory& inventory, Item& item);
  Result<> add_key(Item& item, Pkey key, const softhsm::Companions& companions);
  Result<> complete_key(const v1::Key& stored, const Item& item,
                        const softhsm::Companions& companions);
  Result<> add_certificate(Item& item);
  // Settles the item if `step` fails, or if the daemon has been lost.
  void attempt(Item& item, const std::function<Result<>()>& step);

  Client client_;
  MoveOptions options_;
  std::map<std::string, v1::Key> keys_;  // by their public keys
  std::set<std::string> earlier_labels_;
  std::set<std::string> certificate_ids_;
  std::optional<Error> lost_;
};

}  // namespace pudica::cli
