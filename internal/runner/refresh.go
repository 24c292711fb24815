package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/resident"
	"github.com/keyferry/keyferry/internal/runner/rest"
	"github.com/keyferry/keyferry/internal/runner/rundir"
	"github.com/keyferry/keyferry/internal/store"
)

const (
	// sweepDelay lets a reader that is halfway down a path into a volume's old version get to its file.
	sweepDelay = 50 * time.Millisecond
	// defaultGrace is Kubernetes's terminationGracePeriodSeconds.
	defaultGrace = 30 * time.Second
)

// A refresher keeps a running app's files current, and tells the app when they change. It runs in the follower, or in the app's parent.
type refresher struct {
	call       *call
	app        *app
	child      *resident.Child
	isFollower bool

	schedule schedule
	volumes  []string                  // the versions of the mounts at the last try, or nil if they are not known
	revoked  map[reference.Secret]bool // the secrets that the store has refused since they were last read
	failure  string                    // the place and the code of the failure that was last reported
	outcome  string                    // what status says of the last refresh
	writing  sync.Mutex
}

// run returns only once it has stopped the app.
func (r *refresher) run() {
	r.app.files.AppStarted = true
	r.revoked = map[reference.Secret]bool{}
	var polls <-chan time.Time
	if len(r.app.current.plan.CurrentVersions()) > 0 {
		polls = time.Tick(rest.Poll)
	}
	var atStart diag.List
	if why := r.app.current.keptFor(); why != nil && r.call.flags.Refresh > 0 {
		atStart = diag.List{diag.From(why)}
	}
	r.schedule.interval = r.call.flags.Refresh
	timer := r.schedule.next(atStart)
	for {
		due := r.await(timer, polls)
		stopped, problems := r.refresh(due && r.call.flags.Refresh > 0)
		if stopped {
			return
		}
		if due || r.call.flags.Refresh == 0 || len(problems) > 0 {
			r.report(problems)
			timer = r.schedule.next(problems)
		} else if r.failure != "" {
			timer = time.After(0) // the kubelet's update may have mended the last failure
		}
		r.app.records.SetFailing(r.failure != "")
		r.app.record(r.outcome, r.revoked)
		if r.isFollower {
			// If this fails, the next follower only gives new tempfiles other names.
			_ = r.app.records.SaveHandover(r.app.handover(r.call.args))
		}
		r.app.files.Sweep(sweepDelay)
	}
}

// await returns when the secrets are due, or when the kubelet has updated a volume.
// A due refresh may fail for its secrets, so an update always gets a try of its own.
func (r *refresher) await(timer, polls <-chan time.Time) (due bool) {
	shrink := sync.OnceFunc(resident.Shrink)
	for {
		changing, peerWaits := r.app.peers.Waiting()
		now := r.app.current.plan.CurrentVersions()
		switch {
		case !slices.Equal(now, r.volumes):
			r.volumes = now
			return false
		case slices.ContainsFunc(now, func(version string) bool { return version != "" && slices.Contains(changing, version) }):
			return true // the kubelet has not updated that volume, so the peer has read a new version of a secret
		case peerWaits:
			r.app.skipRound()
		}
		if r.isFollower {
			r.app.records.Beat()
			r.rest()
		}
		shrink()
		select {
		case <-timer:
			return true
		case <-polls:
		}
	}
}

