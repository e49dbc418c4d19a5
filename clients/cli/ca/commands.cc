// pudica ca init | issue | renew | revoke | list
#include "cli/ca/commands.h"

#include "cli/ca/authority.h"
#include "cli/core/json.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"

namespace pudica::cli {
namespace {

using ca::Authority;
using ca::Issued;
using ca::kDays;

struct Arguments {
  std::string folder;
  std::string ca_name = ca::kCaName;
  uint32_t ca_days = ca::kCaDays;
  KeyChoice key;
  ca::Holder holder;
  uint32_t days = ca::kCertificateDays;
  std::string request;
};

std::string state_of(const Issued& issued) {
  if (issued.revoked) return "revoked";
  return issued.in_force() ? "valid" : "expired";
}

Json json_of(const Issued& issued) {
  return {{"name", issued.holder.common_name},
          {"usage", issued.holder.server ? "server" : "client"},
          {"state", state_of(issued)},
          {"expires", format_time(ca::expiry_of(issued.certificate.get()))},
          {"serial", serial_of(issued.certificate.get())},
          {"names", names_of(issued.holder)}};
}

Result<> report(const Globals& globals, const Authority& authority, const Issued& issued) {
  if (globals.json) return print_json(json_of(issued));
  return print(cat("Wrote ", authority.path(issued.holder.common_name, ".pem"), " for ",
                   join(names_of(issued.holder), ", "), ", good until ",
                   format_time(ca::expiry_of(issued.certificate.get())), ".\n"));
}

Result<> init(const Globals& globals, const Arguments& given) {
  ca::SigningKey key = PUDICA_TRY(ca::choose_key(globals, given.key));
  const Authority made = PUDICA_TRY(Authority::create(
      given.folder, given.ca_name, static_cast<int>(given.ca_days), std::move(key)));
  const std::string certificate = made.path("ca", ".pem");
  const std::string list = made.path("crl", ".pem");
  if (globals.json) return print_json({{"certificate", certificate}, {"crl", list}});
  return print(cat("Wrote ", certificate, " and ", list, ". ", made.key_warning(), "\n"));
}

Result<> issue(const Globals& globals, const Arguments& given) {
  ca::Holder holder = given.holder;
  if (names_of(holder).empty()) holder.dns_names = {holder.common_name};
  if (!holder.server && holder.uris.empty() && holder.dns_names.empty()) {
    return usage_error("a client is known by a --uri or a --dns name; give one, or add --server");
  }
  Authority authority = PUDICA_TRY(Authority::open(given.folder, globals));
  return report(globals, authority,
                PUDICA_TRY(authority.issue(holder, static_cast<int>(given.days), given.request)));
}

Result<> renew(const Globals& globals, const Arguments& given) {
  Authority authority = PUDICA_TRY(Authority::open(given.folder, globals));
  return report(
      globals, authority,
      PUDICA_TRY(authority.renew(given.holder.common_name, static_cast<int>(given.days))));
}

Result<> revoke(const Globals& globals, const Arguments& given) {
  Authority authority = PUDICA_TRY(Authority::open(given.folder, globals));
  const size_t count = PUDICA_TRY(authority.revoke(given.holder.common_name));
  if (globals.json) return print_json({{"revoked", count}});
  return print(cat("Revoked ", count, count == 1 ? " certificate" : " certificates", ". Copy ",
                   authority.path("crl", ".pem"), " to each daemon's `crl`.\n"));
}

Result<> list(const Globals& globals, const Arguments& given) {
  Json all = Json::array();
  Table table{{"NAME", "USAGE", "STATE", "EXPIRES", "NAMES"}};
  for (const Issued& issued :
       PUDICA_TRY(PUDICA_TRY(Authority::open(given.folder, globals)).list())) {
    const Json& row = all.emplace_back(json_of(issued));
    table.push_back({row["name"], row["usage"], row["state"], row["expires"],
                     join(names_of(issued.holder), ", ")});
  }
  return globals.json ? print_json(all) : print_table(table);
}

}  // namespace

void add_ca_commands(Command top) {
  Command group = top.command("ca", "Run a small CA for the daemon's TLS certificates");
  auto given = std::make_shared<Arguments>();
  const auto add = [&](const char* name, const char* summary, auto work) {
    Command command = group.command(name, summary);
    command.option("DIR", given->folder, "The CA's folder").required();
    command.action([given, work](const Globals& globals) { return work(globals, *given); });
    return command;
  };
  const auto with_name = [&](Command command) {
    command.option("NAME", given->holder.common_name, "The holder, which also names its files")
        .required();
    return command;
  };

  Command making = add("init", "Make a CA", init);
  making.option("--name", given->ca_name, "The CA's common name");
  making.number("--days", given->ca_days, kDays, "How long the CA lasts");
  given->key.add_options(making);
  making.details(
      "With --key or --label the CA signs with that key of the daemon's, not with a file.");

  Command issuing = with_name(add("issue", "Make a key and a certificate", issue));
  issuing.details("Without --uri, --dns or --ip, NAME is the DNS name.");
  issuing.flag("--server", given->holder.server, "For a daemon, not a client");
  issuing.option("--uri", given->holder.uris, "A URI, such as a SPIFFE ID");
  issuing.option("--dns", given->holder.dns_names, "A DNS name");
  issuing.option("--ip", given->holder.addresses, "An IP address");
  issuing.option("--csr", given->request, "Certify this request's key, and make none")
      .placeholder("FILE");

  Command renewing = with_name(add("renew", "Certify the same key and names again", renew));
  for (Command* command : {&issuing, &renewing}) {
    command->number("--days", given->days, kDays, "How long the certificate lasts");
  }
  with_name(add("revoke", "Revoke every certificate of a holder", revoke));
  add("list", "List the certificates issued", list);
}

}  // namespace pudica::cli
