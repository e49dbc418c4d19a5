#include "policy/approval_terms.h"

#include <algorithm>

#include "keys/checks.h"
#include "keys/schemes/request.h"
#include "policy/quorum.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

constexpr uint32_t kUsualMinutes = 60;
constexpr size_t kMaxNoteSize = 256;

Result<> check_digest(const keys::ApprovalTerms& terms) {
  if (terms.digest.empty()) return {};
  if (terms.action != keys::Action::kUse) {
    return keys::bad_parameters("a digest goes with the action use only");
  }
  for (const Hash hash : kHashes) {
    if (Digest::of(hash).size == terms.digest.size()) return {};
  }
  return Error{Category::kInvalidArgument, "BAD_DIGEST",
               cat("a digest has 20, 28, 32, 48 or 64 bytes, not ", terms.digest.size())};
}

}  // namespace

Result<> settle_terms(keys::Approval& approval, const Cover& cover) {
  keys::ApprovalTerms& terms = approval.terms;
  PUDICA_TRY(keys::check_request_id(approval.request_id));
  PUDICA_TRY(check_digest(terms));
  if (terms.note.size() > kMaxNoteSize || !is_printable(terms.note)) {
    return keys::bad_parameters(cat("a note is one line of at most ", kMaxNoteSize, " bytes"));
  }
  const std::string deed = cat(name_of(terms.action), " key ", quote(approval.key_id));
  if (cover.rules.empty()) {
    return Error{Category::kFailedPrecondition, "APPROVAL_NOT_NEEDED",
                 cat("no [[approval]] rule asks for one to ", deed, "; go ahead without")};
  }
  if (terms.uses == 0) terms.uses = 1;
  if (terms.minutes == 0) terms.minutes = std::min(kUsualMinutes, max_minutes_under(cover));
  if (!are_allowed(cover, terms)) {
    return keys::bad_parameters(cat("an approval to ", deed, " may have ", max_uses_under(cover),
                                    " uses and ", max_minutes_under(cover),
                                    " minutes at most; ask for less"));
  }
  if (Quorum(cover, approval).can_be_met) return {};
  return Error{Category::kFailedPrecondition, "TOO_FEW_APPROVERS",
               cat("without you, too few approvers are left to let you ", deed,
                   "; have someone ask who is no approver")};
}

std::string terms_in_words(const keys::ApprovalTerms& terms) {
  return cat("action=", name_of(terms.action), " uses=", terms.uses, " minutes=", terms.minutes,
             terms.digest.empty() ? "" : cat(" digest=", to_hex(terms.digest)),
             terms.note.empty() ? "" : cat(" note=", terms.note));
}

}  // namespace pudica::policy
