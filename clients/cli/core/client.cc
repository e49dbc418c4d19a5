#include "cli/core/client.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <cstdlib>
#include <thread>

#include "pudica/v1/keys.pb.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

using Stub = grpc::TemplatedGenericStub<Client::Message, Client::Message>;

constexpr size_t kMaxPemSize = size_t{1024} * 1024;
constexpr int kRotationRetries = 10;
constexpr std::chrono::milliseconds kRotationPause(100);
constexpr int kMaxResponseSize = 128 * 1024 * 1024;
// How long an endpoint that does not answer at all may hold up the next one.
constexpr int kConnectTimeoutMs = 3000;
// A stream has no deadline, so only pings find that its connection has gone silent. The daemon
// takes one every five seconds.
constexpr int kPingIntervalMs = 15'000;

Result<std::shared_ptr<grpc::Channel>> open_channel(const client::Endpoint& endpoint,
                                                    const client::Config& config) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxResponseSize);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (config.endpoints.size() > 1)
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  if (endpoint.is_unix()) {
    // The target is a URI, in which a path's '%', '?' and '#' would mean something.
    std::string target = "unix:";
    for (const char byte : endpoint.path) target += cat("%", to_hex({&byte, 1}));
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
    return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  }
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const client::TlsSettings& tls = config.tls;
  if (!tls.server_name.empty()) arguments.SetSslTargetNameOverride(tls.server_name);
  grpc::SslCredentialsOptions files;
  files.pem_root_certs = PUDICA_TRY(read_file(tls.ca, kMaxPemSize));
  files.pem_private_key = PUDICA_TRY(read_file(tls.key, kMaxPemSize));
  files.pem_cert_chain = PUDICA_TRY(read_file(tls.cert, kMaxPemSize));
  // gRPC would trust the system's CAs instead.
  if (files.pem_root_certs.empty()) {
    return Error{Category::kInvalidArgument, "BAD_CLIENT_CONFIG",
                 cat(quote(tls.ca), " is empty; give the certificate of the daemon's CA")};
  }
  return grpc::CreateCustomChannel("dns:///" + endpoint.text, grpc::SslCredentials(files),
                                   arguments);
}

std::string_view way_to_reach(const client::Endpoint& endpoint, std::string_view cause) {
  if (!endpoint.is_unix()) return "check that pudicad runs there, and both certificates";
  if (cause == "Permission denied") {
    return "run as the daemon's user, or name your uid in a [[grant]] in its config";
  }
  return "start pudicad, or set PUDICA_ENDPOINT to its socket";
}

Result<> to_result(const grpc::Status& status, const grpc::ClientContext& context,
                   const client::Endpoint& endpoint) {
  if (status.ok()) return {};
  Error error{static_cast<Category>(status.error_code()), "", status.error_message()};
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto reason = trailers.find("pudica-reason"); reason != trailers.end()) {
    error.reason.assign(reason->second.data(), reason->second.size());
  } else if (error.category == Category::kUnavailable) {
    const size_t colon = error.message.rfind(": ");
    const std::string cause = error.message.substr(colon == std::string::npos ? 0 : colon + 2);
    error.reason = "UNREACHABLE";
    error.message =
        cat("cannot reach ", endpoint.text, " (", cause, "); ", way_to_reach(endpoint, cause));
  } else if (error.category == Category::kDeadlineExceeded) {
    error.message = cat(endpoint.text, " did not answer in time; allow more with --timeout");
  }
  return error;
}

// The generic stub is asynchronous. This is its queue, for one step at a time.
class Steps {
 public:
  ~Steps() {
    queue_.Shutdown();
    await();
  }

  grpc::CompletionQueue* queue() { return &queue_; }
  void* tag() { return this; }

  // Whether the step that was last begun succeeded.
  bool await() {
    void* finished = nullptr;
    bool ok = false;
    return queue_.Next(&finished, &ok) && ok;
  }

 private:
  grpc::CompletionQueue queue_;
};

std::string path_of(const std::string& method) { return "/pudica.v1.Pudica/" + method; }

// Protobuf would send it all the same, and the daemon could only say that it does not parse.
Result<> check_text(const Client::Message& request) {
  const std::unique_ptr<Client::Message> copy(request.New());
  if (copy->ParseFromString(request.SerializeAsString())) return {};
  return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
               "an ID or label is not UTF-8; check the encoding of your terminal or script"};
}

}  // namespace

void give_share(grpc::ClientContext& context, Clock::time_point deadline, size_t endpoints_left) {
  const Clock::duration share = (deadline - Clock::now()) / static_cast<int>(endpoints_left);
  context.set_deadline(std::chrono::system_clock::now() + share);
}

bool fails_over(const grpc::Status& status) {
  return status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::DEADLINE_EXCEEDED;
}

