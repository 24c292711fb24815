package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/resolve/environ"
	"github.com/keyferry/keyferry/internal/runner/envfile"
	"github.com/keyferry/keyferry/internal/runner/fetch"
	"github.com/keyferry/keyferry/internal/runner/follower"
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
}

// softMemoryLimit makes the collector work harder while a large file is parsed, so that the runner fits a container of 64Mi.
const softMemoryLimit = 32 << 20

func execMain(args, env []string, mode func(*call) int) (exitCode int) {
	// The runtime read the app's GOGC and GOMEMLIMIT before we could hide them.
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(softMemoryLimit)

	flags, argv, err := contract.ParseExec(args)
	c := &call{args: args, flags: flags, argv: argv, env: environ.New(env)}
	c.log = report.Log{Container: flags.Container, TerminationLog: flags.TerminationLog}
	if err == nil && len(argv) == 0 && !flags.FromImage && !(flags.Gate && flags.Reuse) {
		err = errors.New("no command follows the --")
	}
	if err != nil {
		return c.log.Fail(exitCannotResolve, diag.Errorf(diag.SettingInvalid, "%v\nUsage: keyferry-runner exec -- COMMAND [ARG...]", err))
	}
	c.dir, c.hasDir = findRunDir()
	if c.hasDir && flags.Container == "" {
		c.log.TerminationLog = os.DevNull // the container keeps running, so its termination message is not ours to write
	}
	if !flags.Reuse {
		c.stop = stop.Watch(c.log)
	}
	err = envfile.Add(c.env, flags.EnvFiles)
	if err == nil && flags.FromImage {
		c.argv, c.fromImage, err = install.WithEntrypoint(flags.Container, argv)
	}
	if err != nil {
		return c.log.Fail(exitCannotResolve, err)
	}
	return mode(c)
}

func findRunDir() (rundir.Dir, bool) {
	return rundir.Find(install.BesideSelf(contract.RunnerName)) // behind the shim, our own name is longer
}

// input describes this process to package resolve.
func (c *call) input() resolve.Input {
	in := resolve.Input{
		Argv: c.argv, Declared: c.flags.Declared, FS: os.DirFS("/"), DirFS: os.DirFS,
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

// An app has its files in place, and is ready to start.
type app struct {
	*pipeline.Pipeline
	plan    *resolve.Plan
	retrier store.Retrier
}

// resolve runs the pipeline for the first time. Each step goes as far as it can, so that one message lists every problem.
func (c *call) resolve(in resolve.Input, records rundir.Dir) (a app, problems diag.List) {
	a.Pipeline = &pipeline.Pipeline{Files: mounts.NewWriter(string(c.dir), records.Ledger()), Records: records}
	plan, problems := resolve.Discover(in)
	a.plan, problems = plan, append(problems, a.WritePlainFiles(plan)...)
	mayGetReference := c.flags.Refresh > 0 || c.flags.FollowsKubelet() // through an update of a volume
	if len(plan.Requests()) > 0 || mayGetReference {
		var err error
		if a.retrier, err = fetch.Connect(plan, c.env, c.flags, c.log); err != nil {
			return a, append(problems, diag.From(err))
		}
	}
	first, unresolved := pipeline.Prepare(plan, func(requests []resolve.Request) resolve.Secrets {
		return fetch.Await(a.retrier, requests, records, c.stop.Explain)
	})
	c.stop.Hold(func() { problems = a.Start(first, append(problems, unresolved...)) }) // or a stop would leave staged secrets behind
	return a, problems
}

// command returns how to start the app with these variables.
func (a app) command(env *environ.Env) follower.Command {
	return follower.Command{Argv: a.Current.Output.Argv, Env: append(env.List(), a.Current.Output.ScriptEnv...)}
}

func (c *call) refresher(a app) *refresh.Refresher {
	return &refresh.Refresher{Rotation: c.flags.Rotation, Pipeline: a.Pipeline, Retrier: a.retrier, Log: c.log}
}

// start becomes the app, or with --refresh its parent.
func (c *call) start(a app, env *environ.Env) (exitCode int) {
	command := a.command(env)
	if c.flags.Refresh == 0 {
		return c.become(command)
	}
	parent := c.refresher(a)
	parent.CatchSignals()
	c.stop.End()
	if err := launch(command.Argv, command.Env, parent.Start); err != nil {
		return c.cannotRun(err)
	}
	return parent.Wait()
}

func (c *call) become(command follower.Command) (exitCode int) {
	c.stop.End()
	return c.cannotRun(launch(command.Argv, command.Env, syscall.Exec))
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
