package inject

// refuseWindows denies a Pod in which the runner, a Linux program, could not start.
func (m *mutation) refuseWindows(targets []*target) {
	if !m.Pod.IsWindows() {
		return
	}
	for _, t := range targets {
		for v := range t.env.references() {
			m.fault(t.Name, v.Name, "this is a Windows Pod, and Keyferry's runner is for Linux only; use a secretKeyRef, "+
				"or list the container in the %s annotation if the app reads the reference itself", SkipAnnotation)
		}
	}
}
