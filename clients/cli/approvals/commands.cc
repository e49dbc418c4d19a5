// pudica approval request, list, show, grant, deny
#include "cli/approvals/commands.h"

#include <algorithm>

#include "cli/approvals/approval_view.h"
#include "cli/core/client.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct RequestArguments {
  KeyChoice key;
  std::string action;
  std::optional<uint32_t> uses;
  std::optional<uint32_t> minutes;
  std::optional<std::string> digest;
  std::string note;
};

Error without_approvals(const Error& error) {
  if (error.category != Category::kUnimplemented) return error;
  return {error.category, error.reason, "this pudicad knows no approvals; upgrade it"};
}

Result<v1::Approval> call_for_approval(const Globals& globals, const std::string& method,
                                       const Client::Message& request) {
  const auto response = call<v1::ApprovalResponse>(globals, method, request);
  if (!response.ok()) return without_approvals(response.error());
  return response->approval();
}

Result<> request_approval(const Globals& globals, const RequestArguments& arguments) {
  v1::RequestApprovalRequest request;
  PUDICA_TRY(arguments.key.fill(*request.mutable_key()));
  request.set_request_id(to_hex(random_bytes(16)));
  v1::ApprovalTerms& terms = *request.mutable_terms();
  const std::vector<std::string> actions = approval_action_names();
  terms.set_action(static_cast<v1::ApprovalAction>(std::ranges::find(actions, arguments.action) -
                                                   actions.begin() + 1));
  terms.set_uses(arguments.uses.value_or(0));
  terms.set_minutes(arguments.minutes.value_or(0));
  if (arguments.digest) {
    // An empty one, as from a command that failed, must not ask for any digest at all.
    terms.set_digest(from_hex(*arguments.digest).value_or(""));
    if (terms.digest().empty()) return usage_error("--digest takes hex, as `sha256sum` prints it");
  }
  if (!is_printable(arguments.note)) return usage_error("--note takes one line of UTF-8");
  terms.set_note(arguments.note);

  const v1::Approval approval = PUDICA_TRY(call_for_approval(globals, "RequestApproval", request));
  if (globals.json) return print_json(json_of(approval));
  notice(cat("it is ", standing_of(approval), "; they run `pudica approval grant ", approval.id(),
             "`"));
  return print(approval.id() + "\n");
}

Result<> list_approvals(const Globals& globals, bool all) {
  Client client = PUDICA_TRY(Client::connect(globals));
  std::vector<v1::Approval> approvals;
  v1::ListApprovalsRequest request;
  request.set_all(all);
  do {
    const auto page = client.call<v1::ListApprovalsResponse>("ListApprovals", request);
    if (!page.ok()) return without_approvals(page.error());
    approvals.insert(approvals.end(), page->approvals().begin(), page->approvals().end());
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  std::ranges::stable_sort(approvals, {}, &v1::Approval::create_time);
  if (!globals.json) return print_approvals(approvals);
  Json json = Json::array();
  for (const v1::Approval& approval : approvals) json.push_back(json_of(approval));
  return print_json(json);
}

void add_request_command(Command command) {
  const auto arguments = std::make_shared<RequestArguments>();
  const Range<double> positive{1, UINT32_MAX};
  arguments->key.add_options(command);
  command.option("--action", arguments->action, "What you want to do with the key")
      .choices(approval_action_names())
      .required();
  command.number("--uses", arguments->uses, positive, "How often; once by default");
  command.number("--minutes", arguments->minutes, positive,
                 "For how long after the last grant; 60 by default");
  command.option("--digest", arguments->digest, "Ask only to sign this digest").placeholder("HEX");
  command.option("--note", arguments->note, "Tell the approvers why");
  command.details("It prints the approval's ID. Once that is open, run your own command as usual.");
  command.action([=](const Globals& globals) { return request_approval(globals, *arguments); });
}

void add_by_approval_id(Command command, const std::string& method) {
  const auto id = std::make_shared<std::string>();
  command.option("ID", *id, "The approval's ID").placeholder("").required();
  command.action([=](const Globals& globals) -> Result<> {
    if (!is_printable(*id)) return usage_error("give an ID as `pudica approval list` shows it");
    v1::ApprovalRef request;
    request.set_id(*id);
    const v1::Approval approval = PUDICA_TRY(call_for_approval(globals, method, request));
    return globals.json ? print_json(json_of(approval)) : print_approval(approval);
  });
}

}  // namespace

void add_approval_commands(Command top) {
  Command group = top.command("approval", "Ask for, grant and deny approvals");
  group.details("An [[approval]] rule in the daemon's config says which keys need them.");
  add_request_command(group.command("request", "Ask to use, delete or update a key"));

  Command list = group.command("list", "List the pending and open ones that you may see");
  const auto all = std::make_shared<bool>();
  list.flag("--all", *all, "Also those that have ended in the last day");
  list.action([=](const Globals& globals) { return list_approvals(globals, *all); });

  add_by_approval_id(group.command("show", "Describe one"), "GetApproval");
  add_by_approval_id(group.command("grant", "Agree to someone else's request"), "GrantApproval");
  add_by_approval_id(group.command("deny", "Refuse a request, close a window or withdraw your own"),
                     "DenyApproval");
}

}  // namespace pudica::cli
