#include "cli/approvals/approval_view.h"

#include "shared/base/text.h"

namespace pudica::cli {
namespace {

// A newer daemon may know more.
std::string word_for(int number, const std::vector<std::string>& words) {
  return number >= 1 && number <= std::ssize(words) ? words[number - 1] : "unknown";
}

std::string action_of(const v1::Approval& approval) {
  return word_for(approval.terms().action(), approval_action_names());
}

std::string state_of(const v1::Approval& approval) {
  return word_for(approval.state(), {"pending", "open", "spent", "denied", "expired"});
}

std::vector<std::string> awaited_by(const v1::Approval& approval) {
  return {approval.approvers().begin(), approval.approvers().end()};
}

std::string counted(uint32_t number, std::string_view thing) {
  return cat(number, " ", thing, number == 1 ? "" : "s");
}

}  // namespace

std::vector<std::string> approval_action_names() { return {"use", "delete", "update"}; }

Json json_of(const v1::Approval& approval) {
  const v1::ApprovalTerms& terms = approval.terms();
  Json grants = Json::array();
  for (const v1::ApprovalGrant& grant : approval.grants()) {
    grants.push_back({{"approver", grant.approver()}, {"time", format_time(grant.time())}});
  }
  Json json{{"id", approval.id()},
            {"state", state_of(approval)},
            {"key", approval.key_id()},
            {"key_uid", approval.key_uid()},
            {"action", action_of(approval)},
            {"requester", approval.requester()},
            {"uses", terms.uses()},
            {"used", approval.used()},
            {"minutes", terms.minutes()},
            {"digest", to_hex(terms.digest())},
            {"note", terms.note()},
            {"grants", grants},
            {"grants_missing", approval.grants_missing()},
            {"approvers", awaited_by(approval)},
            {"create_time", format_time(approval.create_time())}};
  if (approval.expire_time() != 0) json["expire_time"] = format_time(approval.expire_time());
  if (!approval.denied_by().empty()) json["denied_by"] = approval.denied_by();
  return json;
}

std::string standing_of(const v1::Approval& approval) {
  switch (approval.state()) {
    case v1::APPROVAL_STATE_PENDING:
      if (approval.grants_missing() == 0) return "pending, under rules that have changed since";
      return cat("pending, and needs ", counted(approval.grants_missing(), "more grant"), " from ",
                 approval.approvers().empty() ? "approvers that it lacks"
                                              : alternatives(awaited_by(approval)));
    case v1::APPROVAL_STATE_OPEN:
      return cat("open for ", counted(approval.terms().uses() - approval.used(), "more use"),
                 " until ", format_time(approval.expire_time()));
    case v1::APPROVAL_STATE_DENIED:
      return cat("denied by ", approval.denied_by());
    default:
      return state_of(approval);
  }
}

Result<> print_approval(const v1::Approval& approval) {
  const v1::ApprovalTerms& terms = approval.terms();
  Table table{
      {"Approval", approval.id()},
      {"State", standing_of(approval)},
      {"Requester", cat(approval.requester(), ", at ", format_time(approval.create_time()))},
      {"Action", action_of(approval)},
      {"Key", cat(approval.key_id(), ", ",
                  approval.key_uid().empty() ? "damaged" : "uid " + approval.key_uid())},
      {"Window", cat(counted(terms.uses(), "use"), " within ", counted(terms.minutes(), "minute"),
                     " of the last grant; ", approval.used(), " spent")}};
  if (terms.action() == v1::APPROVAL_ACTION_USE) {
    table.push_back({"Digest", terms.digest().empty() ? "any" : to_hex(terms.digest())});
  }
  if (!terms.note().empty()) table.push_back({"Note", terms.note()});
  for (const v1::ApprovalGrant& grant : approval.grants()) {
    table.push_back({"Granted by", cat(grant.approver(), ", at ", format_time(grant.time()))});
  }
  if (approval.state() == v1::APPROVAL_STATE_PENDING) {
    table.push_back({"Expires", format_time(approval.expire_time())});
  }
  return print_table(table);
}

Result<> print_approvals(const std::vector<v1::Approval>& approvals) {
  Table table{{"ID", "STATE", "ACTION", "KEY", "REQUESTER", "GRANTS", "USED", "EXPIRES"}};
  for (const v1::Approval& approval : approvals) {
    const uint32_t grants = approval.grants_size();
    table.push_back({approval.id(), state_of(approval), action_of(approval), approval.key_id(),
                     approval.requester(), cat(grants, "/", grants + approval.grants_missing()),
                     cat(approval.used(), "/", approval.terms().uses()),
                     approval.expire_time() != 0 ? format_time(approval.expire_time()) : "-"});
  }
  return print_table(table);
}

}  // namespace pudica::cli
