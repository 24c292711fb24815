// Package quarantine empties the process's environment before Go's runtime or any library can read it.
//
// The runner is started with the app's environment. There, GOMEMLIMIT=1Gi is fatal to the runtime, and
// GODEBUG=http2debug=2 makes Go's HTTP/2 code print every frame, secrets included.
//
// The runtime reads its variables before any Go code runs. So cmd/build.sh links the program to start at entry,
// which disguises them. After a plain go build, or on another platform than Linux, the runtime sees them.
//
// Libraries read variables while they initialise, so main would be too late for those. Go initialises, each
// time, the first package by import path whose imports are done. This one imports only syscall and sorts
// before os, so it comes before everything that uses os. Keep it so.
package quarantine

import "syscall"

// Environ is the environment that the process was started with.
var Environ = take()

// disguise replaces the G of each name that starts with GO. Before an O it is not UTF-8, so no Pod or image has such a name.
const disguise = 0xC7

// envp is the kernel's list of the variables, each seen as its first two bytes. It ends with nil. Only entry sets it.
var envp *[1 << 24]*[2]byte

func take() []string {
	environ := syscall.Environ()
	syscall.Clearenv()
	if envp != nil {
		unmask(environ)
	}
	return environ
}

// unmask undoes entry's work, in the runtime's copy and in the original, which /proc/PID/environ shows.
func unmask(environ []string) {
	for i, variable := range environ {
		if len(variable) > 1 && variable[0] == disguise && variable[1] == 'O' {
			environ[i] = "G" + variable[1:]
		}
	}
	for i := 0; envp[i] != nil; i++ {
		if name := envp[i]; name[0] == disguise && name[1] == 'O' {
			name[0] = 'G'
		}
	}
}
