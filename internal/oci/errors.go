package oci

import (
	"errors"
	"fmt"
	"net/http"
)

// No error here quotes a registry's body, or a URL, which may be signed.
var (
	// ErrUnavailable is a failure that may pass, and says nothing about the image.
	ErrUnavailable = errors.New("the registry is unavailable")
	// ErrNoSuchImage is the registry's HTTP 404.
	ErrNoSuchImage = errors.New("the registry has no such image")
	// ErrRefused is also what most registries say of an image that does not exist.
	ErrRefused = errors.New("it does not exist, or it is private")
	// ErrNoGoogleToken is for a caller that could not get the token for a GoogleLogin.
	ErrNoGoogleToken = fmt.Errorf("%w (the metadata server gave no Google token)", ErrUnavailable)

	errUnreadable = fmt.Errorf("%w (its answer was cut short, or cannot be read)", ErrUnavailable)
)

// An UnusableError is a fault of the image itself, which no retry would mend.
type UnusableError string

func (e UnusableError) Error() string { return string(e) }

// ErrNotLinux is the error for an image that the runner cannot run in.
const ErrNotLinux = UnusableError("it is not a Linux image")

// A forbiddenError is a request that we refuse to make. Unlike a transport's other errors, it is not ErrUnavailable.
type forbiddenError struct{ error }

// Forbidden returns the error with which a Client's Transport refuses a request. Its text is shown as it is.
func Forbidden(format string, args ...any) error { return forbiddenError{fmt.Errorf(format, args...)} }

func statusError(status int) error {
	switch {
	case status == http.StatusOK:
		return nil
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w (HTTP 429, a rate limit)", ErrUnavailable)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return fmt.Errorf("%w (HTTP %d)", ErrUnavailable, status)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w (HTTP %d)", ErrNoSuchImage, status)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d)", ErrRefused, status)
	}
	return fmt.Errorf("the registry answers HTTP %d", status)
}
