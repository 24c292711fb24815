// Package stores has the back ends, and connects them as a process's variables say. The runner and keyferry sync share it.
package stores

import (
	"cmp"
	"context"
	"hash/crc32"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/store"
)

const defaultTimeout = 60 * time.Second

// Connect returns the means to read secrets. It calls nobody yet.
func Connect(getenv func(string) string, caller google.Caller) (store.Retrier, error) {
	timeout, err := Timeout(getenv)
	if err != nil {
		return store.Retrier{}, err
	}
	retrier := store.Retrier{Timeout: cmp.Or(timeout, defaultTimeout)}
	if dir := getenv(contract.SecretsDirVariable); dir != "" {
		files, err := newDirectory(dir)
		retrier.Open = func(context.Context, bool) store.Store { return files }
		retrier.Awaited = func() error { return diag.Errorf(diag.StoreUnreachable, "its file has not been read yet") }
		return retrier, err
	}

	caller.InPod = caller.InPod || getenv("KUBERNETES_SERVICE_HOST") != ""
	caller.Impatient = !caller.InPod && timeout == 0
	client := google.NewClient(caller)
	retrier.Awaited = client.Awaited
	retrier.Open = func(ctx context.Context, retry bool) store.Store {
		return Google(ctx, client.Session(ctx, retry))
	}
	return retrier, nil
}

// Timeout reads KEYFERRY_TIMEOUT. It returns 0 if that is not set.
func Timeout(getenv func(string) string) (time.Duration, error) {
	text := strings.TrimSpace(getenv(contract.TimeoutVariable))
	if text == "" {
		return 0, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, diag.Errorf(diag.SettingInvalid, "not a duration above zero").WithFix("write it like 30s or 2m").
			At(diag.Location{Variable: contract.TimeoutVariable})
	}
	return timeout, nil
}

// Google returns the store for every scheme. Its connections end with ctx.
func Google(ctx context.Context, session *google.Session) store.Store {
	secrets := &secretManager{session: session, conns: map[string]*grpc.ClientConn{}}
	context.AfterFunc(ctx, secrets.close)
	return byScheme{
		reference.SecretManager:    secrets,
		reference.ParameterManager: parameterManager{session},
		reference.Berglas:          berglas{session},
	}
}

type byScheme map[string]store.Store

func (stores byScheme) Read(ctx context.Context, secret reference.Secret) (store.Value, error) {
	return stores[secret.Scheme()].Read(ctx, secret)
}

// explain words the refusals that every back end has. parts lists what its references consist of.
func explain(session *google.Session, s reference.Secret, e *google.APIError, parts string) diag.Diagnostic {
	switch {
	case e.Code == codes.NotFound:
		return diag.Errorf(diag.SecretNotFound, "not found (%s)", e.Message).
			WithFix("check the %s, or add ?optional=true if the app can do without", parts)
	case e.IsIAMDenial():
		return session.Denied(e, func(member string) diag.Grant { return diag.SecretGrant(s, member) })
	default:
		return session.Explain(e)
	}
}

// checksum returns the CRC32C that Google's APIs send with data.
func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

var errChecksum = corrupted("the data does not match its CRC32C checksum")

func corrupted(format string, args ...any) diag.Diagnostic {
	return diag.Errorf(diag.SecretCorrupted, format, args...).WithFix("look for a proxy that alters traffic")
}
