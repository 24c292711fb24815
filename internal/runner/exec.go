package runner

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/resolve/environ"
	"github.com/keyferry/keyferry/internal/runner/envfile"
	"github.com/keyferry/keyferry/internal/runner/fetch"
	"github.com/keyferry/keyferry/internal/runner/install"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/pipeline"
	"github.com/keyferry/keyferry/internal/runner/refresh"
	"github.com/keyferry/keyferry/internal/runner/report"
	"github.com/keyferry/keyferry/internal/runner/rundir"
	"github.com/keyferry/keyferry/internal/runner/stop"
	"github.com/keyferry/keyferry/internal/store"
)

// A runner that is not a container's main process has no directory for its records, so it passes them on in these.
const (
	digestsVariable = "KEYFERRY_RESOLVED" // its [resolve.Digests]
	onlyVariable    = "KEYFERRY_ONLY"     // its [contract.Exec.Only]
)

// A call is one "keyferry-runner exec".
type call struct {
	args   []string // after "exec"
	flags  contract.Exec
	argv   []string
	env    *environ.Env
	log    report.Log
	stop   *stop.Watcher // nil in a probe or a hook
	dir    rundir.Dir
	hasDir bool
	// fromImage counts the arguments that the image's entrypoint has put before the kubelet's.
	fromImage int
	retrier   *store.Retrier // nil until it is needed
}

// frugalGC is GOGC for a runner that reads files, whose garbage counts toward the app's memory limit.
const frugalGC = 25

func execMain(args, env []string) (exitCode int) {
	c, err := newCall(args, env)
	if err != nil {
		return c.log.Fail(exitCannotResolve, err)
	}
	if !c.flags.Reuse {
		c.stop = stop.Watch(c.log)
	}
	if err := c.complete(); err != nil {
		return c.log.Fail(exitCannotResolve, err)
	}
	return c.run()
}

// newCall returns a call that can log even with an error.
func newCall(args, env []string) (*call, error) {
	flags, argv, err := contract.ParseExec(args)
	c := &call{args: args, flags: flags, argv: argv, env: environ.New(env)}
	c.log = report.Log{Container: flags.Container, TerminationLog: flags.TerminationLog}
	mayLackCommand := flags.FromImage || flags.Reuse && flags.Gate
	if err == nil && len(argv) == 0 && !mayLackCommand {
		err = errors.New("no command follows the --")
	}
	if err != nil {
		return c, diag.Errorf(diag.SettingInvalid, "%v\nUsage: keyferry-runner exec -- COMMAND [ARG...]", err)
	}
	c.dir, c.hasDir = findRunDir()
	if c.hasDir && flags.Container == "" {
		c.log.TerminationLog = os.DevNull // the container keeps running, so its termination message is not ours to write
	}
	if len(flags.Copies) > 0 {
		debug.SetGCPercent(frugalGC)
	}
	return c, nil
}

// complete adds the variables and the arguments that come from files.
func (c *call) complete() error {
	err := envfile.Add(c.env, c.flags.EnvFiles)
	if err == nil && c.flags.FromImage {
		c.argv, c.fromImage, err = install.WithEntrypoint(c.flags.Container, c.argv)
	}
	return err
}

func findRunDir() (rundir.Dir, bool) {
	return rundir.Find(install.BesideSelf(contract.RunnerName)) // behind the shim, our own name is longer
}

// input describes this process to package resolve.
func (c *call) input() resolve.Input {
	in := resolve.Input{
		Argv: c.argv, Declared: c.flags.Declared, FS: os.DirFS("/"), DirFS: os.DirFS, RealPath: realPath,
		TempDir: string(c.dir), TempName: "secret-" + rand.Text(),
		Data: resolve.DataOf(c.flags), Bare: resolve.BareOf(c.flags),
	}
	in.Data.Digests = resolve.ParseDigests(c.env.Get(digestsVariable))
	in.Dir, _ = os.Getwd() // if it is gone, so are the files in it
	in.Env, in.Helpers = contract.CutHelpers(c.env.List())
	for i, h := range in.Helpers {
		if h.Variable == "" {
			in.Helpers[i].Index += c.fromImage
		}
	}
	return in
}

// realPath returns a path that leads nowhere as it is.
func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// An app has its files in place, and is ready to start.
type app struct {
	*pipeline.Pipeline
	plan *resolve.Plan
}

// resolve runs the pipeline for the first time. Each step goes as far as it can, so that one message lists every problem.
func (c *call) resolve(in resolve.Input, records rundir.Dir) (a app, problems diag.List) {
	a.Pipeline = &pipeline.Pipeline{Files: mounts.NewWriter(string(c.dir), records.Ledger()), Records: records}
	plan, problems := resolve.Discover(in)
	a.plan, problems = plan, append(problems, a.WritePlainFiles(plan)...)
	var retrier store.Retrier
	mayGetReference := c.flags.Refresh > 0 || c.flags.FollowsKubelet() // through an update of a volume
	if len(plan.Requests()) > 0 || mayGetReference {
		var err error
		if retrier, err = c.connect(plan); err != nil {
			return a, append(problems, diag.From(err))
		}
	}
	first, unresolved := pipeline.Prepare(plan, func(requests []resolve.Request) resolve.Secrets {
		return fetch.Await(retrier, requests, records, c.stop.Explain)
	})
	c.stop.Hold(func() { problems = a.Start(first, append(problems, unresolved...)) }) // or a stop would leave staged secrets behind

	// The kubelet may have removed the files that we were copying.
	if len(problems) > 0 && plan.IsOutdated() {
		return c.resolve(in, records)
	}
	return a, problems
}

// connect returns the process's one connection to the stores.
func (c *call) connect(plan *resolve.Plan) (store.Retrier, error) {
	if c.retrier == nil {
		retrier, err := fetch.Connect(plan, c.env, c.flags, c.log)
		if err != nil {
			return retrier, err
		}
		c.retrier = &retrier
	}
	return *c.retrier, nil
}

func (c *call) refresher(p *pipeline.Pipeline) *refresh.Refresher {
	p.Peers = c.joinPeers()
	return &refresh.Refresher{Rotation: c.flags.Rotation, Pipeline: p, Connect: c.connect, Log: c.log}
}

// start becomes the app, or with --refresh its parent.
func (c *call) start(a app, env *environ.Env) (exitCode int) {
	argv, appEnv := a.Current.Output.Argv, append(env.List(), a.Current.Output.ScriptEnv...)
	if c.flags.Refresh == 0 {
		return c.become(argv, appEnv)
	}
	parent := c.refresher(a.Pipeline)
	parent.CatchSignals()
	c.stop.End()
	if err := launch(argv, appEnv, parent.Start); err != nil {
		return c.cannotRun(err)
	}
	return parent.Wait()
}

func (c *call) become(argv, env []string) (exitCode int) {
	c.stop.End()
	return c.cannotRun(launch(argv, env, syscall.Exec))
}

// refuse reports why the app cannot get its secrets.
func (c *call) refuse(problems diag.List) (exitCode int) {
	return c.log.Fail(exitCannotResolve, report.NotStarted(problems))
}

// cannotRun reports an error of launch. It quotes the command as it was written, before any secret went into it.
func (c *call) cannotRun(err error) (exitCode int) {
	problem := diag.From(err)
	problem.Cause = fmt.Sprintf("cannot run %q: %s", c.argv[0], problem.Cause)
	if problem.Code == diag.CommandNotFound {
		return c.log.Fail(exitNotFound, problem)
	}
	return c.log.Fail(exitCannotRun, problem)
}
