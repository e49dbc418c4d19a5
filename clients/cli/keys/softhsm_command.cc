// pudica key import-softhsm
#include <algorithm>
#include <array>

#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/token_mover.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

using Items = std::vector<softhsm::Item>;

struct SoftHsmArguments {
  std::string folder;
  std::optional<std::string> token;
  std::string pin_file;
  MoveOptions options;
};

const char* result_of(const softhsm::Item& item) {
  static constexpr std::array kNames{"open", "moved", "present", "left", "failed"};
  return kNames.at(static_cast<size_t>(item.fate));
}

const char* class_of(const softhsm::Item& item) {
  static constexpr std::array kNames{"private key", "certificate", "public key", "secret key",
                                     "data"};
  return item.object ? kNames.at(static_cast<size_t>(item.object->object_class)) : "unknown";
}

size_t count_of(const Items& items, softhsm::Fate fate) {
  return std::ranges::count(items, fate, &softhsm::Item::fate);
}

Result<> print_items_as_json(const softhsm::TokenFolder& token, const Items& items) {
  Json list = Json::array();
  for (const softhsm::Item& item : items) {
    Json notes = Json::array();
    for (const std::string& note : item.notes) notes.push_back(printable(note));
    list.push_back({{"result", result_of(item)},
                    {"class", class_of(item)},
                    {"label", item.object ? printable(item.object->label) : ""},
                    {"pkcs11_id", item.object ? to_hex(item.object->id) : ""},
                    {"key", item.key_id},
                    {"notes", notes},
                    {"file", printable(item.file)}});
  }
  return print_json({{"token", printable(token.label)}, {"objects", list}});
}

Result<> print_items(const softhsm::TokenFolder& token, const Items& items) {
  using softhsm::Fate;
  Table table{{"RESULT", "OBJECT", "CKA_LABEL", "CKA_ID", "KEY", "NOTES"}};
  for (const softhsm::Item& item : items) {
    std::string notes = join(item.notes, "; ");
    if (item.fate == Fate::kFailed) notes = cat(item.file, ": ", notes);
    std::vector<std::string> row{result_of(item), class_of(item)};
    row.push_back(item.object ? item.object->label : "");
    row.push_back(item.object ? to_hex(item.object->id) : "");
    row.push_back(item.key_id);
    for (std::string& cell : row) {
      if (cell.empty()) cell = "-";
    }
    if (!notes.empty()) row.push_back(notes);
    table.push_back(row);
  }
  if (!items.empty()) PUDICA_TRY(print_table(table));
  return print(cat("Token ", quote(token.label), ": ", count_of(items, Fate::kMoved), " moved, ",
                   count_of(items, Fate::kPresent), " present already, ",
                   count_of(items, Fate::kLeft), " left, ", count_of(items, Fate::kFailed),
                   " failed\n"));
}

// The PIN goes when this returns.
Result<softhsm::Token> log_in(const softhsm::TokenFolder& folder, const std::string& pin_file) {
  const Secret pin =
      PUDICA_TRY(pin_file.empty()
                     ? prompt_for_password(
                           "User PIN: ", "the token's user PIN is needed; give it with --pin-file")
                     : read_password_file(pin_file));
  return softhsm::Token::open(folder, pin.view());
}

Result<> import_softhsm(const Globals& globals, const SoftHsmArguments& arguments) {
  const softhsm::TokenFolder folder =
      PUDICA_TRY(softhsm::find_token(arguments.folder, arguments.token));
  // gRPC starts its threads here, before there is a secret in any register for them to inherit.
  TokenMover mover = PUDICA_TRY(TokenMover::connect(globals, arguments.options));
  const softhsm::Token token = PUDICA_TRY(log_in(folder, arguments.pin_file));
  softhsm::Inventory inventory = PUDICA_TRY(softhsm::Inventory::read(token));
  mover.move_all(token, inventory);

  const Items& items = inventory.items();
  PUDICA_TRY(globals.json ? print_items_as_json(folder, items) : print_items(folder, items));
  const auto failed = std::ranges::find(items, softhsm::Fate::kFailed, &softhsm::Item::fate);
  if (failed == items.end()) return {};
  return Error{
      Category::kFailedPrecondition, "INCOMPLETE",
      cat(count_of(items, softhsm::Fate::kFailed), " of ", items.size(),
          " objects failed, and another run tries those again; the first: ", failed->notes[0])};
}

}  // namespace

void add_softhsm_command(Command top) {
  Command command = top.command("key").command(
      "import-softhsm", "Bring in the keys and certificates of a SoftHSM2 token");
  const auto arguments = std::make_shared<SoftHsmArguments>();
  command.option("TOKEN_FOLDER", arguments->folder, "The token's folder, or the one above it")
      .required();
  command.option("--token", arguments->token, "Its label or serial number, if there are several");
  command.option("--pin-file", arguments->pin_file, "The user PIN, on the first line")
      .placeholder("FILE");
  command.option("--prefix", arguments->options.prefix, "Begin the new keys' IDs with this");
  command.flag("--allow-decrypt", arguments->options.allow_decrypt,
               "Let RSA keys that could decrypt go on doing so");
  command.details(
      "Labels and CKA_IDs are kept, and the token is only read. Each object is listed as moved,\n"
      "present, left or failed. It is safe to run this again.");
  command.secret_action(
      [=](const Globals& globals) { return import_softhsm(globals, *arguments); });
}

}  // namespace pudica::cli
