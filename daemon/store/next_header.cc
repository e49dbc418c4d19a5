#include "store/next_header.h"

#include <cstring>

#include "shared/base/text.h"

namespace pudica::store {
namespace {

Error bad_header(std::string_view flaw) {
  return {Category::kInvalidArgument, "BAD_HEADER",
          cat("the new header ", flaw, "; use the `pudica` of the daemon's version")};
}

}  // namespace

Result<> check_next_revision(const Header& next, const Header& current) {
  if (next.revision == current.revision + 1) return {};
  return Error{Category::kAborted, "CONFLICT", "the slots were changed meanwhile; try again"};
}

Result<Header> check_next_header(const std::string& tagged, const Header& current,
                                 const Authenticator& authenticator) {
  std::optional<Header> next = decode_header(without_tag(tagged));
  if (!next || next->store_id != current.store_id) return bad_header("is malformed");
  PUDICA_TRY(check_next_revision(*next, current));
  if (!PUDICA_TRY(authenticator.check(Domain::kHeader, tagged))) {
    return bad_header("is not from a holder of the master key");
  }
  return *std::move(next);
}

Result<> check_same_master_key(const Header& next, const Header& current) {
  if (std::memcmp(&next.master, &current.master, sizeof next.master) != 0) {
    return bad_header("names another master key");
  }
  return {};
}

Result<> check_next_master_key(const Header& next, const Header& current,
                               std::string_view next_master) {
  if (next_master.size() != PUDICA_NEXT_MASTER_SIZE ||
      next.master.epoch != current.master.epoch + 1 ||
      std::memcmp(&next.master, &next_master.at(sizeof(pudica_record_header)),
                  sizeof next.master) != 0) {
    return bad_header("does not name the next master key");
  }
  return {};
}

}  // namespace pudica::store
