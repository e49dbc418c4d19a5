#include "cli/keys/envelope_file.h"

#include <unistd.h>

#include "cli/core/client.h"
#include "cli/core/output.h"
#include "shared/base/file.h"
#include "shared/base/text.h"
#include "shared/key_files/key_file.h"
#include "shared/key_files/pem.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

// In a signed import key's file, beside the PUBLIC KEY.
constexpr const char* kIdentityKeyLabel = "PUDICA IDENTITY KEY";
constexpr const char* kIdentitySignatureLabel = "PUDICA IDENTITY SIGNATURE";

Result<ImportOffer> read_offer(const std::string& path) {
  ImportOffer offer{.public_key = PUDICA_TRY(read_file(path, kMaxKeyFileSize))};
  const Secret text = as_utf8(offer.public_key);
  for (const PemBlock& block : find_pem_blocks(text.view())) {
    const std::optional<Secret> decoded = decode_base64(block.base64);
    if (!decoded) continue;
    if (block.label == "PUBLIC KEY") offer.public_key = decoded->view();
    if (block.label == kIdentityKeyLabel) offer.identity_key = decoded->view();
    if (block.label == kIdentitySignatureLabel) offer.identity_signature = decoded->view();
  }
  return offer;
}

}  // namespace

std::string signed_offer_as_pem(const ImportOffer& offer) {
  return to_pem("PUBLIC KEY", offer.public_key) + to_pem(kIdentityKeyLabel, offer.identity_key) +
         to_pem(kIdentitySignatureLabel, offer.identity_signature);
}

void EnvelopeFile::add_options(Command& command, bool required) {
  Option key = command.option("--import-key", import_key, "From `pudica store import-key`")
                   .placeholder("FILE");
  command.option("--fingerprint", fingerprint, "Its fingerprint, brought another way")
      .placeholder("HEX");
  Option file = command.option("-o,--output", output, "The new file").placeholder("OUT");
  if (!required) return;
  key.required();
  file.required();
}

Result<std::string> EnvelopeFile::read_recipient(const Globals& globals) const {
  // The file may be the only copy of a key that was sealed here before.
  if (access(output.c_str(), F_OK) == 0) {
    return Error{Category::kAlreadyExists, "FILE_EXISTS",
                 cat(quote(output), " exists already; choose another name")};
  }
  const std::string pinned = PUDICA_TRY(load_config(globals)).store_identity;
  const std::optional<std::string> digest = client::parse_fingerprint(fingerprint);
  if (!digest && !fingerprint.empty()) {
    return usage_error("--fingerprint takes 64 hex digits");
  }
  if (!digest && pinned.empty()) {
    return usage_error("--fingerprint is required, unless store_identity is set");
  }
  const ImportOffer offer = PUDICA_TRY(read_offer(import_key));
  if (digest && sha256(offer.public_key) != *digest) {
    return Error{Category::kFailedPrecondition, "BAD_IMPORT_KEY",
                 cat(quote(import_key), " does not have that fingerprint; get both again with ",
                     "`pudica store import-key` on the signing host")};
  }
  if (!pinned.empty() && offer.identity_signature.empty()) {
    return Error{Category::kUnauthenticated, "WRONG_STORE",
                 cat(quote(import_key), " is not signed by store_identity; get it again with ",
                     "`pudica store import-key --signed`")};
  }
  PUDICA_TRY(check_offer(offer, pinned));
  return offer.public_key;
}

Result<> EnvelopeFile::write(std::string_view envelope) const {
  return output == "-" ? print_bytes(envelope) : replace_file(output, envelope);
}

}  // namespace pudica::cli
