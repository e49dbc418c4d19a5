#include "cli/ca/authority.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <filesystem>

#include "cli/core/der_file.h"
#include "pudica/v1/keys.pb.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"
#include "shared/key_types/table.h"
#include "shared/secrets/input.h"

namespace pudica::cli::ca {
namespace {

constexpr size_t kMaxKeyIdFileSize = 1024;

Error refusal(std::string message) {
  return {Category::kFailedPrecondition, "INVALID_ARGUMENT", std::move(message)};
}

Result<Pkey> key_of_request(const std::string& path) {
  using Request = Owned<X509_REQ, X509_REQ_free>;
  const auto request =
      PUDICA_TRY(read_der_file<Request>(path, d2i_X509_REQ, "a certificate request"));
  Pkey key(X509_REQ_get_pubkey(request.get()));
  if (!key || X509_REQ_verify(request.get(), key.get()) != 1) {
    return refusal(cat("the request in ", quote(path), " is not signed by its own key"));
  }
  constexpr int kWeakestBits = 112;
  if (EVP_PKEY_get_security_bits(key.get()) < kWeakestBits) {
    return refusal(cat("the key in ", quote(path), " is too weak; use P-256 or RSA-2048 at least"));
  }
  return key;
}

Error unknown(const std::string& name) {
  return {Category::kNotFound, "NOT_FOUND",
          cat("this CA has issued nothing to ", quote(name), "; `pudica ca list` shows the names")};
}

}  // namespace

Result<> check_name(const std::string& name) {
  const auto allowed = [](uint8_t letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  if (name.empty() || name.size() > 64 || std::isalnum(static_cast<uint8_t>(name[0])) == 0 ||
      !std::ranges::all_of(name, allowed) || name == "ca" || name == "crl") {
    return refusal(cat(quote(name), " cannot name a certificate's files; use up to 64 letters, ",
                       "digits, '.', '-' and '_', and neither 'ca' nor 'crl'"));
  }
  return {};
}

Result<SigningKey> choose_key(const Globals& globals, const KeyChoice& choice) {
  if (!choice.id && !choice.label) return SigningKey::in_memory(PUDICA_TRY(generate_key("p256")));
  v1::GetKeyRequest request;
  PUDICA_TRY(choice.fill(*request.mutable_key()));
  const auto found = PUDICA_TRY(call<v1::KeyResponse>(globals, "GetPublicKey", request));
  return SigningKey::in_daemon(globals, found.key());
}

bool Issued::in_force() const {
  return !revoked && expiry_of(certificate.get()) > std::time(nullptr);
}

bool Issued::is_for(const EVP_PKEY* key) const {
  return EVP_PKEY_eq(X509_get0_pubkey(certificate.get()), key) == 1;
}

std::string Authority::key_warning() const {
  return cat(key_id().empty() ? "Whoever reads " + path("ca", ".key")
                              : "Whoever may use key " + quote(key_id()),
             " can pose as any caller.");
}

std::string Authority::path(std::string_view name, std::string_view extension) const {
  return std::filesystem::path(folder_) / cat(name, extension);
}

Result<> Authority::lock(const std::string& folder) {
  folder_ = folder;
  lock_ = PUDICA_TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  if (flock(lock_.get(), LOCK_EX) != 0) return system_error("cannot lock the CA's folder", errno);
  return {};
}

Result<Authority> Authority::create(const std::string& folder, const std::string& name, int days,
                                    SigningKey key) {
  Authority ca;
  ca.issuer_ = PUDICA_TRY(make_issuer(name, days, std::move(key)));
  ca.revocations_ = PUDICA_TRY(make_revocation_list(ca.issuer_, nullptr, {}));
  PUDICA_TRY(make_folder(folder));
  PUDICA_TRY(ca.lock(folder));
  for (const std::string& file : {ca.path("ca", ".key"), ca.path("ca", ".key-id"),
                                  ca.path("ca", ".pem"), ca.path("crl", ".pem")}) {
    if (file_exists(file)) {
      return refusal(cat(quote(file), " exists already; a new CA needs a folder of its own"));
    }
  }
  PUDICA_TRY(make_folder(ca.path("issued", "")));
  PUDICA_TRY(ca.key_id().empty()
                 ? save_key(ca.path("ca", ".key"), ca.issuer_.key.get())
                 : replace_file(ca.path("ca", ".key-id"), ca.key_id() + "\n", 0644));
  PUDICA_TRY(save_list(ca.path("crl", ".pem"), ca.revocations_.get()));
  PUDICA_TRY(save_certificate(ca.path("ca", ".pem"), ca.certificate()));
  return ca;
}

// By ID and not by uid, so that the key may be imported again. Each signature is checked.
Result<SigningKey> Authority::open_key(const Globals& globals) const {
  const std::string id_file = path("ca", ".key-id");
  if (!file_exists(id_file)) return SigningKey::in_memory(PUDICA_TRY(load_key(path("ca", ".key"))));
  std::string id(as_utf8(PUDICA_TRY(read_file(id_file, kMaxKeyIdFileSize))).view());
  std::erase_if(id, [](uint8_t letter) { return std::isspace(letter) != 0; });
  v1::Key key;
  key.set_id(id);
  key.set_public_key(to_der(i2d_PUBKEY, X509_get0_pubkey(certificate())));
  return SigningKey::in_daemon(globals, key);
}

Result<Authority> Authority::open(const std::string& folder, const Globals& globals) {
  Authority ca;
  if (access(cat(folder, "/ca.pem").c_str(), F_OK) != 0 && errno == ENOENT) {
    return refusal(cat("there is no CA in ", quote(folder), "; `pudica ca init` makes one"));
  }
  PUDICA_TRY(ca.lock(folder));
  ca.issuer_.certificate = PUDICA_TRY(load_certificate(ca.path("ca", ".pem")));
  ca.issuer_.key = PUDICA_TRY(ca.open_key(globals));
  ca.revocations_ = PUDICA_TRY(
      read_der_file<RevocationList>(ca.path("crl", ".pem"), d2i_X509_CRL, "a revocation list"));
  if (EVP_PKEY_eq(X509_get0_pubkey(ca.certificate()), ca.issuer_.key.get()) != 1 ||
      X509_CRL_verify(ca.revocations_.get(), ca.issuer_.key.get()) != 1) {
    return refusal(cat("ca.pem, ca.key and crl.pem in ", quote(folder),
                       " do not belong together; put back those of one CA"));
  }
  return ca;
}

Result<Issued> Authority::issue(const Holder& holder, int days, const std::string& request_path) {
  const std::string& name = holder.common_name;
  PUDICA_TRY(check_name(name));
  if (std::ranges::any_of(PUDICA_TRY(issued_to(name)), &Issued::in_force)) {
    return refusal(cat(quote(name), " has a certificate already; renew it, or revoke it first"));
  }
  const bool makes_key = request_path.empty();
  const Pkey key = PUDICA_TRY(makes_key ? generate_key("p256") : key_of_request(request_path));
  Issued issued = PUDICA_TRY(sign(holder, key.get(), days));
  if (makes_key) PUDICA_TRY(save_key(path(name, ".key"), key.get()));
  PUDICA_TRY(publish(issued));
  return issued;
}

Result<Issued> Authority::renew(const std::string& name, int days) {
  const std::vector<Issued> earlier = PUDICA_TRY(issued_to(name));
  if (earlier.empty()) return unknown(name);
  // A name is issued anew only once all its certificates are revoked or expired.
  const auto newest = std::ranges::max_element(earlier, {}, [](const Issued& each) {
    return std::pair(!each.revoked, expiry_of(each.certificate.get()));
  });
  if (newest->revoked) {
    return refusal(cat(quote(name), " is revoked; `pudica ca issue` gives it a new key"));
  }
  Issued issued =
      PUDICA_TRY(sign(newest->holder, X509_get0_pubkey(newest->certificate.get()), days));
  PUDICA_TRY(publish(issued));
  return issued;
}

Result<Issued> Authority::certify(const Holder& holder, int days, const std::string& key_path) {
  PUDICA_TRY(check_name(holder.common_name));
  Pkey key = file_exists(key_path) ? PUDICA_TRY(load_key(key_path)) : Pkey();
  const auto vouches = [&](const Issued& each) { return !each.revoked && each.is_for(key.get()); };
  const bool keeps_key =
      key && std::ranges::any_of(PUDICA_TRY(issued_to(holder.common_name)), vouches);
  if (!keeps_key) key = PUDICA_TRY(generate_key("p256"));
  Issued issued = PUDICA_TRY(sign(holder, key.get(), days));
  if (!keeps_key) PUDICA_TRY(save_key(key_path, key.get()));
  PUDICA_TRY(publish(issued));
  return issued;
}

Result<size_t> Authority::revoke(const std::string& name) {
  return revoke(name, [&](const Issued& each) { return each.holder.common_name == name; });
}

Result<size_t> Authority::revoke(const std::string& name,
                                 const std::function<bool(const Issued&)>& is_theirs) {
  std::optional<Error> damage;
  std::vector<Issued> all = list_readable(damage);
  std::erase_if(all, std::not_fn(is_theirs));
  if (all.empty()) return damage.value_or(unknown(name));
  std::vector<X509*> revoked;
  for (const Issued& each : all) {
    if (!each.revoked) revoked.push_back(each.certificate.get());
  }
  if (!revoked.empty()) {
    revocations_ = PUDICA_TRY(make_revocation_list(issuer_, revocations_.get(), revoked));
    PUDICA_TRY(save_list(path("crl", ".pem"), revocations_.get()));
  }
  if (!damage) return revoked.size();
  damage->message.insert(0, "the CRL has only the certificates that could be read: ");
  return *damage;
}

Result<std::vector<Issued>> Authority::list() const {
  std::optional<Error> damage;
  std::vector<Issued> all = list_readable(damage);
  if (damage) return *damage;
  return all;
}

std::vector<Issued> Authority::list_readable(std::optional<Error>& damage) const {
  std::vector<Issued> all;
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(path("issued", ""), failure)) {
    if (entry.path().extension() != ".pem") continue;
    Result<Certificate> loaded = load_certificate(entry.path());
    if (!loaded.ok()) {
      damage = loaded.error();
      continue;
    }
    Certificate certificate = std::move(*loaded);
    Holder holder = holder_of(certificate.get());
    const bool revoked = is_revoked(revocations_.get(), certificate.get());
    all.push_back({std::move(certificate), std::move(holder), revoked});
  }
  if (failure) {
    damage = system_error(cat("cannot list ", quote(path("issued", ""))), failure.value());
  }
  std::ranges::sort(all, {}, [](const Issued& each) {
    return std::pair(each.holder.common_name, expiry_of(each.certificate.get()));
  });
  return all;
}

Result<std::vector<Issued>> Authority::issued_to(const std::string& name) const {
  std::vector<Issued> all = PUDICA_TRY(list());
  std::erase_if(all, [&](const Issued& each) { return each.holder.common_name != name; });
  return all;
}

Result<Issued> Authority::sign(const Holder& holder, EVP_PKEY* key, int days) const {
  if (expiry_of(issuer_.certificate.get()) <= std::time(nullptr)) {
    return refusal("this CA has expired; make a new one with `pudica ca init`");
  }
  return Issued{PUDICA_TRY(make_certificate(issuer_, holder, key, days)), holder};
}

// The CA's own copy comes first: no certificate may exist that it could not revoke.
Result<> Authority::publish(const Issued& issued) const {
  X509* const certificate = issued.certificate.get();
  PUDICA_TRY(save_certificate(path(cat("issued/", serial_of(certificate)), ".pem"), certificate));
  return save_certificate(path(issued.holder.common_name, ".pem"), certificate);
}

}  // namespace pudica::cli::ca
