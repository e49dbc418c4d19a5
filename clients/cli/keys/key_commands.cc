// pudica key create, list, show, public, update, disable, enable, delete, restore
#include "cli/core/client.h"
#include "cli/core/output.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_arguments.h"
#include "cli/keys/key_view.h"
#include "cli/keys/public_formats.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::cli {
namespace {

// Long enough for RSA-4096 on a slow and busy host.
constexpr std::chrono::minutes kGenerationTime(10);

void add_create(Command command) {
  struct Arguments {
    std::string id;
    std::string type;
    KeySettingsArguments settings;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.option("ID", arguments->id, "Up to 63 letters, digits, '.', '_' and '-'").required();
  command.option("--type", arguments->type, "The key's type").choices(key_type_names()).required();
  arguments->settings.add_options(command);
  command.action([=](const Globals& globals) -> Result<> {
    v1::CreateKeyRequest request;
    request.set_id(arguments->id);
    request.set_type(arguments->type);
    request.set_request_id(to_hex(random_bytes(16)));
    PUDICA_TRY(arguments->settings.fill(*request.mutable_settings()));
    Client client = PUDICA_TRY(Client::connect(globals));
    if (PUDICA_TRY(key_type_named(arguments->type))->algorithm.searches_primes) {
      announce("Searching for primes");
      client.allow_at_least(kGenerationTime);
    }
    const auto response = PUDICA_TRY(client.call<v1::KeyResponse>("CreateKey", request));
    return print_change(globals, "Created", response.key());
  });
}

Result<> list(const Globals& globals, bool session) {
  Client client = PUDICA_TRY(Client::connect(globals));
  KeyListPrinter printer(globals);
  v1::ListKeysRequest request;
  request.set_page_size(1000);
  request.set_session(session);
  do {
    const auto page = PUDICA_TRY(client.call<v1::ListKeysResponse>("ListKeys", request));
    // An older daemon has no session keys, and lists the stored ones.
    if (session && !page.keys().empty() && !page.keys(0).session()) break;
    PUDICA_TRY(printer.add(page));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return printer.finish();
}

void add_list(Command command) {
  const auto session = std::make_shared<bool>(false);
  command.flag("--session", *session, "List this node's PKCS#11 session keys instead");
  command.action([session](const Globals& globals) { return list(globals, *session); });
}

void add_show(Command command) {
  command.action([key = KeyArguments::of(command)](const Globals& globals) -> Result<> {
    return print_key(globals, PUDICA_TRY(key->call(globals, "GetKey", v1::GetKeyRequest())));
  });
}

struct PublicArguments {
  std::string format = "pem";
  std::string output;
};

Result<> print_public_key(const Globals& globals, const PublicArguments& given,
                          const v1::Key& key) {
  const bool as_json = globals.json && given.output.empty();
  if (given.format == "jwk") {
    return write_output(given.output, json_text(PUDICA_TRY(to_jwk(key))) + "\n");
  }
  if (given.format == "pem") {
    return as_json ? print_key(globals, key)
                   : write_output(given.output, to_pem("PUBLIC KEY", key.public_key()));
  }
  const bool is_der = given.format == "der";
  const std::string bytes = is_der ? key.public_key() : PUDICA_TRY(to_ssh_line(key));
  if (!as_json) return write_output(given.output, bytes);
  return print_json({{"id", key.id()}, {"public_key", is_der ? to_hex(bytes) : bytes}});
}

void add_public(Command command) {
  const auto given = std::make_shared<PublicArguments>();
  command.option("--format", given->format, "ssh is a line for authorized_keys")
      .choices({"pem", "der", "ssh", "jwk"});
  command.option("-o,--output", given->output, "Write here, not to standard output")
      .placeholder("OUT");
  command.action([given, key = KeyArguments::of(command)](const Globals& globals) -> Result<> {
    const v1::Key found = PUDICA_TRY(key->call(globals, "GetPublicKey", v1::GetKeyRequest()));
    return print_public_key(globals, *given, found);
  });
}

void add_update(Command command) {
  struct Arguments {
    KeySettingsArguments settings;
    bool no_move = false;
  };
  const auto key = KeyArguments::without_label(command);
  const auto arguments = std::make_shared<Arguments>();
  arguments->settings.add_options(command);
  command.flag("--no-move", arguments->no_move, "Fail if another key has the label");
  command.details(
      "A label that another key has moves to this one, in one step. That is how to rotate a key:\n"
      "  pudica key create web-2 --type p256\n"
      "  pudica key update web-2 --label web\n"
      "Without an ID, --label names the key to change, as in the other commands.");
  command.action([=](const Globals& globals) -> Result<> {
    if (!key->id) key->label = std::exchange(arguments->settings.label, std::nullopt);
    v1::UpdateKeyRequest request;
    PUDICA_TRY(arguments->settings.fill(request));
    if (request.ByteSizeLong() == 0) {
      return usage_error(key->label ? "nothing to change was given; to set a label, give an ID too"
                                    : "nothing to change was given");
    }
    request.set_move_label(request.has_label() && !arguments->no_move);
    return print_change(globals, "Updated", PUDICA_TRY(key->call(globals, "UpdateKey", request)));
  });
}

void add_state_change(Command command, const char* method, const char* verb) {
  command.action([=, key = KeyArguments::of(command)](const Globals& globals) -> Result<> {
    const v1::Key changed = PUDICA_TRY(key->call(globals, method, v1::ChangeKeyStateRequest()));
    return print_change(globals, verb, changed);
  });
}

void add_delete(Command command) {
  struct Arguments {
    bool now = false;
    bool yes = false;
  };
  const auto key = KeyArguments::of(command);
  const auto arguments = std::make_shared<Arguments>();
  command.flag("--now", arguments->now, "Destroy the key at once and for good");
  command.flag("--yes", arguments->yes, "Confirm --now");
  command.action([=](const Globals& globals) -> Result<> {
    if (arguments->now && !arguments->yes) {
      return usage_error("--now cannot be undone, so confirm it with --yes");
    }
    v1::DeleteKeyRequest request;
    request.set_now(arguments->now);
    const v1::Key deleted = PUDICA_TRY(key->call(globals, "DeleteKey", request));
    const bool is_gone = deleted.state() == v1::KEY_STATE_DESTROYED;
    return print_change(globals, is_gone ? "Destroyed" : "Deleted", deleted);
  });
}

}  // namespace

void add_key_commands(Command top) {
  Command key = top.command("key", "Create, import and manage keys");
  add_create(key.command("create", "Generate a key"));
  add_list(key.command("list", "List the keys that you may read"));
  add_show(key.command("show", "Describe a key"));
  add_public(key.command("public", "Print a key's public half"));
  add_update(key.command("update", "Change a key's label, limits or allowed operations"));
  add_state_change(key.command("disable", "Stop a key's use"), "DisableKey", "Disabled");
  add_state_change(key.command("enable", "Return a disabled key to use"), "EnableKey", "Enabled");
  add_delete(key.command("delete", "Stop a key's use, and destroy it in seven days"));
  add_state_change(key.command("restore", "Undo a deletion"), "RestoreKey", "Restored");
}

}  // namespace pudica::cli
