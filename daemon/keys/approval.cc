#include "keys/approval.h"

#include "pudica/v1/stored_approval.pb.h"

namespace pudica::keys {
namespace {

using StoredPerson = v1::stored::Approval::Person;

Person person_in(const StoredPerson& stored) {
  return {stored.name(), {stored.names().begin(), stored.names().end()}, stored.time()};
}

void put_person(const Person& person, StoredPerson& stored) {
  stored.set_name(person.name);
  for (const std::string& name : person.names) stored.add_names(name);
  stored.set_time(person.time);
}

}  // namespace

Approval approval_of_row(const store::Row& row) {
  v1::stored::Approval stored;
  if (row.damaged || !stored.ParseFromString(row.contents.value)) {
    return {.id = row.name, .state = ApprovalState::kExpired, .version = std::nullopt};
  }
  Approval approval{.id = row.name,
                    .key_id = stored.key_id(),
                    .key_uid = stored.key_uid(),
                    .key_fingerprint = stored.key_fingerprint(),
                    .terms = {static_cast<Action>(stored.action()), stored.uses(), stored.minutes(),
                              stored.digest(), stored.note()},
                    .request_id = stored.request_id(),
                    .requester = person_in(stored.requester()),
                    .denied_by = stored.denied_by(),
                    .state = static_cast<ApprovalState>(stored.state()),
                    .used = stored.used(),
                    .due_time = stored.due_time(),
                    .seconds_left = stored.seconds_left(),
                    .page_space = stored.page_space(),
                    .version = row.version};
  for (const StoredPerson& grant : stored.grants()) approval.grants.push_back(person_in(grant));
  return approval;
}

store::Contents contents_of(const Approval& approval) {
  v1::stored::Approval stored;
  stored.set_key_id(approval.key_id);
  stored.set_key_uid(approval.key_uid);
  stored.set_key_fingerprint(approval.key_fingerprint);
  stored.set_action(static_cast<uint32_t>(approval.terms.action));
  stored.set_uses(approval.terms.uses);
  stored.set_minutes(approval.terms.minutes);
  stored.set_digest(approval.terms.digest);
  stored.set_note(approval.terms.note);
  stored.set_request_id(approval.request_id);
  put_person(approval.requester, *stored.mutable_requester());
  for (const Person& grant : approval.grants) put_person(grant, *stored.add_grants());
  stored.set_denied_by(approval.denied_by);
  stored.set_state(static_cast<uint32_t>(approval.state));
  stored.set_used(approval.used);
  stored.set_due_time(approval.due_time);
  stored.set_seconds_left(approval.seconds_left);
  stored.set_page_space(approval.page_space);
  return {stored.SerializeAsString()};
}

}  // namespace pudica::keys
