// A daemon for the PKCS#11 module, in memory. It takes the place of http2/stream.cc at link time.
// It has the keys "rsa", with a chain, and "ec", and a certificate apart. It signs with filler of
// the right length.
#pragma once

#include "fuzz.h"

namespace pudica::fuzz {

// The layers of an answer, from the inside.
enum ReplySite : uint8_t {
  kKeyNumber,
  kKeyInfo,
  kCertificateDer,
  kKeyField,
  kKeyMessage,
  kPayload,
  kMessage,
  kBody,
  kStatus,
  kTrailer,
  kWire,
  kReplySites,
};

// `spoil` must last while the module is called.
void start_daemon(Spoiler& spoil);

}  // namespace pudica::fuzz
