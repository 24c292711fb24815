//go:build e2e

package syntax

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/test/internal/harness"
)

const nginxTool = "nginx-1.31.1" // the Makefile installs it

func TestNginx(t *testing.T) {
	t.Parallel()
	server := func(directives string) string {
		return "server { listen unix:s; server_name CASE; " + directives + " }"
	}
	const geo = `geo $CASE { default "@R@"; } `
	hasNoDollar := func(secret string) bool { return !strings.Contains(secret, "$") }
	readsBack(t, "nginx.conf", 120, nginxBodies,
		place{template: server("# it's\r\nreturn 200 @R@;"), holds: hasNoDollar},
		place{template: server(`return 200 "$request_method @R@";`), want: "GET @R@", holds: hasNoDollar},
		place{template: `geo $CASE { default "@R?encode=json@"; } ` + server("return 200 $CASE;")},
		place{template: server(`return 200 '${request_method}@R@';`), want: "GET@R@", holds: hasNoDollar},
		place{template: server(`return 200 "$request_method@R@";`), want: "GET@R@", holds: func(s string) bool { return s == "{a}" }},
		place{template: server("return 200 @R@$request_method;"), want: "@R@GET", holds: isAlphanumeric},
		place{template: geo + server(`return 200 "Bearer ${CASE}";`), want: "Bearer @R@"},
		place{template: geo + server("if ($CASE = @R@) { return 200 $CASE; } return 200 differs;"), holds: hasNoDollar},
		place{template: geo + "map $CASE $CASE_found { @R@ $CASE; default differs; } " + server("return 200 $CASE_found;")},
	)
}

// nginxBodies starts one nginx with a server for each text, and returns what each answers.
func nginxBodies(t *testing.T, texts []string) (values []string) {
	// With no master process, nginx keeps its user. It only looks up the group, and not every system has its default.
	const settings = `daemon off; user root; master_process off; pid pid; events {}
		http { access_log off; server_names_hash_max_size 65536; variables_hash_max_size 65536; variables_hash_bucket_size 256;
		client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;`
	files := map[string]string{"nginx.conf": settings + numbered(texts) + "}"}
	socket := serve(t, files, harness.Tool(nginxTool, "nginx"), "-p", ".", "-c", "nginx.conf", "-e", "stderr")
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	for i := range texts {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://n%d/", i), nil)
		harness.Check(t, err)
		response, err := client.Do(request)
		harness.Check(t, err)
		body, err := io.ReadAll(response.Body)
		harness.Check(t, err)
		harness.Check(t, response.Body.Close())
		values = append(values, string(body))
	}
	return values
}

// inNginxServer is nginxBodies for texts that a server block includes.
func inNginxServer(t *testing.T, texts []string) []string {
	t.Helper()
	wrap := each(func(text string) (string, error) {
		return "server { listen unix:s; server_name CASE;\n" + text + "}", nil
	})
	return nginxBodies(t, wrap(t, texts))
}
