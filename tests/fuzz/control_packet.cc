// A request to the control socket. The sites are a new header before and after it is tagged, the
// page with the master key, and the whole packet.
#include <fcntl.h>

#include "pudica/v1/control.pb.h"
#include "unseal/packet_socket.h"
#include "whole_daemon.h"

namespace pudica::fuzz {
namespace {

namespace control = v1::control;

enum ControlSite : uint8_t { kNextHeader, kTaggedHeader, kKeyPage, kWholePacket, kControlSites };
enum class ControlKind : uint8_t { kDescribe, kWrongSecret, kUnseal, kChangeSlots, kCount };

const std::string& header_with_a_new_slot() {
  static const std::string next = [] {
    const FixtureStore& fixture = FixtureStore::get();
    auto header = must(unseal::OpenHeader::open(fixture.header.encode(), fixture.recovery_key));
    must(header.add_slot({"added", fixture.recovery_key}));
    return header.encode();
  }();
  return next;
}

control::Reply exchange_packets(const WholeDaemon& daemon, const std::string& packet,
                                const Fd& attached = {}) {
  const Fd socket = must(unseal::connect_for_packets(daemon.socket() + ".control"));
  control::Reply reply;
  if (!unseal::send_packet(socket, packet, attached).ok()) return reply;  // It is too large.
  do {
    require(reply.ParseFromString(must(unseal::receive_packet(socket)).bytes), "a reply is sound");
  } while (reply.has_progress());
  require(reply.has_state() || reply.has_failure(), "every request is answered");
  require(is_printable(reply.failure().message()), "an error is one printable line");
  return reply;
}

bool run_control_packet(Input input) {
  const WholeDaemon& daemon = WholeDaemon::get();
  FixtureStore& fixture = FixtureStore::get();
  const std::string header_before = disk().at("header");
  const auto kind = static_cast<ControlKind>(input.next() % static_cast<int>(ControlKind::kCount));
  Spoiler spoil(input);

  control::Request request;
  std::string authorised = header_before;
  Fd page;
  if (kind == ControlKind::kDescribe) {
    request.mutable_describe();
  } else if (kind == ControlKind::kWrongSecret) {
    request.mutable_wrong_secret();
  } else if (kind == ControlKind::kUnseal) {
    request.mutable_seal();
    require(exchange_packets(daemon, request.SerializeAsString()).state().sealed(), "it seals");
    request.mutable_unseal()->set_slot("recovery");
    const std::string key = spoil(kKeyPage, std::string(fixture.header.master_key()));
    page = must(open_file(file_with(key), O_RDONLY));
  } else {
    authorised = spoil(kNextHeader, header_with_a_new_slot());
    const std::string tagged =
        must(fixture.authenticator().tag(store::Domain::kHeader, authorised));
    request.mutable_change_header()->set_tagged_header(spoil(kTaggedHeader, tagged));
  }

  const control::Reply reply =
      exchange_packets(daemon, spoil(kWholePacket, request.SerializeAsString()), page);
  const std::string& header = disk().at("header");
  require(header == header_before || (header == authorised && reply.has_state()),
          "only a holder of the master key changes the header");
  return reply.has_state();
}

Seeds control_packet_seeds() {
  Seeds seeds;
  for (char kind = 0; kind < static_cast<char>(ControlKind::kCount); ++kind) {
    Spoiler::add_seeds(seeds, std::string{kind}, kControlSites);
  }
  return seeds;
}

}  // namespace

Target control_packet_target() { return {control_packet_seeds, run_control_packet}; }

}  // namespace pudica::fuzz
