// The key that a `pudica key` command is about: its ID, or else --label.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/core/client.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli {

// Such a key signs a message, where the others sign its digest.
inline bool is_ed25519(const v1::Key& key) { return key.type() == "ed25519"; }

struct KeyArguments : KeyChoice {
  static std::shared_ptr<KeyArguments> of(Command& command) {
    auto arguments = without_label(command);
    command.option("--label", arguments->label, "The key's label, instead of its ID");
    return arguments;
  }

  // For a command that has a --label of its own.
  static std::shared_ptr<KeyArguments> without_label(Command& command) {
    auto arguments = std::make_shared<KeyArguments>();
    command.option("ID", arguments->id, "The key's ID").placeholder("");
    command.option("--uid", arguments->uid, "Fail unless the key has this uid").placeholder("HEX");
    return arguments;
  }

  // For a command with operands after ID. Under --label, what was taken for the ID is their first.
  void give_back_operand(std::vector<std::string>& operands) {
    if (label && id) operands.insert(operands.begin(), *std::exchange(id, std::nullopt));
  }

  template <typename Response = v1::KeyResponse, typename Request>
  Result<Response> ask(const Globals& globals, const std::string& method, Request request) const {
    if (id.has_value() == label.has_value()) return usage_error("give the key's ID or its --label");
    PUDICA_TRY(fill(*request.mutable_key()));
    return cli::call<Response>(globals, method, request);
  }

  template <typename Request>
  Result<v1::Key> call(const Globals& globals, const std::string& method, Request request) const {
    return PUDICA_TRY(ask(globals, method, std::move(request))).key();
  }
};

}  // namespace pudica::cli
