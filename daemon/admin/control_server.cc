#include "admin/control_server.h"

#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>

#include "pudica/v1/control.pb.h"
#include "shared/base/socket_file.h"
#include "unseal/packet_socket.h"
#include "unseal/share.h"

namespace pudica::admin {
namespace {

namespace control = v1::control;

constexpr size_t kMaxConnections = 16;
constexpr timeval kPeerTimeout{.tv_sec = 30};
constexpr std::chrono::milliseconds kPause(100);

// A caller that has gone away stops the work.
Progress progress_to(const Fd& socket) {
  return [&socket, next = Clock::time_point()](uint64_t done, uint64_t total) mutable -> Result<> {
    if (Clock::now() < next) return {};
    next = Clock::now() + kPause;
    control::Reply reply;
    reply.mutable_progress()->set_done(done);
    reply.mutable_progress()->set_total(total);
    return unseal::send_packet(socket, reply.SerializeAsString());
  };
}

void describe_setup(const Setup& setup, control::Setup& out) {
  out.set_config_file(setup.config_file);
  out.set_dev_folder(setup.dev_folder);
  out.mutable_endpoints()->Assign(setup.endpoints.begin(), setup.endpoints.end());
  out.set_audit_public_key(setup.audit_public_key);
}

template <typename Message>
std::vector<unseal::GivenShare> given_shares(const Message& message) {
  std::vector<unseal::GivenShare> shares;
  for (const control::GivenShare& share : message.shares()) {
    if (shares.size() == unseal::kMaxShares) break;
    shares.push_back({share.number(), share.has_uid() ? std::optional(share.uid()) : std::nullopt});
  }
  return shares;
}

Result<> carry_out(const Fd& socket, MasterKey& master_key, const SetupCalls& setup,
                   control::State& answer) {
  const uid_t uid = PUDICA_TRY(peer_uid(socket));
  unseal::Packet packet = PUDICA_TRY(unseal::receive_packet(socket));
  if (uid != 0 && uid != geteuid()) return master_key.refuse_stranger(uid);
  control::Request request;
  if (!request.ParseFromString(packet.bytes)) request.Clear();

  const control::ChangeHeader& change = request.change_header();
  switch (request.request_case()) {
    case control::Request::kDescribe:
      return {};
    case control::Request::kUnseal:
      return master_key.unseal(uid, {request.unseal().new_header(),
                                     {request.unseal().slot(), given_shares(request.unseal())},
                                     std::move(packet.attached)});
    case control::Request::kSeal:
      return master_key.seal(uid);
    case control::Request::kWrongSecret:
      return master_key.record_wrong_secret(uid);
    case control::Request::kChangeHeader:
      return master_key.change_header(
          uid,
          {change.tagged_header(), change.next_master(), change.consent(), given_shares(change)},
          progress_to(socket));
    case control::Request::kReload:
      PUDICA_TRY(setup.reload(uid));
      [[fallthrough]];
    case control::Request::kDescribeSetup:
      describe_setup(setup.describe(), *answer.mutable_setup());
      return {};
    default:
      return Error{Category::kUnimplemented, "BAD_PARAMETERS",
                   "the daemon does not know that request; use the `pudica` of its version"};
  }
}

void serve(const Fd& socket, MasterKey& master_key, const SetupCalls& setup) {
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket.get(), SOL_SOCKET, direction, &kPeerTimeout, sizeof kPeerTimeout);
  }
  control::Reply reply;
  const Result<> done = carry_out(socket, master_key, setup, *reply.mutable_state());
  const Result<MasterKey::State> state = done.ok() ? master_key.state() : done.error();
  if (state.ok()) {
    reply.mutable_state()->set_header(state->header);
    reply.mutable_state()->set_sealed(state->sealed);
    reply.mutable_state()->set_kernel_backend(state->kernel_backend);
    reply.mutable_state()->set_knows_shares(true);
  } else {
    reply.mutable_failure()->set_category(static_cast<uint32_t>(state.error().category));
    reply.mutable_failure()->set_reason(state.error().reason);
    reply.mutable_failure()->set_message(state.error().message);
  }
  (void)unseal::send_packet(socket, reply.SerializeAsString());
  shutdown(socket.get(), SHUT_RDWR);
}

}  // namespace

Result<std::unique_ptr<ControlServer>> ControlServer::start(const std::filesystem::path& path,
                                                            MasterKey& master_key,
                                                            SetupCalls setup) {
  Fd listener = PUDICA_TRY(unseal::listen_for_packets(path));
  return std::unique_ptr<ControlServer>(
      new ControlServer(path, std::move(listener), master_key, std::move(setup)));
}

ControlServer::ControlServer(std::filesystem::path path, Fd listener, MasterKey& master_key,
                             SetupCalls setup)
    : path_(std::move(path)),
      listener_(std::move(listener)),
      master_key_(master_key),
      setup_(std::move(setup)),
      acceptor_([this] { accept_connections(); }) {}

ControlServer::~ControlServer() {
  stopping_ = true;
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (const Connection& connection : connections_) shutdown(connection.socket.get(), SHUT_RDWR);
  connections_.clear();
  unlink(path_.c_str());
}

void ControlServer::accept_connections() {
  while (!stopping_) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    connections_.remove_if([](const Connection& connection) { return connection.finished.load(); });
    if (!socket.valid()) {
      if (!stopping_) std::this_thread::sleep_for(kPause);  // Out of descriptors, most likely.
    } else if (connections_.size() < kMaxConnections) {
      Connection& connection = connections_.emplace_back(std::move(socket));
      connection.thread = std::jthread([this, &connection] {
        serve(connection.socket, master_key_, setup_);
        // Each thread gets another of malloc's arenas, which would keep what a rotation has freed.
        malloc_trim(0);
        connection.finished = true;
      });
    }
  }
}

}  // namespace pudica::admin
