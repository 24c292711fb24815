// Package fetch connects the stores as the app's variables say, and reads secrets while the app waits to start.
package fetch

import (
	"cmp"
	"context"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/resolve/environ"
	"github.com/keyferry/keyferry/internal/runner/report"
	"github.com/keyferry/keyferry/internal/store"
	"github.com/keyferry/keyferry/internal/store/berglas"
	"github.com/keyferry/keyferry/internal/store/directory"
	"github.com/keyferry/keyferry/internal/store/parametermanager"
	"github.com/keyferry/keyferry/internal/store/secretmanager"
)

// Connect returns the means to read the plan's secrets. It calls nobody yet.
func Connect(plan *resolve.Plan, env *environ.Env, flags contract.Exec, log report.Log) (store.Retrier, error) {
	timeout, err := Timeout(env)
	if err != nil {
		return store.Retrier{}, err
	}
	retrier := store.Retrier{Timeout: cmp.Or(timeout, defaultTimeout)}
	if dir := env.Get(directory.Variable); dir != "" {
		files, err := directory.New(dir)
		retrier.Open = func(context.Context, bool) store.Store { return files }
		retrier.Awaited = func() error { return diag.Errorf(diag.StoreUnreachable, "its file has not been read yet") }
		return retrier, err
	}

	adoptSettings(plan, log)
	inPod := env.Has("KUBERNETES_SERVICE_HOST") || flags.Container != ""
	client := google.NewClient(google.Caller{InPod: inPod, Account: flags.Account, Impatient: !inPod && timeout == 0})
	retrier.Awaited = client.Awaited
	retrier.Open = func(ctx context.Context, retry bool) store.Store {
		session := client.Session(ctx, retry)
		return store.ByScheme{
			reference.SecretManager:    secretmanager.New(ctx, session),
			reference.ParameterManager: parametermanager.New(session),
			reference.Berglas:          berglas.New(session),
		}
	}
	return retrier, nil
}
