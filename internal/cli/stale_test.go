package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// runningPod returns a wrapped Pod whose one reference, to an alias, needs no call to Google.
func runningPod(name, value string, command ...string) podtest.Object {
	return podtest.Object{
		"metadata": podtest.Object{"name": name, "namespace": "shop"},
		"spec": podtest.Object{"containers": []podtest.Object{{
			"name": "app", "command": command, "env": []podtest.Object{{"name": "DB", "value": value}},
			"volumeMounts": []podtest.Object{{"name": contract.BinVolume, "mountPath": contract.BinDir}},
		}}},
		"status": podtest.Object{"phase": "Running", "containerStatuses": []podtest.Object{
			{"name": "app", "state": podtest.Object{"running": podtest.Object{"startedAt": "2025-01-01T00:00:00Z"}}},
		}},
	}
}

// runStale returns the report on a cluster that lists one Pod on each page.
func runStale(t *testing.T, pods ...podtest.Object) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := podtest.Object{"apiVersion": "v1", "kind": "PodList"}
		if r.URL.Path == "/api/v1/namespaces/shop/pods" {
			i, _ := strconv.Atoi(r.FormValue("continue"))
			page["items"] = pods[i : i+1]
			if i+1 < len(pods) {
				page["metadata"] = podtest.Object{"continue": strconv.Itoa(i + 1)}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(podtest.JSON(page))
	}))
	defer server.Close()
	const config = `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	err := os.WriteFile(kubeconfig, fmt.Appendf(nil, config, server.URL), 0o600)
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())

	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetArgs([]string{"stale", "--kubeconfig", kubeconfig, "-n", "shop"})
	if err := errors.Join(err, root.Execute()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

const (
	alias      = "sm://p/db#prod"
	aliasDoubt = "          sm://p/db#prod cannot be judged: nothing records when an alias was moved\n"
)

// test/apiserver runs stale against a real cluster, whose lists are too short to have pages.
func TestStaleReadsEveryPage(t *testing.T) {
	command := []string{contract.Runner, "exec", "--", "/app"}
	got := runStale(t, runningPod("first", alias, command...), runningPod("second", alias, command...))
	if want := "unknown   shop/Pod/first\n" + aliasDoubt + "unknown   shop/Pod/second\n" + aliasDoubt; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// What stale does not list, it does not roll.
func TestStaleLeavesOutWhatRefreshesItselfInsideAShell(t *testing.T) {
	inShell := func(name, value, flags string) podtest.Object {
		return runningPod(name, value, "sh", "-c", ". /vault/env && exec "+contract.Runner+" exec --container=app "+flags+" -- /app")
	}
	got := runStale(t,
		inShell("restarts", alias, "--refresh=10m --on-change=restart"),
		inShell("file", "sm://p/db?destination=/db#prod", "--refresh=10m"),
		inShell("variable", alias, "--refresh=10m"),
	)
	if want := "unknown   shop/Pod/variable\n" + aliasDoubt; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
