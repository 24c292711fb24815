package runner

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/rundir"
	"github.com/keyferry/keyferry/internal/store"
)

// patience is how long a restart waits for the store, if it has all of its last values.
const patience = 4 * time.Second

var errLags = diag.Errorf(diag.StoreUnreachable, "the store answered with a version from before the one that caused this restart")

// awaitSecrets reads secrets while the app waits to start. Where the store gives no answer, it takes the value that dir has kept.
func (c *call) awaitSecrets(retrier store.Retrier, requests []resolve.Request, dir rundir.Dir) resolve.Secrets {
	kept := dir.Kept()
	isNew := func(r resolve.Request) bool { return !kept.Has(r.Secret) }
	if slices.ContainsFunc(requests, isNew) {
		retrier.Waiting = func(secret reference.Secret, reason error) {
			c.stop.explain(fmt.Sprintf("waiting up to %s for %s: %v", retrier.Timeout, secret, reason))
		}
	} else {
		retrier.Timeout = min(retrier.Timeout, patience)
	}
	// The kept values must follow the store even if this start is refused, or the next start could use outdated ones.
	recorded := rundir.Kept{Secrets: maps.Clone(kept.Secrets), CausedRestart: kept.CausedRestart, Copies: kept.Copies}
	retrier.Heard = func(secret reference.Secret, now resolve.Result) {
		switch last := kept.Secrets[secret]; {
		case store.Revokes(last, now):
			recorded.Secrets = nil
			dir.Forget()
		case now.Err == nil && recorded.Has(secret) && !bytes.Equal(now.Data, last.Data) && !lags(kept, secret, now):
			recorded.Secrets[secret] = now
			dir.Keep(recorded)
		}
	}
	secrets := retrier.ReadAll(context.Background(), requests)

	isRefused := slices.ContainsFunc(requests, func(r resolve.Request) bool {
		return !r.Optional && store.IsLasting(secrets[r.Secret].Err)
	})
	for secret, now := range secrets {
		last := kept.Secrets[secret]
		switch {
		case store.IsTransient(now.Err) && recorded.Has(secret):
			last.KeptFor = now.Err
			secrets[secret] = last
		case store.IsTransient(now.Err) && !isRefused:
			d := diag.From(now.Err)
			d.Cause = fmt.Sprintf("gave up after %s (%s): %s", retrier.Timeout, contract.TimeoutVariable, d.Cause)
			secrets[secret] = resolve.Result{Err: d}
		case lags(kept, secret, now):
			last.KeptFor = errLags
			secrets[secret] = last
		}
	}
	return secrets
}

// lags reports whether an answer is from before the version that caused this restart. At any other restart, the store wins.
func lags(kept rundir.Kept, secret reference.Secret, now resolve.Result) bool {
	return kept.CausedRestart && store.Lags(secret, kept.Secrets[secret], now)
}

// copiesToHold returns the numbers of the copies that a restart leaves as they are. An edit has given their volumes a reference
// whose secret was never read, and the store does not answer. The app ran on those copies, and would now have to wait.
func (c *call) copiesToHold(in resolve.Input, kept rundir.Kept) map[int]bool {
	if len(kept.Copies) == 0 {
		return nil
	}
	// The copies still have the last start's secrets, so no *_FILE variable may be followed yet.
	in.Data.Mounts = map[string]bool{"/": false}
	plan, _ := resolve.Discover(in) // the start itself reports any problem
	requests := slices.DeleteFunc(plan.Requests(), func(r resolve.Request) bool { return kept.Has(r.Secret) })
	if len(requests) == 0 {
		return nil
	}
	retrier, err := c.connect(plan)
	if err != nil {
		return nil
	}
	retrier.Timeout = min(retrier.Timeout, patience)
	for secret := range kept.Secrets { // the last copies hold these, and the store may refuse one by now
		requests = append(requests, resolve.Request{Secret: secret, Optional: true})
	}
	secrets := retrier.ReadAll(context.Background(), requests)
	for secret, last := range kept.Secrets {
		if store.Revokes(last, secrets[secret]) {
			return nil
		}
	}
	outages := map[string]error{} // by mount
	for _, use := range plan.Uses() {
		if err := secrets[use.Secret].Err; store.IsTransient(err) && !kept.Has(use.Secret) {
			outages[use.Target] = err
		}
	}
	held := map[int]bool{}
	for n, mount := range in.Mounts {
		if why := outages[mount.Path]; why != nil && kept.Copies[n] {
			held[n] = true
			c.log.say(fmt.Sprintf("the app starts with its last copy of %s [%s]: %s", mount.Path, diag.ValuesKept, diag.From(why).Cause))
		}
	}
	return held
}
