#include "cli/agent/daemon_keyring.h"

#include <algorithm>
#include <filesystem>

#include "cli/agent/certificates.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/key_files/ssh_key_types.h"

namespace pudica::cli::agent {
namespace {

constexpr std::chrono::seconds kListingTime(30);

std::string name_of_choice(const v1::KeyRef& key) {
  return key.has_label() ? cat("the key labelled ", quote(key.label()))
                         : cat("the key ", quote(key.id()));
}

Error in_context(std::string_view context, Error error) {
  error.message = cat(context, ": ", error.message);
  return error;
}

// Whether it is about one key, so that others may serve and this one may again.
bool concerns_the_key(const Error& error) {
  return error.category == Category::kNotFound || error.category == Category::kPermissionDenied ||
         error.category == Category::kFailedPrecondition || error.reason == "KEY_DAMAGED";
}

Result<std::string> blob_to_offer(const v1::Key& key) {
  if (key.state() != v1::KEY_STATE_ENABLED) {
    return Error{Category::kFailedPrecondition, "KEY_DISABLED",
                 "it is not enabled; see `pudica key show`"};
  }
  if (std::ranges::count(key.allowed_operations(), v1::OPERATION_SIGN) == 0) {
    return Error{Category::kFailedPrecondition, "OPERATION_NOT_ALLOWED",
                 "it may not sign; see `pudica key update --allow`"};
  }
  return ssh::public_key_blob(key.public_key());
}

}  // namespace

struct DaemonKeyring::Listing {
  // The uid keeps a later key of that name from signing in its place.
  Result<> add_key(const v1::Key& key, v1::KeyRef name) {
    std::string blob = PUDICA_TRY(blob_to_offer(key));
    name.set_uid(key.uid());
    if (names.emplace(blob, std::move(name)).second) keys.push_back({std::move(blob), key.id()});
    return {};
  }

  // In a folder, those for other keys are no mistake.
  void add_certificates(const std::string& path, bool is_in_folder) {
    const Result<std::vector<SshCertificate>> found = read_certificates(path);
    if (!found.ok()) return complain(found.error().message);
    for (const SshCertificate& certificate : *found) {
      if (!names.contains(certificate.key)) {
        if (!is_in_folder) complain(cat(quote(path), " certifies a key that is not on offer"));
      } else if (certificate.valid_before <= static_cast<uint64_t>(unix_seconds())) {
        complain(cat("the certificate in ", quote(path), " expired at ",
                     format_time(static_cast<int64_t>(certificate.valid_before)), "; renew it"));
      } else if (std::ranges::count(certificates[certificate.key], certificate.blob) == 0) {
        certificates[certificate.key].push_back(certificate.blob);
      }
    }
  }

  void add_folder(const std::string& folder) {
    const Result<std::vector<std::string>> paths = certificate_files_in(folder);
    if (!paths.ok()) return complain(paths.error().message);
    for (const std::string& path : *paths) add_certificates(path, true);
  }

  void complain(std::string message) { complaints.insert(std::move(message)); }

