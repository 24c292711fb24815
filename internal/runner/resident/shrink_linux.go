package resident

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
)

// Shrink gives back the memory that an idle runner does not need, which counts against the app's limit.
// Most of it is our own program: its pages stay in the page cache, and come back when they are next used.
func Shrink() {
	var spans [][2]uintptr
	var span [2]uintptr
	var permissions string
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for line := range strings.Lines(string(smaps)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"): // START-END PERMISSIONS OFFSET DEVICE INODE PATH
			if permissions = ""; len(fields) > 5 && fields[4] != "0" {
				_, _ = fmt.Sscanf(line, "%x-%x %s", &span[0], &span[1], &permissions)
			}
		// A read-only mapping can still differ from its file, where the loader has relocated it.
		case fields[0] == "Anonymous:" && fields[1] == "0" && strings.HasPrefix(permissions, "r-"):
			spans = append(spans, span)
		}
	}
	debug.FreeOSMemory()
	for _, span := range spans {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, span[0], span[1]-span[0], syscall.MADV_DONTNEED)
	}
}
