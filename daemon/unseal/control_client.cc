#include "unseal/control_client.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "pudica/v1/control.pb.h"
#include "shared/base/socket_file.h"
#include "shared/base/text.h"
#include "unseal/handover.h"
#include "unseal/packet_socket.h"
#include "unseal/plain_holder.h"

namespace pudica::unseal {
namespace {

namespace control = v1::control;

// Anyone who can read the store could pose as its daemon, and be given the master key.
Result<> check_daemon(const Fd& socket, const std::string& path) {
  const uid_t daemon = PUDICA_TRY(peer_uid(socket));
  if (daemon == 0 || daemon == geteuid()) return {};
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  struct stat found {};
  if (geteuid() == 0 && stat(folder.c_str(), &found) == 0 && found.st_uid == daemon) return {};
  return Error{Category::kPermissionDenied, "NOT_OWNER",
               cat(quote(path), " is served by another user (uid ", daemon,
                   "); check PUDICA_ENDPOINT, or run this as that user")};
}

template <typename Message>
void add_given_shares(const OpenHeader& header, Message& message) {
  for (const auto& [number, uid] : header.opening().shares) {
    control::GivenShare& added = *message.add_shares();
    added.set_number(number);
    if (uid) added.set_uid(*uid);
  }
}

// `holder` has the master key that the daemon has now.
Result<> propose(const OpenHeader& header, PlainHolder& holder, control::ChangeHeader& change) {
  const store::Authenticator authenticator(holder, header.store_id());
  change.set_tagged_header(PUDICA_TRY(authenticator.tag(store::Domain::kHeader, header.encode())));
  change.set_consent(PUDICA_TRY(header.consent()));
  add_given_shares(header, change);
  return {};
}

}  // namespace

Result<DaemonState> ControlClient::call(const control::Request& request, const Fd& attached,
                                        const Progress& progress) const {
  const Fd socket = PUDICA_TRY(connect_for_packets(path_));
  PUDICA_TRY(check_daemon(socket, path_));
  PUDICA_TRY(send_packet(socket, request.SerializeAsString(), attached));
  control::Reply reply;
  while (true) {
    const Result<Packet> packet = receive_packet(socket);
    if (!packet.ok() || !reply.ParseFromString(packet->bytes)) reply.Clear();
    if (!reply.has_progress()) break;
    if (progress) PUDICA_TRY(progress(reply.progress().done(), reply.progress().total()));
  }
  if (reply.has_failure()) {
    const control::Failure& failure = reply.failure();
    return Error{static_cast<Category>(failure.category()), failure.reason(), failure.message()};
  }
  if (!reply.has_state()) {
    return Error{Category::kUnavailable, "UNREACHABLE",
                 "pudicad went away before it answered; start it, and see `pudica status`"};
  }
  const control::Setup& setup = reply.state().setup();
  return DaemonState{reply.state().header(),
                     reply.state().sealed(),
                     reply.state().kernel_backend(),
                     reply.state().knows_shares(),
                     {setup.config_file(),
                      setup.dev_folder(),
                      {setup.endpoints().begin(), setup.endpoints().end()},
                      setup.audit_public_key(),
                      PUDICA_TRY(peer_uid(socket))}};
}

Result<DaemonState> ControlClient::describe() const {
  control::Request request;
  request.mutable_describe();
  return call(request);
}

Result<DaemonSetup> ControlClient::describe_setup() const {
  control::Request request;
  request.mutable_describe_setup();
  return PUDICA_TRY(call(request)).setup;
}

Result<DaemonSetup> ControlClient::reload() const {
  control::Request request;
  request.mutable_reload();
  return PUDICA_TRY(call(request)).setup;
}

Result<OpenHeader> ControlClient::open_header(const DaemonState& state,
                                              const AskSecret& ask) const {
  Result<OpenHeader> header = OpenHeader::open(state.header, ask);
  if (!header.ok() && header.error().category == Category::kUnauthenticated) {
    control::Request request;
    request.mutable_wrong_secret();
    (void)call(request);
  }
  return header;
}

Result<> ControlClient::unseal(const DaemonState& state, const OpenHeader& header) const {
  control::Request request;
  request.mutable_unseal()->set_slot(header.opening().slot);
  add_given_shares(header, *request.mutable_unseal());
  if (state.header.empty()) request.mutable_unseal()->set_new_header(header.encode());
  if (state.kernel_backend) {
    PUDICA_TRY(give_to_module(header));
    PUDICA_TRY(call(request));
    return {};
  }
  return lend_key_page(header.master_key(), [&](const Fd& page) -> Result<> {
    PUDICA_TRY(call(request, page));
    return {};
  });
}

Result<> ControlClient::seal() const {
  control::Request request;
  request.mutable_seal();
  PUDICA_TRY(call(request));
  return {};
}

Result<> ControlClient::change_slots(const OpenHeader& header) const {
  PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
  control::Request request;
  PUDICA_TRY(propose(header, holder, *request.mutable_change_header()));
  PUDICA_TRY(call(request));
  return {};
}

Result<> ControlClient::rotate(OpenHeader& header, const Progress& progress) const {
  PlainHolder old_holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
  control::Request request;
  request.mutable_change_header()->set_next_master(PUDICA_TRY(header.rotate()));
  PUDICA_TRY(propose(header, old_holder, *request.mutable_change_header()));
  PUDICA_TRY(call(request, {}, progress));
  return {};
}

}  // namespace pudica::unseal
