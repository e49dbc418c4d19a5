// The key that a `pudica key` command is about.
#pragma once

#include <memory>
#include <string>

#include "cli/core/client.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli {

struct KeyArguments {
  static std::shared_ptr<KeyArguments> of(Command& command) {
    auto arguments = std::make_shared<KeyArguments>();
    command.option("ID", arguments->id, "The key's ID").required();
    command.option("--uid", arguments->uid, "Fail unless the key has this uid").placeholder("HEX");
    return arguments;
  }

  template <typename Request>
  Result<v1::Key> call(const Globals& globals, const std::string& method, Request request) const {
    request.mutable_key()->set_id(id);
    request.mutable_key()->set_uid(uid);
    return PUDICA_TRY(cli::call<v1::KeyResponse>(globals, method, request)).key();
  }

  std::string id;
  std::string uid;
};

}  // namespace pudica::cli
