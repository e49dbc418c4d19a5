// The calls that ask for, read, grant and deny approvals.
#include "api/translate.h"
#include "pudica/v1/approvals.pb.h"

namespace pudica::api {
namespace {

using policy::ApprovalManager;
using policy::ApprovalView;
using v1::ApprovalResponse;

void describe_approval(const ApprovalView& view, v1::Approval& out) {
  const keys::Approval& approval = view.approval;
  out.set_id(approval.id);
  out.set_key_id(approval.key_id);
  out.set_key_uid(approval.key_uid);
  v1::ApprovalTerms& terms = *out.mutable_terms();
  terms.set_action(static_cast<v1::ApprovalAction>(approval.terms.action));
  terms.set_uses(approval.terms.uses);
  terms.set_minutes(approval.terms.minutes);
  terms.set_digest(approval.terms.digest);
  terms.set_note(approval.terms.note);
  out.set_requester(approval.requester.name);
  out.set_state(static_cast<v1::ApprovalState>(approval.state));
  out.set_used(approval.used);
  for (const keys::Person& person : approval.grants) {
    v1::ApprovalGrant& grant = *out.add_grants();
    grant.set_approver(person.name);
    grant.set_time(person.time);
  }
  out.set_grants_missing(view.grants_missing);
  for (const std::string& name : view.awaited) out.add_approvers(name);
  out.set_denied_by(approval.denied_by);
  out.set_create_time(approval.requester.time);
  if (!approval.has_ended()) out.set_expire_time(approval.due_time);
}

Result<> request_approval(Call& call, const v1::RequestApprovalRequest& request,
                          ApprovalResponse& response) {
  const v1::ApprovalTerms& asked = request.terms();
  if (asked.action() == v1::APPROVAL_ACTION_UNSPECIFIED ||
      !v1::ApprovalAction_IsValid(asked.action())) {
    return keys::bad_parameters("the action must be use, delete or update");
  }
  const keys::ApprovalTerms terms{static_cast<keys::Action>(asked.action()), asked.uses(),
                                  asked.minutes(), asked.digest(), asked.note()};
  describe_approval(PUDICA_TRY(call.parts.approvals.request(call.attempt, to_ref(request.key()),
                                                            terms, request.request_id())),
                    *response.mutable_approval());
  return {};
}

Result<> list_approvals(Call& call, const v1::ListApprovalsRequest& request,
                        v1::ListApprovalsResponse& response) {
  const policy::ApprovalPage page =
      PUDICA_TRY(call.parts.approvals.list(call.attempt, request.page_token(), request.all()));
  for (const ApprovalView& view : page.approvals) {
    describe_approval(view, *response.add_approvals());
  }
  response.set_next_page_token(page.next_token);
  return {};
}

template <Result<ApprovalView> (ApprovalManager::*Work)(policy::Attempt&, const std::string&)>
Result<> on_approval(Call& call, const v1::ApprovalRef& request, ApprovalResponse& response) {
  describe_approval(PUDICA_TRY((call.parts.approvals.*Work)(call.attempt, request.id())),
                    *response.mutable_approval());
  return {};
}

}  // namespace

std::vector<Method> approval_methods() {
  using policy::kAnyPart;
  return {
      {"RequestApproval", policy::kUse | policy::kManage | policy::kAdmin, nullptr,
       Typed<request_approval>::answer, lane_of_changes},
      {"ListApprovals", kAnyPart, nullptr, Typed<list_approvals>::answer},
      {"GetApproval", kAnyPart, nullptr, Typed<on_approval<&ApprovalManager::get>>::answer},
      {"GrantApproval", kAnyPart, nullptr, Typed<on_approval<&ApprovalManager::grant>>::answer,
       lane_of_changes},
      {"DenyApproval", kAnyPart, nullptr, Typed<on_approval<&ApprovalManager::deny>>::answer,
       lane_of_changes},
  };
}

}  // namespace pudica::api
