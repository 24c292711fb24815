// Package refresh keeps a running app's files current, and tells the app when they change.
package refresh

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
	"github.com/keyferry/keyferry/internal/runner/pipeline"
	"github.com/keyferry/keyferry/internal/runner/report"
	"github.com/keyferry/keyferry/internal/runner/rundir"
	"github.com/keyferry/keyferry/internal/runner/supervise"
	"github.com/keyferry/keyferry/internal/store"
)

const (
	// volumePoll is how often the kubelet's own updates are looked for.
	volumePoll = 2 * time.Second
	// defaultGrace is Kubernetes's terminationGracePeriodSeconds.
	defaultGrace = 30 * time.Second
)

// A Refresher repeats the pipeline that started an app.
type Refresher struct {
	contract.Rotation
	Pipeline *pipeline.Pipeline
	// Connect is called for each read, with the plan that needs it.
	Connect func(*resolve.Plan) (store.Retrier, error)
	Log     report.Log
	// Beat and Save, which a follower has, are called at each poll and after each refresh.
	Beat, Save func()

	app      *supervise.App
	schedule schedule
	volumes  []string                  // the versions of the mounts, as last tried
	revoked  map[reference.Secret]bool // the store has refused these since they were last read
	failure  string                    // its place and code, as last reported
	outcome  string                    // of the last refresh, for status
	writing  sync.Mutex
}

// CatchSignals must come before Start.
func (r *Refresher) CatchSignals() {
	r.app = supervise.New(signalNamed(cmp.Or(r.StopSignal, "SIGTERM")))
}

// Start starts the app as a child, and refreshes its files in the background.
func (r *Refresher) Start(path string, argv, environ []string) error {
	err := r.app.Start(path, argv, environ)
	if err == nil {
		r.volumes, r.Beat, r.Save = r.Pipeline.Current.Plan.Versions(), func() {}, func() {}
		go r.run()
	}
	return err
}

// Follow passes on the kubelet's updates to an app that is not our child. It does not return.
// written are the versions of the mounts that the app has, or nil if they are not known.
func (r *Refresher) Follow(written []string) {
	r.app = new(supervise.App) // it is never stopping, and with no OnChange it gets no signal
	r.volumes = written
	r.run()
}

// Wait returns the app's exit code, once no secret is left staged.
func (r *Refresher) Wait() int {
	exitCode := r.app.Wait()
	r.writing.Lock()
	return exitCode
}

func (r *Refresher) run() {
	r.Pipeline.Files.AppStarted = true
	r.revoked = map[reference.Secret]bool{}
	var polls <-chan time.Time
	if len(r.Pipeline.Current.Plan.CurrentVersions()) > 0 {
		polls = time.Tick(volumePoll)
	}
	var atStart diag.List
	if why := r.Pipeline.Current.KeptFor(); why != nil && r.Refresh > 0 {
		atStart = diag.List{diag.From(why)}
	}
	r.schedule.interval = r.Refresh
	timer := r.schedule.next(atStart)
	for {
		supervise.Shrink()
		due := r.await(timer, polls)
		stopped, problems := r.refresh(due && r.Refresh > 0)
		if stopped {
			return
		}
		if due || r.Refresh == 0 || len(problems) > 0 {
			r.report(problems)
			timer = r.schedule.next(problems)
		} else if r.failure != "" {
			timer = time.After(0) // the update may have mended it
		}
		r.Pipeline.Records.SetFailing(r.failure != "")
		r.Pipeline.Record(r.outcome, r.revoked)
		r.Save()
	}
}

// await returns when the secrets are due, or when the kubelet has updated a volume.
// A due refresh may fail for its secrets, so an update always gets a try of its own.
func (r *Refresher) await(timer, polls <-chan time.Time) (due bool) {
	for {
		changing, peerWaits := r.Pipeline.Peers.Waiting()
		now := r.Pipeline.Current.Plan.CurrentVersions()
		switch {
		case !slices.Equal(now, r.volumes):
			r.volumes = now
			return false
		case slices.ContainsFunc(now, func(version string) bool { return version != "" && slices.Contains(changing, version) }):
			return true // the kubelet has not updated that volume, so the peer has read a new version of a secret
		case peerWaits:
			r.Pipeline.Pass()
		}
		r.Beat()
		select {
		case <-timer:
			due = true
		case <-polls:
		}
		r.Pipeline.Files.Sweep()
		if due {
			return true
		}
	}
}

