// Calls the daemon's gRPC API.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/core/command.h"
#include "common/client_config.h"
#include "shared/base/deadline.h"

namespace google::protobuf {
class Message;
}
namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc
namespace pudica::v1 {
class KeyRef;
}

namespace pudica::cli {

Result<client::Config> load_config(const Globals& globals);
// For a command that works only on the daemon's own host.
Result<std::string> local_socket(const Globals& globals);

// An endpoint that hangs must leave time for those after it, so each gets its share of what is
// left.
void give_share(grpc::ClientContext& context, Clock::time_point deadline, size_t endpoints_left);
// Whether the next endpoint should be tried.
bool fails_over(const grpc::Status& status);

// A call goes to the endpoint that answered last, and on to the others, all within one timeout.
class Client {
 public:
  using Message = google::protobuf::Message;

  static Result<Client> connect(const Globals& globals);

  // `method` is as in pudica.proto: client.call<v1::Status>("GetStatus", v1::GetStatusRequest()).
  template <typename Response>
  Result<Response> call(const std::string& method, const Message& request) {
    Response response;
    PUDICA_TRY(call(method, request, response));
    return response;
  }
  Result<> call(const std::string& method, const Message& request, Message& response);

  // For a method that streams its answer: calls `on_response` each time that `response` is new.
  // It has no deadline, and does not fail over once a response has come.
  Result<> stream(const std::string& method, const Message& request, Message& response,
                  const std::function<Result<>()>& on_response);

  // For a look-up and the use that follows it, which otherwise goes to an endpoint of its own.
  void settle_on_any_endpoint();

  // For calls that are slow by nature. A timeout that the user gave on the command line holds.
  void allow_at_least(std::chrono::milliseconds timeout);

  [[nodiscard]] std::chrono::milliseconds timeout() const { return config_.timeout; }
  [[nodiscard]] const std::string& store_identity() const { return config_.store_identity; }
  // One for each endpoint.
  [[nodiscard]] const std::vector<std::shared_ptr<grpc::Channel>>& channels() const {
    return channels_;
  }

 private:
  Client() = default;

  void choose_any_endpoint();
  Result<> call_at_each(const std::string& method, const Message& request, Message& response,
                        Clock::time_point deadline);

  client::Config config_;
  bool timeout_is_fixed_ = false;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  size_t current_ = 0;
  bool is_settled_ = false;
};

// Connects, and makes one call.
template <typename Response>
Result<Response> call(const Globals& globals, const std::string& method,
                      const Client::Message& request) {
  return PUDICA_TRY(Client::connect(globals)).template call<Response>(method, request);
}

// --key ID or --label TEXT, and --uid.
struct KeyChoice {
  void add_options(Command& command);
  Result<> fill(v1::KeyRef& key) const;

  std::optional<std::string> id;
  std::optional<std::string> label;
  std::string uid;
};

}  // namespace pudica::cli
