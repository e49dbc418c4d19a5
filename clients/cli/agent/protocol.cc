#include "cli/agent/protocol.h"

#include <algorithm>

#include "cli/agent/certificates.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/key_files/ssh_key_types.h"

namespace pudica::cli::agent {
namespace {

enum RequestType : uint8_t {
  kRemoveAllOfProtocol1 = 9,
  kRequestIdentities = 11,
  kSignRequest = 13,
  kAddIdentity = 17,
  kRemoveIdentity = 18,
  kRemoveAllIdentities = 19,
  kLock = 22,
  kUnlock = 23,
  kAddConstrainedIdentity = 25,
  kExtension = 27,
};

constexpr std::string_view kIdentitiesAnswer = "\x0c";
constexpr std::string_view kSignResponse = "\x0e";
constexpr uint32_t kKnownFlags = 2 | 4;

Error refused(std::string_view request) {
  return {Category::kInvalidArgument, "BAD_MESSAGE", cat("refused ", request)};
}

Result<std::string> list_identities(Keyring& keyring) {
  const std::vector<Identity> identities = PUDICA_TRY(keyring.identities());
  const size_t room = kMaxMessageSize - kIdentitiesAnswer.size() - sizeof(uint32_t);
  std::string entries;
  uint32_t count = 0;
  for (const Identity& identity : identities) {
    const std::string entry = ssh::string(identity.blob) + ssh::string(identity.comment);
    if (count == kMaxIdentities || entries.size() + entry.size() > room) {
      log_seldom(cat("only the first ", count, " keys and certificates fit in a list; choose ",
                     "among them with --key or --label"));
      break;
    }
    entries += entry;
    ++count;
  }
  return cat(kIdentitiesAnswer, ssh::uint32(count), entries);
}

Result<std::string> sign_data(ssh::Reader fields, Keyring& keyring) {
  const std::string_view identity = fields.string();
  const std::string_view data = fields.string();
  const uint32_t flags = fields.uint32();
  if (!fields.finished()) return refused("a request to sign that is not well formed");
  if ((flags & ~kKnownFlags) != 0) return refused(cat("to sign with the unknown flags ", flags));

  const std::optional<SshCertificate> certificate = parse_certificate(identity);
  const std::string key = certificate ? certificate->key : std::string(identity);
  const std::string_view type = ssh::Reader(key).string();
  const ssh::KeyForm* form = ssh::key_form_named(type);
  if (form == nullptr) return refused(cat("to sign with a key of the type ", quote(type)));
  const auto wanted = std::ranges::find_if(form->signatures, [&](const ssh::SignatureForm& row) {
    return (flags & row.flag) == row.flag;
  });

  const std::string signature = PUDICA_TRY(keyring.sign(key, wanted->hash, data));
  return cat(kSignResponse,
             ssh::string(ssh::string(wanted->name.empty() ? form->name : wanted->name) +
                         form->family.signature_fields(signature)));
}

}  // namespace

Result<std::string> answer(std::string_view request, Keyring& keyring) {
  ssh::Reader fields(request);
  switch (const uint8_t type = fields.byte()) {
    case kRequestIdentities:
      return list_identities(keyring);
    case kSignRequest:
      return sign_data(fields, keyring);
    case kAddIdentity:
    case kAddConstrainedIdentity:
      return refused("to add a key; use `pudica key import`");
    case kRemoveIdentity:
    case kRemoveAllIdentities:
    case kLock:
    case kUnlock:
      return refused("to remove, lock or unlock keys; use `pudica key disable` and `enable`");
    // Clients try these as a matter of course, and do without.
    case kRemoveAllOfProtocol1:
    case kExtension:
      return std::string(kFailure);
    default:
      return refused(cat("a request of type ", type, "; this agent only lists keys and signs"));
  }
}

}  // namespace pudica::cli::agent
