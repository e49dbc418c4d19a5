// pudica certificate list, show, delete
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "pudica/v1/certificates.pb.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"

namespace pudica::cli {
namespace {

std::string full_name_of(const v1::Certificate& certificate) {
  return cat(certificate.owner(), "/", certificate.id());
}

std::string subject_in_words(const v1::Certificate& certificate) {
  if (certificate.damaged()) return "(damaged)";
  const uint8_t* cursor = byte_data(certificate.der());
  const Certificate decoded(d2i_X509(nullptr, &cursor, std::ssize(certificate.der())));
  return decoded ? name_as_text(X509_get_subject_name(decoded.get())) : "";
}

Json certificate_as_json(const v1::Certificate& certificate) {
  Json json{{"name", full_name_of(certificate)}, {"owner", certificate.owner()}};
  if (certificate.damaged()) {
    json["damaged"] = true;
    return json;
  }
  json.update(Json{{"subject", printable(subject_in_words(certificate))},
                   {"pkcs11_label", printable(certificate.pkcs11_label())},
                   {"pkcs11_id", to_hex(certificate.pkcs11_id())},
                   {"fingerprint", to_hex(sha256(certificate.der()))},
                   {"create_time", format_time(certificate.create_time())}});
  return json;
}

Error for_newer_daemon(const Error& error) {
  if (error.category != Category::kUnimplemented) return error;
  return {error.category, error.reason,
          "this pudicad keeps certificates only in chains; upgrade it"};
}

Result<> each_certificate(const Globals& globals,
                          const std::function<void(const v1::Certificate&)>& visit) {
  Client client = PUDICA_TRY(Client::connect(globals));
  v1::ListCertificatesRequest request;
  do {
    const auto page = client.call<v1::ListCertificatesResponse>("ListCertificates", request);
    if (!page.ok()) return for_newer_daemon(page.error());
    for (const v1::Certificate& certificate : page->certificates()) visit(certificate);
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  return {};
}

Result<> list_certificates(const Globals& globals) {
  Json json = Json::array();
  Table table{{"NAME", "LABEL", "SUBJECT"}};
  PUDICA_TRY(each_certificate(globals, [&](const v1::Certificate& certificate) {
    if (globals.json) {
      json.push_back(certificate_as_json(certificate));
    } else {
      table.push_back({full_name_of(certificate), printable(certificate.pkcs11_label()),
                       printable(subject_in_words(certificate))});
    }
  }));
  return globals.json ? print_json(json) : print_table(table);
}

Result<> show_certificate(const Globals& globals, const std::string& name) {
  std::optional<v1::Certificate> found;
  PUDICA_TRY(each_certificate(globals, [&](const v1::Certificate& certificate) {
    if (full_name_of(certificate) == name && !certificate.damaged()) found = certificate;
  }));
  if (!found) {
    return Error{Category::kNotFound, "CERTIFICATE_NOT_FOUND",
                 cat("there is no sound certificate ", quote(name),
                     "; `pudica certificate list` shows them")};
  }
  const std::string pem = to_pem("CERTIFICATE", found->der());
  if (!globals.json) return print(pem);
  Json json = certificate_as_json(*found);
  json["certificate"] = pem;
  return print_json(json);
}

Result<> delete_certificate(const Globals& globals, const std::string& name) {
  const std::vector<std::string> parts = split(name, '/');
  if (parts.size() != 2 || !is_printable(name)) {
    return usage_error("a certificate's name is OWNER/ID, as `pudica certificate list` shows it");
  }
  v1::DeleteCertificateRequest request;
  request.set_owner(parts[0]);
  request.set_id(parts[1]);
  const auto response = call<v1::CertificateResponse>(globals, "DeleteCertificate", request);
  if (!response.ok()) return for_newer_daemon(response.error());
  if (globals.json) return print_json(certificate_as_json(response->certificate()));
  return print(cat("Deleted certificate ", name, "\n"));
}

void add_by_name(Command command, Result<> (*work)(const Globals&, const std::string&)) {
  const auto name = std::make_shared<std::string>();
  command.option("NAME", *name, "OWNER/ID, as in the list").required();
  command.action([=](const Globals& globals) { return work(globals, *name); });
}

}  // namespace

void add_certificate_object_commands(Command top) {
  Command group =
      top.command("certificate", "Manage PKCS#11 certificates that are apart from keys");
  group.details("For a key's own certificate and its issuers, see `pudica key chain`.");
  group.command("list", "List those that you may see").action(list_certificates);
  add_by_name(group.command("show", "Print one as PEM"), show_certificate);
  add_by_name(group.command("delete", "Remove one for good; no chain changes"), delete_certificate);
}

}  // namespace pudica::cli