Result<client::Config> load_config(const Globals& globals) {
  return client::load_config({{"endpoint", globals.endpoint},
                              {"tls_ca", globals.tls_ca},
                              {"tls_cert", globals.tls_cert},
                              {"tls_key", globals.tls_key},
                              {"timeout", globals.timeout}},
                             globals.client_config);
}

Result<std::string> local_socket(const Globals& globals) {
  const client::Config config = PUDICA_TRY(load_config(globals));
  if (config.endpoints.size() == 1 && config.endpoints[0].is_unix())
    return config.endpoints[0].path;
  return Error{Category::kFailedPrecondition, "NOT_LOCAL",
               "this command is for one daemon on this host; give its socket with "
               "--endpoint unix:PATH"};
}

Result<Client> Client::connect(const Globals& globals) {
  // An error is one line, and ours. Those who want gRPC's own account can ask for it.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  google::protobuf::SetLogHandler(nullptr);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  Client client;
  client.config_ = PUDICA_TRY(load_config(globals));
  client.timeout_is_fixed_ = !globals.timeout.empty();
  for (const client::Endpoint& endpoint : client.config_.endpoints) {
    client.channels_.push_back(PUDICA_TRY(open_channel(endpoint, client.config_)));
  }
  return client;
}

// Each command is a process of its own, so only chance can spread their load.
void Client::choose_any_endpoint() {
  current_ = static_cast<uint8_t>(random_bytes(1)[0]) % channels_.size();
}

void Client::settle_on_any_endpoint() {
  choose_any_endpoint();
  is_settled_ = true;
}

void Client::allow_at_least(std::chrono::milliseconds timeout) {
  if (!timeout_is_fixed_) config_.timeout = std::max(config_.timeout, timeout);
}

Result<> Client::call(const std::string& method, const Message& request, Message& response) {
  PUDICA_TRY(check_text(request));
  const Clock::time_point deadline = Clock::now() + config_.timeout;
  // A rotation turns away the calls that are under way at the moment when it switches keys.
  for (int retries = kRotationRetries;; --retries) {
    Result<> result = call_at_each(method, request, response, deadline);
    if (result.ok() || result.error().reason != "MASTER_KEY_CHANGED" || retries == 0 ||
        Clock::now() + kRotationPause >= deadline) {
      return result;
    }
    std::this_thread::sleep_for(kRotationPause);
  }
}

Result<> Client::call_at_each(const std::string& method, const Message& request, Message& response,
                              Clock::time_point deadline) {
  if (!is_settled_ && (method == "Sign" || method == "Decrypt")) choose_any_endpoint();
  Result<> best;
  for (size_t left = channels_.size(); left > 0; --left) {
    Steps steps;
    grpc::ClientContext context;
    give_share(context, deadline, left);
    const auto call = Stub(channels_[current_])
                          .PrepareUnaryCall(&context, path_of(method), request, steps.queue());
    grpc::Status status;
    call->StartCall();
    call->Finish(&response, &status, steps.tag());
    steps.await();
    Result<> result = to_result(status, context, config_.endpoints[current_]);
    if (!fails_over(status)) return result;
    // A daemon's own word says more than a failed connection.
    if (best.ok() || best.error().reason == "UNREACHABLE") best = std::move(result);
    current_ = (current_ + 1) % channels_.size();
  }
  return best;
}

Result<> Client::stream(const std::string& method, const Message& request, Message& response,
                        const std::function<Result<>()>& on_response) {
  for (size_t left = channels_.size();; current_ = (current_ + 1) % channels_.size()) {
    Steps steps;
    grpc::ClientContext context;
    const auto call =
        Stub(channels_[current_]).PrepareCall(&context, path_of(method), steps.queue());
    call->StartCall(steps.tag());
    if (steps.await()) {
      call->WriteLast(request, {}, steps.tag());
      steps.await();
    }
    bool answered = false;
    Result<> taken;
    while (taken.ok()) {
      call->Read(&response, steps.tag());
      if (!steps.await()) break;
      answered = true;
      taken = on_response();
    }
    if (!taken.ok()) context.TryCancel();
    grpc::Status status;
    call->Finish(&status, steps.tag());
    steps.await();
    PUDICA_TRY(taken);
    if (answered || status.error_code() != grpc::UNAVAILABLE || --left == 0) {
      return to_result(status, context, config_.endpoints[current_]);
    }
  }
}

void KeyChoice::add_options(Command& command) {
  const Option by_id = command.option("--key", id, "The key's ID").placeholder("ID");
  command.option("--label", label, "The key's label, instead of its ID").excludes(by_id);
  command.option("--uid", uid, "Fail unless the key has this uid").placeholder("HEX");
}

Result<> KeyChoice::fill(v1::KeyRef& key) const {
  if (!id && !label) return usage_error("--key or --label is required");
  if (id) key.set_id(*id);
  if (label) key.set_label(*label);
  key.set_uid(uid);
  return {};
}

}  // namespace pudica::cli