// refresh reads the volumes again, and the secrets too if they are due. It reports whether it has stopped the app.
func (r *Refresher) refresh(due bool) (stopped bool, problems diag.List) {
	defer func() {
		if recover() != nil { // its value may hold a secret
			problems = diag.List{diag.Errorf(diag.Internal, "the runner panicked")}
			r.Pipeline.Pass()
		}
	}()
	last := r.Pipeline.Current
	next, problems := r.prepare(due)
	switch {
	case r.app.Stopping(): // an app that is draining may no longer handle a signal
		r.Pipeline.Pass()
		return false, problems
	case r.OnChange != contract.Restart:
	case len(problems) > 0 || r.holdsRevoked(next): // its next start would be refused
		return false, problems
	case r.Pipeline.Files.Changes(next.Output) || len(changedNames(last, next)) > 0:
		r.logVersions(last.Secrets, next.Secrets)
		r.restart(next.Secrets)
		return true, nil
	}

	r.writing.Lock()
	defer r.writing.Unlock()
	filesChanged, problems := r.Pipeline.Refresh(next, problems)
	r.logVersions(last.Secrets, r.Pipeline.Current.Secrets)
	r.logUnchangeable(changedNames(last, r.Pipeline.Current))
	if filesChanged && r.OnChange != "" {
		r.Pipeline.Record(r.outcome, r.revoked) // the app may exit at the signal
		r.say("the files are in place; sending " + r.OnChange)
		r.app.Notify(signalNamed(r.OnChange))
	}
	return false, problems
}

// prepare starts again if the kubelet replaces a volume meanwhile, since the files with no reference are yet to be read from it.
func (r *Refresher) prepare(due bool) (pipeline.State, diag.List) {
	for {
		plan, problems := r.Pipeline.Current.Plan.Rediscover()
		fetch := func(requests []resolve.Request) resolve.Secrets { return r.reread(plan, requests, due) }
		next, unresolved := pipeline.Prepare(plan, fetch)
		if !plan.IsOutdated() {
			return next, append(problems, unresolved...)
		}
	}
}

// reread asks only for the secrets that are new to it, and if they are due for those that can change.
func (r *Refresher) reread(plan *resolve.Plan, requests []resolve.Request, due bool) resolve.Secrets {
	secrets := resolve.Secrets{}
	var wanted []resolve.Request
	for _, request := range requests {
		old, known := r.Pipeline.Current.Secrets[request.Secret]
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
	retrier, err := r.Connect(plan)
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
			r.Pipeline.Records.Forget() // the others are recorded again once the refresh has ended
		} else if !store.IsTransient(now.Err) {
			delete(r.revoked, secret)
		}
	}
	r.app.WithoutReaping(func() { // a credentials file may run a program
		for secret, now := range retrier.ReadAll(context.Background(), wanted) {
			secrets[secret] = successor(secret, secrets[secret], now)
		}
	})
	return secrets
}

func (r *Refresher) holdsRevoked(s pipeline.State) bool {
	return slices.ContainsFunc(s.Plan.Requests(), func(request resolve.Request) bool { return r.revoked[request.Secret] })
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

func (r *Refresher) restart(with resolve.Secrets) {
	const message = "stopping the app, so that the container restarts with its new secrets"
	r.Pipeline.Records.Keep(rundir.Kept{Secrets: with, CausedRestart: true})
	r.say(message)
	r.Log.SetTermination(message)
	r.app.Stop(cmp.Or(r.Grace, defaultGrace))
}

func signalNamed(name string) syscall.Signal {
	_, onLinux := contract.ParseSignal(name)
	return cmp.Or(unix.SignalNum(name), syscall.Signal(onLinux))
}
