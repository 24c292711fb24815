package contract

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Restart is the action that stops the app, so that the kubelet starts the container again.
	Restart = "restart"
	// MinRefresh is the shortest interval that a Pod may ask for.
	MinRefresh = 10 * time.Second
)

// Rotation holds the flags that keep the runner as the app's parent. In the zero value, it execs the app and is gone.
type Rotation struct {
	Refresh time.Duration
	// OnChange is a signal's name, Restart, or empty.
	OnChange string
	// StopSignal and Grace say how the app is stopped, where they are not Kubernetes's defaults.
	StopSignal string
	Grace      time.Duration
}

// signals has Linux's names in the order of their numbers, which are the same on amd64 and arm64.
var signals = strings.Fields("HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM " +
	"STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS")

// ParseSignal reads a name such as SIGHUP, hup or SIGRTMIN+3.
// It returns its usual spelling and its number on Linux, which is 0 if there is none.
func ParseSignal(text string) (name string, number int) {
	const realTimeMin, realTimeMax = 34, 64
	name = strings.TrimPrefix(strings.ToUpper(text), "SIG")
	offset, _ := strconv.Atoi(name[min(len(name), len("RTMIN")):])
	switch {
	case name == "RTMIN", strings.HasPrefix(name, "RTMIN+") && offset > 0 && offset <= realTimeMax-realTimeMin:
		number = realTimeMin + offset
	case name == "RTMAX", strings.HasPrefix(name, "RTMAX-") && offset < 0 && realTimeMax+offset >= realTimeMin:
		number = realTimeMax + offset
	default:
		number = slices.Index(signals, name) + 1
	}
	return "SIG" + name, number
}

// ParseAction reads a value of OnChange.
func ParseAction(text string) (action string, ok bool) {
	if strings.EqualFold(text, Restart) {
		return Restart, true
	}
	name, number := ParseSignal(text)
	return name, number > 0
}

func (r *Rotation) setRotation(flag, value string) (ok bool) {
	d, _ := time.ParseDuration(value)
	switch flag {
	case "--refresh":
		r.Refresh, ok = d, d > 0
	case "--grace":
		r.Grace, ok = d, d > 0
	case "--on-change":
		r.OnChange, ok = ParseAction(value)
	case "--stop-signal":
		r.StopSignal, ok = ParseAction(value)
		ok = ok && r.StopSignal != Restart
	}
	return ok
}
