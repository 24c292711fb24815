// Package runner is the program inside a wrapped container. It starts the app in four steps:
//
//   - discover finds the references, and returns a plan.
//   - fetch reads the secrets that the plan needs.
//   - render works out the app's environment, arguments and files.
//   - commit writes the files.
//
// Secrets come in only after discovery is over, so none is ever read as a reference.
// With --refresh the runner stays as the app's parent, and repeats the steps.
package runner

import (
	"errors"
	"fmt"
	"os"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/version"
)

// The exit codes of env(1) and docker run, which leave the low ones to the app.
const (
	exitCannotResolve = 125
	exitCannotRun     = 126
	exitNotFound      = 127
)

const usage = `Usage:
  keyferry-runner exec [--env-file FILE] -- COMMAND [ARG...]
                                Resolve the references in the environment, then become COMMAND.
  keyferry-runner status        Print the secrets of this container, by name and version.
  keyferry-runner install DIR   Copy the runner into DIR.
  keyferry-runner version

With KEYFERRY_SECRETS_DIR, sm://P/S is the file DIR/P/S, and Google is never called.
KEYFERRY_TIMEOUT (default 60s) is how long to retry. Exits 125 if a reference
cannot be resolved, 126 if COMMAND cannot be run, and 127 if it is not found.
`

// Main runs a command line in the app's environment. It returns only if no app took over, or once a supervised app has exited.
func Main(args, environ []string) (exitCode int) {
	switch {
	case len(args) >= 1 && args[0] == "exec":
		return execMain(args[1:], environ)
	case len(args) >= 2 && args[0] == "install":
		if err := install(args[1], args[2:], environ); err != nil {
			return fail(contract.Exec{}, 1, err)
		}
	case len(args) == 1 && args[0] == "status":
		if err := printStatus(findRunDir()); err != nil {
			say(contract.Exec{}, err.Error())
			return 1
		}
	case len(args) >= 1 && args[0] == failCommand:
		return exitCannotResolve
	case len(args) >= 2 && args[0] == "prepare":
		if err := findRunDir().createPlaceholders(args[1:]); err != nil {
			return fail(contract.Exec{}, 1, diag.Errorf(diag.WriteFailed, "cannot prepare the files of %s: %v", contract.FilesAnnotation, err))
		}
	case len(args) == 1 && (args[0] == "version" || args[0] == "--version"):
		fmt.Println(version.String())
	case len(args) == 1 && (args[0] == "help" || args[0] == "--help" || args[0] == "-h"):
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		return exitCannotResolve
	}
	return 0
}

func execMain(args, environ []string) (exitCode int) {
	flags, argv, err := contract.ParseExec(args)
	if err == nil && len(argv) == 0 && !flags.FromImage {
		err = errors.New("no command follows the --")
	}
	if err != nil {
		return fail(flags, exitCannotResolve, diag.Errorf(diag.SettingInvalid, "%v\nUsage: keyferry-runner exec -- COMMAND [ARG...]", err))
	}

	in := input{process: process{argv, newEnvironment(environ)}, flags: flags, runDir: findRunDir()}
	if in.runDir != "" && flags.Container == "" {
		in.flags.TerminationLog = os.DevNull // the container keeps running, so its termination message is not ours to write
	}
	if err := addEnvFiles(in.env, flags.EnvFiles); err != nil {
		return fail(in.flags, exitCannotResolve, err)
	}
	if flags.FromImage {
		if in.argv, in.fromImage, err = withEntrypoint(flags.Container, argv); err != nil {
			return fail(in.flags, exitCannotResolve, err)
		}
	}
	app, problems := prepare(in)
	if len(problems) > 0 {
		fail(in.flags, exitCannotResolve, notStarted(problems))
		failThroughLauncher(in)
		return exitCannotResolve
	}

	problem, found := diag.Diagnostic{}, true
	if flags.Refresh == 0 || app.plan == nil {
		problem, found = app.exec()
	} else if exitCode, problem = supervised(in, app); problem.Code == "" {
		return exitCode
	}
	// The name is quoted as it was written, before any secret went into it.
	problem.Cause = fmt.Sprintf("cannot run %q: %s", in.argv[0], problem.Cause)
	switch {
	case flags.Liveness && !found:
		return fail(in.flags, 0, problem)
	case problem.Code == diag.CommandNotFound:
		return fail(in.flags, exitNotFound, problem)
	}
	return fail(in.flags, exitCannotRun, problem)
}
