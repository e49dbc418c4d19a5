#include "cli/tls/client_folder.h"

#include <algorithm>
#include <filesystem>

#include "cli/tls/address.h"
#include "cli/tls/root_paths.h"

namespace pudica::cli::tls {
namespace {

Error cannot_enroll(std::string message) {
  return {Category::kFailedPrecondition, "INVALID_ARGUMENT", std::move(message)};
}

// The one that clients are to expect.
Result<std::string> name_of_daemon(const LocalDaemon& daemon, const ca::Authority& authority) {
  const std::string& path = daemon.config.tls.certificate;
  const Certificate certificate = PUDICA_TRY(ca::load_certificate(path));
  if (X509_verify(certificate.get(), X509_get0_pubkey(authority.certificate())) != 1) {
    return cannot_enroll(cat(quote(path), " is not from the clients' CA, so a client would not ",
                             "trust it; make this client's files with `pudica ca issue`"));
  }
  const ca::Holder server = ca::holder_of(certificate.get());
  const auto whole = [](const std::string& name) { return !name.starts_with('*'); };
  if (const auto name = std::ranges::find_if(server.dns_names, whole);
      name != server.dns_names.end()) {
    return *name;
  }
  if (!server.addresses.empty()) return server.addresses[0];
  return cannot_enroll(cat(quote(path), " names no one host; give the daemon a certificate that ",
                           "does, as with `pudica tls setup --dns NAME`"));
}

Result<Address> address_of_daemon(const LocalDaemon& daemon, const std::string& name) {
  Address address = Address::of(daemon.config.server.listen[0]);
  if (parse_number(address.port) == 0) {
    if (!daemon.running || daemon.running->endpoints.size() < 2) {
      return cannot_enroll("the daemon has no port yet; start it, or give --address HOST:PORT");
    }
    address.port = Address::of(daemon.running->endpoints[1]).port;
  }
  if (address.is_every_address()) address.host = name;
  return address;
}

// A daemon that is sealed or stopped cannot tell it, and a renewal then keeps the earlier one.
std::string store_pin(const LocalDaemon& daemon, const SettingsFile& earlier) {
  constexpr std::string_view kComment = "# Remove this for a client that calls it unknown.\n";
  if (daemon.running && !daemon.running->audit_public_key.empty()) {
    return cat(kComment,
               setting("store_identity", to_hex(sha256(daemon.running->audit_public_key))));
  }
  std::string kept = earlier.text_from(kComment);
  if (kept.empty()) {
    notice(
        "the daemon is sealed or not running, so the client does not pin the store's identity; "
        "enroll it again later if it is to import keys");
  }
  return kept;
}

Result<> check_folder(const std::filesystem::path& folder, const SettingsFile& settings,
                      const std::string& name) {
  for (const char* file : {"client.toml", "ca.pem", "client.pem", "client.key"}) {
    if (settings.is_ours() || !ca::file_exists(folder / file)) continue;
    return Error{Category::kAlreadyExists, "FILE_EXISTS",
                 cat(quote((folder / file).string()), " exists already; choose another folder")};
  }
  const Result<Certificate> earlier = ca::load_certificate(folder / "client.pem");
  const std::string holder = earlier.ok() ? ca::holder_of(earlier->get()).common_name : name;
  if (holder == name) return {};
  return Error{
      Category::kAlreadyExists, "FILE_EXISTS",
      cat(quote(folder.string()), " is the folder of ", quote(holder), "; choose another")};
}

Result<std::string> client_settings(const LocalDaemon& daemon, const ca::Authority& authority,
                                    const std::string& address) {
  const std::string name = PUDICA_TRY(name_of_daemon(daemon, authority));
  const Address endpoint =
      address.empty() ? PUDICA_TRY(address_of_daemon(daemon, name)) : Address::of(address);
  const bool speaks_for_itself = endpoint.host == name && is_ip_address(name);
  return cat(setting("endpoint", endpoint.text()),
             speaks_for_itself ? "" : setting("tls_server_name", name), setting("tls_ca", "ca.pem"),
             setting("tls_cert", "client.pem"), setting("tls_key", "client.key"));
}

Result<ca::Issued> fill_folder(const std::filesystem::path& place, std::string settings,
                               const LocalDaemon& daemon, ca::Authority& authority,
                               const ca::Holder& client, int days) {
  const SettingsFile file = PUDICA_TRY(SettingsFile::read(place / "client.toml"));
  PUDICA_TRY(check_folder(place, file, client.common_name));
  settings += store_pin(daemon, file);
  // First, so that a second run knows a half-written folder for its own.
  PUDICA_TRY(file.write(settings));
  if (file.is_edited() && !file.has_lines_of(settings)) {
    notice("client.toml was edited, so it stays, though its settings may be stale");
  }
  PUDICA_TRY(ca::save_certificate(place / "ca.pem", authority.certificate()));
  ca::Issued issued = PUDICA_TRY(authority.certify(client, days, place / "client.key"));
  PUDICA_TRY(ca::save_certificate(place / "client.pem", issued.certificate.get()));
  return issued;
}

}  // namespace

Result<ca::Issued> write_client_folder(const std::string& folder, const LocalDaemon& daemon,
                                       ca::Authority& authority, const ca::Holder& client,
                                       const std::string& address, int days) {
  const std::string settings = PUDICA_TRY(client_settings(daemon, authority, address));
  const Fd opened = PUDICA_TRY(open_output_folder(folder));
  const std::string place = path_of(opened);
  Result<ca::Issued> issued = fill_folder(place, settings, daemon, authority, client, days);
  if (issued.ok()) return issued;
  Error error = issued.error();
  if (const size_t at = error.message.find(place); at != std::string::npos) {
    error.message.replace(at, place.size(), printable(folder));
  }
  return error;
}

}  // namespace pudica::cli::tls
