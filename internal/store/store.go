// Package store reads secrets. Its back ends are in package stores.
package store

import (
	"context"

	"github.com/keyferry/keyferry/internal/reference"
)

// A Store reads secrets. It is safe for concurrent use.
type Store interface {
	// Read makes one attempt. Its error is a diag.Diagnostic, whose code tells whether to retry.
	Read(ctx context.Context, secret reference.Secret) (Value, error)
}

// A Value is one version of a secret.
type Value struct {
	Data []byte
	// Version is the number of the version that was read, also where the reference said latest or named an alias.
	Version string
}
