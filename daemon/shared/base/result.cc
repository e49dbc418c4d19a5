#include "shared/base/result.h"

#include <cerrno>
#include <system_error>

namespace pudica {

std::string_view name_of(Category category) {
  switch (category) {
    case Category::kCancelled:
      return "CANCELLED";
    case Category::kInvalidArgument:
      return "INVALID_ARGUMENT";
    case Category::kDeadlineExceeded:
      return "DEADLINE_EXCEEDED";
    case Category::kNotFound:
      return "NOT_FOUND";
    case Category::kAlreadyExists:
      return "ALREADY_EXISTS";
    case Category::kPermissionDenied:
      return "PERMISSION_DENIED";
    case Category::kResourceExhausted:
      return "RESOURCE_EXHAUSTED";
    case Category::kFailedPrecondition:
      return "FAILED_PRECONDITION";
    case Category::kAborted:
      return "ABORTED";
    case Category::kUnimplemented:
      return "UNIMPLEMENTED";
    case Category::kInternal:
      return "INTERNAL";
    case Category::kUnavailable:
      return "UNAVAILABLE";
    case Category::kDataLoss:
      return "DATA_LOSS";
    case Category::kUnauthenticated:
      return "UNAUTHENTICATED";
  }
  return "UNKNOWN";
}

Error system_error(std::string_view what, int error_number) {
  std::string message = std::string(what) + ": " + std::generic_category().message(error_number);
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG) {
    return {Category::kResourceExhausted, "DISK_FULL", std::move(message)};
  }
  return {Category::kInternal, "SYSTEM_ERROR", std::move(message)};
}

}  // namespace pudica
