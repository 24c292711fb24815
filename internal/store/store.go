// Package store reads secrets. Each back end is a package under it.
package store

import (
	"context"
	"hash/crc32"

	"github.com/keyferry/keyferry/internal/diag"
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

// ByScheme sends each read to the store for the reference's scheme.
type ByScheme map[string]Store

// Read implements Store.
func (stores ByScheme) Read(ctx context.Context, secret reference.Secret) (Value, error) {
	return stores[secret.Scheme()].Read(ctx, secret)
}

// Checksum returns the CRC32C that Google's APIs send with data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// ErrChecksum reports data that does not match its Checksum.
var ErrChecksum = diag.Errorf(diag.SecretCorrupted, "the data does not match its CRC32C checksum").
	WithFix("look for a proxy that alters traffic")