  std::vector<Identity> keys;
  std::map<std::string, v1::KeyRef> names;                       // by the key's blob
  std::map<std::string, std::vector<std::string>> certificates;  // likewise
  std::set<std::string> complaints;
};

DaemonKeyring::DaemonKeyring(const Globals& globals, std::vector<v1::KeyRef> chosen,
                             std::vector<std::string> certificates, std::string usual_folder)
    : daemon_(globals),
      chosen_(std::move(chosen)),
      certificates_(std::move(certificates)),
      usual_folder_(std::move(usual_folder)) {}

Result<> DaemonKeyring::check() {
  const auto try_each = [this]() -> Result<> {
    v1::Status status;
    if (chosen_.empty()) return daemon_.call_once("GetStatus", v1::GetStatusRequest(), status);
    for (const v1::KeyRef& choice : chosen_) {
      v1::GetKeyRequest request;
      *request.mutable_key() = choice;
      v1::KeyResponse response;
      PUDICA_TRY(daemon_.call_once("GetPublicKey", request, response));
      const Result<std::string> blob = ssh::public_key_blob(response.key().public_key());
      if (!blob.ok()) return in_context(cat("cannot offer ", name_of_choice(choice)), blob.error());
    }
    return {};
  };
  Result<> result = try_each();
  if (result.ok() || (result.error().category != Category::kUnavailable &&
                      result.error().category != Category::kDeadlineExceeded)) {
    return result;
  }
  log_warning(cat("no keys yet: ", result.error().message));
  return {};
}

Result<> DaemonKeyring::find_chosen_keys(Listing& listing) {
  for (const v1::KeyRef& choice : chosen_) {
    v1::GetKeyRequest request;
    *request.mutable_key() = choice;
    v1::KeyResponse response;
    Result<> added = daemon_.call("GetPublicKey", request, response);
    if (!added.ok() && !concerns_the_key(added.error())) return added;
    if (added.ok()) added = listing.add_key(response.key(), choice);
    if (!added.ok()) {
      listing.complain(cat("cannot offer ", name_of_choice(choice), ": ", added.error().message));
    }
  }
  return {};
}

Result<> DaemonKeyring::find_all_keys(Listing& listing) {
  const Deadline deadline{Clock::now() + kListingTime};
  v1::ListKeysRequest request;
  request.set_page_size(1000);
  do {
    PUDICA_TRY(deadline.check());
    v1::ListKeysResponse page;
    PUDICA_TRY(daemon_.call("ListKeys", request, page));
    for (const v1::Key& key : page.keys()) {
      v1::KeyRef name;
      name.set_id(key.id());
      (void)listing.add_key(key, std::move(name));  // Nobody asked for one that does not suit.
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && listing.keys.size() <= kMaxIdentities);
  if (listing.keys.empty()) {
    listing.complain(
        "no key suits SSH among those that you may list; make one, or name one with --key");
  }
  return {};
}

void DaemonKeyring::find_certificates(Listing& listing) const {
  std::error_code unknown;
  if (std::filesystem::is_directory(usual_folder_, unknown)) listing.add_folder(usual_folder_);
  for (const std::string& path : certificates_) {
    if (std::filesystem::is_directory(path, unknown)) {
      listing.add_folder(path);
    } else {
      listing.add_certificates(path, false);
    }
  }
}

Result<std::vector<Identity>> DaemonKeyring::identities() {
  Listing listing;
  const Result<> found = chosen_.empty() ? find_all_keys(listing) : find_chosen_keys(listing);
  if (!found.ok()) {
    const bool lacks_role = found.error().category == Category::kPermissionDenied;
    return in_context(lacks_role ? "name the keys with --key, since they cannot be listed"
                                 : "cannot list the keys",
                      found.error());
  }
  find_certificates(listing);

  std::vector<Identity> identities;
  for (const Identity& key : listing.keys) {
    identities.push_back(key);
    for (std::string& certificate : listing.certificates[key.blob]) {
      identities.push_back({std::move(certificate), key.comment});
    }
  }
  const std::lock_guard lock(mutex_);
  for (const std::string& complaint : listing.complaints) {
    if (!complaints_.contains(complaint)) log_warning(complaint);
  }
  complaints_ = std::move(listing.complaints);
  listed_ = std::move(listing.names);
  return identities;
}

std::optional<v1::KeyRef> DaemonKeyring::listed_as(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = listed_.find(key);
  return found != listed_.end() ? std::optional(found->second) : std::nullopt;
}

Result<std::string> DaemonKeyring::sign(const std::string& key, Hash hash, std::string_view data) {
  const auto sign_as = [&](const std::optional<v1::KeyRef>& name) -> Result<std::string> {
    if (!name) {
      return Error{Category::kNotFound, "KEY_NOT_FOUND",
                   "cannot sign with a key that is not on offer; `ssh-add -L` shows which are"};
    }
    v1::SignRequest request;
    *request.mutable_key() = *name;
    request.set_data(std::string(data));
    request.set_hash(static_cast<v1::Hash>(hash));
    v1::SignResponse response;
    const Result<> done = daemon_.call("Sign", request, response);
    if (done.ok()) return response.signature();
    return in_context(cat("cannot sign with ", name_of_choice(*name)), done.error());
  };
  Result<std::string> signature = sign_as(listed_as(key));
  if (signature.ok() || !concerns_the_key(signature.error())) return signature;

  // A client need not list first, and the key may since have come back under another name.
  PUDICA_TRY(identities());
  const std::optional<v1::KeyRef> name = listed_as(key);
  return name ? sign_as(name) : signature;
}

}  // namespace pudica::cli::agent
