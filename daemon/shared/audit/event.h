// What the audit log is told.
#pragma once

#include <string_view>

namespace pudica::audit {

// Any field may hold any bytes, and empty ones are left out of the record.
struct Event {
  bool operator==(const Event&) const = default;

  std::string_view who;             // "uid:1000" or "uri:spiffe://..."; empty for the daemon itself
  std::string_view action;          // the call's name, "Sign", or the control socket's, "unseal"
  std::string_view key;             // the ID, or what the caller asked for if there is no such key
  std::string_view key_uid;         // as the API shows it
  std::string_view digest;          // raw bytes: what was signed, or the SHA-256 of any other input
  std::string_view detail;          // the padding, the fields changed, the quota's name
  std::string_view outcome = "OK";  // or the Error's reason
  std::string_view address;         // the IP address of a caller over TLS,
  std::string_view serial;          // and its certificate's serial number in hex
  std::string_view approval;        // the ID of the one that was spent, or that the action concerns
};

}  // namespace pudica::audit