// refresh reads the volumes again, and the secrets too if they are due. It reports whether it has stopped the app.
func (r *refresher) refresh(due bool) (stopped bool, problems diag.List) {
	defer func() {
		if recover() != nil { // the panic's value may hold a secret
			problems = diag.List{diag.Errorf(diag.Internal, "the runner panicked")}
			r.app.skipRound()
		}
	}()
	last := r.app.current
	next, problems := r.prepare(due)
	switch {
	case r.child.Stopping(): // an app that is draining may no longer handle a signal
		r.app.skipRound()
		return false, problems
	case r.call.flags.OnChange != contract.Restart:
	case len(problems) > 0 || r.holdsRevoked(next): // the app's next start would be refused
		return false, problems
	case r.app.files.Changes(next.output) || len(changedNames(last, next)) > 0:
		r.logVersions(last.secrets, next.secrets)
		r.restart(next.secrets)
		return true, nil
	}

	r.writing.Lock()
	defer r.writing.Unlock()
	filesChanged, problems := r.app.update(next, problems)
	r.logVersions(last.secrets, r.app.current.secrets)
	r.logUnchangeable(changedNames(last, r.app.current))
	if filesChanged && r.call.flags.OnChange != "" {
		r.app.record(r.outcome, r.revoked) // the app may exit at the signal
		r.say("the files are in place; sending " + r.call.flags.OnChange)
		r.child.Notify(signalNamed(r.call.flags.OnChange))
	}
	return false, problems
}

// prepare returns the next state. It starts again if the kubelet replaces a volume meanwhile,
// because the files with no reference would then be copied from a version that is gone.
func (r *refresher) prepare(due bool) (state, diag.List) {
	for {
		plan, problems := r.app.current.plan.Rediscover()
		secrets := r.reread(plan, due)
		out, unresolved := plan.Render(secrets)
		if !plan.IsOutdated() {
			return state{plan, secrets, out}, append(problems, unresolved...)
		}
	}
}

// reread returns the plan's secrets. It asks the store for those that are new and, if a refresh is due, for those that can change.
func (r *refresher) reread(plan *resolve.Plan, due bool) resolve.Secrets {
	secrets := resolve.Secrets{}
	var wanted []resolve.Request
	for _, request := range plan.Requests() {
		old, known := r.app.current.secrets[request.Secret]
		secrets[request.Secret] = old
		mayChange := request.Secret.MayChange() || old.Err != nil || old.KeptFor != nil || r.revoked[request.Secret]
		if !known || due && mayChange {
			request.Optional = true // so that its failure does not end the reading of the others
			wanted = append(wanted, request)
		}
	}
	if len(wanted) == 0 {
		return secrets
	}
	retrier, err := r.call.connect(plan)
	if err != nil {
		for _, request := range wanted {
			secrets[request.Secret] = resolve.Result{Err: err}
		}
		return secrets
	}
	retrier = r.schedule.limit(retrier)
	retrier.Heard = func(secret reference.Secret, now resolve.Result) {
		if store.Revokes(secrets[secret], now) {
			r.revoked[secret] = true
			r.app.records.Forget() // the other values are kept again once the refresh has ended
		} else if !store.IsTransient(now.Err) {
			delete(r.revoked, secret)
		}
	}
	r.child.WithoutReaping(func() { // a credentials file may run a program
		for secret, now := range retrier.ReadAll(context.Background(), wanted) {
			secrets[secret] = successor(secret, secrets[secret], now)
		}
	})
	return secrets
}

func (r *refresher) holdsRevoked(s state) bool {
	return slices.ContainsFunc(s.plan.Requests(), func(request resolve.Request) bool { return r.revoked[request.Secret] })
}

// successor returns what takes the place of a secret's old result.
func successor(secret reference.Secret, old, now resolve.Result) resolve.Result {
	if old.Version != "" && diag.Is(now.Err, diag.SecretNotFound) {
		now.Err = diag.Errorf(diag.SecretDisabled, "it is no longer found") // optional=true must not take it from a running app
	}
	if store.Lags(secret, old, now) {
		return old
	}
	return now
}

func (r *refresher) restart(with resolve.Secrets) {
	const message = "stopping the app, so that the container restarts with its new secrets"
	r.app.records.Keep(rundir.Kept{Secrets: with, CausedRestart: true})
	r.say(message)
	r.call.log.setTermination(message)
	r.child.Stop(cmp.Or(r.call.flags.Grace, defaultGrace))
}

func signalNamed(name string) syscall.Signal {
	_, onLinux := contract.ParseSignal(name)
	return cmp.Or(unix.SignalNum(name), syscall.Signal(onLinux))
}
