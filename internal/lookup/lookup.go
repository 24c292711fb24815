// Package lookup reads, from inside a Pod, the entrypoints that the webhook could not. The installer calls it.
//
// It is part of the runner, because a program of its own would nearly double what a node pulls.
package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/oci"
)

const (
	// After timeout the installer fails, so that kubectl describe shows why. The kubelet then starts it again.
	timeout        = time.Minute
	attemptTimeout = 20 * time.Second

	firstPause = 200 * time.Millisecond
	maxPause   = 10 * time.Second
)

// Run leaves in dir the entrypoint that each contract.LookupArg asks for.
func Run(dir string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return lookups{reader{readPullSecrets(os.DirFS(contract.PullDir)), http.DefaultTransport}, dir, os.Stderr}.run(ctx, args)
}

type lookups struct {
	reader reader
	dir    string
	log    io.Writer
}

// run looks up every image, so that one message lists every problem.
func (l lookups) run(ctx context.Context, args []string) error {
	for _, file := range l.reader.secrets.unreadable {
		fmt.Fprintf(l.log, "keyferry: the pull secret in %s is not Docker's JSON, and is ignored\n", file)
	}
	errs := make([]error, len(args))
	var group errgroup.Group
	group.SetLimit(4) // the installer has the app's memory limit
	for i, arg := range args {
		group.Go(func() error {
			errs[i] = l.one(ctx, arg)
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(errs...)
}

func (l lookups) one(ctx context.Context, arg string) error {
	container, name, ok := contract.ParseLookup(arg)
	if !ok {
		return diag.Errorf(diag.SettingInvalid, "unknown argument %q", arg).
			WithFix("set KEYFERRY_RUNNER_IMAGE to the webhook's own release")
	}
	at := diag.Location{Container: container}
	file := filepath.Join(l.dir, contract.EntrypointFile(container))
	// After a node's reboot the installer runs again. The kubelet then needs no registry, so neither must we.
	if saved, err := os.Stat(file); err == nil && saved.Size() > 0 {
		return nil
	}
	entrypoint, err := l.read(ctx, name)
	if err != nil {
		return diag.Errorf(diag.EntrypointUnknown, "the Pod cannot read the entrypoint of image %q: %v", name, err).
			WithFix(`set the container's command, or annotate the Pod with %s%s: '["/the/entrypoint"]'`,
				contract.CommandAnnotationPrefix, container).At(at)
	}
	if err := save(file, entrypoint); err != nil {
		return diag.Errorf(diag.WriteFailed, "%v", err).At(at)
	}
	return nil
}

// read retries the failures that may pass, until ctx ends.
func (l lookups) read(ctx context.Context, name string) (contract.Entrypoint, error) {
	var cause error
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		found, err := l.reader.read(attempt, name)
		cancel()
		switch {
		case !errors.Is(err, oci.ErrUnavailable):
			return found, err
		case cause == nil:
			fmt.Fprintf(l.log, "keyferry: waiting for the registry of %q: %v\n", name, err)
			cause = err
		case ctx.Err() == nil: // an attempt that was cut short says less
			cause = err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)): //nolint:gosec // jitter
		case <-ctx.Done():
			return contract.Entrypoint{}, cause
		}
	}
}

// save syncs the file, because it must outlive a node's reboot as the runner's does.
func save(path string, e contract.Entrypoint) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644) //nolint:gosec // the app may run as any user
	if err != nil {
		return err
	}
	e.Entrypoint, e.Cmd = append([]string{}, e.Entrypoint...), append([]string{}, e.Cmd...) // the file has [], never null
	data, _ := json.Marshal(e)                                                              // strings always encode
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}
