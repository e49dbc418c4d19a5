package pudica

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Error is a failed call.
type Error struct {
	Code codes.Code
	// Reason is a stable code such as KEY_DISABLED. It is empty if no daemon answered a call that was sent.
	Reason  string
	Message string
	// RetryAfter is zero unless waiting is known to help.
	RetryAfter time.Duration

	status error
	// Why the call was not repeated, if it could have been: one of the context package's errors.
	interruption error
}

func describe(failed outcome, endpoint string) *Error {
	wait, _ := strconv.Atoi(strings.Join(failed.trailer.Get("pudica-retry-after-ms"), ""))
	failure := &Error{
		Code:       status.Code(failed.err),
		Reason:     strings.Join(failed.trailer.Get("pudica-reason"), ""),
		Message:    status.Convert(failed.err).Message(),
		RetryAfter: time.Duration(wait) * time.Millisecond,
		status:     failed.err,
	}
	if failure.blamesEndpoint() {
		failure.Message = endpoint + ": " + failure.Message
	}
	return failure
}

func (e *Error) Error() string { return "pudica: " + e.Message }

// Unwrap returns gRPC's error for the last attempt, so that status.Code works on an Error.
func (e *Error) Unwrap() error { return e.status }

// Is matches context.Canceled if the caller ended the call, and context.DeadlineExceeded if no
// daemon served it in time.
func (e *Error) Is(target error) bool { return target != nil && target == e.interruption }

// A daemon that stops cancels the calls that it holds.
func (e *Error) blamesEndpoint() bool {
	return e.Code == codes.Unavailable || e.Code == codes.Canceled || e.Code == codes.DeadlineExceeded
}
