//go:build e2e

package syntax

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
	"github.com/keyferry/keyferry/internal/testing/secrettest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

var passwordsPerFile = flag.Int("passwords", 40, "how many passwords TestDebianFiles tries in each file, for each kind of quotes")

// A shippedFile is a config file as a package has it, and the edit that gives it a password, for which VALUE stands.
type shippedFile struct {
	path      string
	mountedAs string // if that is not its path
	old, new  string // with no old, new is a last line
	read      reader
	quotes    []string // those that its syntax has
}

var (
	single      = []string{"'"}
	eitherQuote = []string{"'", `"`}
	anyQuote    = []string{"'", `"`, ""}
)

func shippedFiles() []shippedFile {
	php := inPHP(`$GLOBALS["v"]`)
	perl := program("perl", "-e", `for (@ARGV) { undef $v; do $_; print $v // "(error) $@", "\0" }`)
	toml := inPython(`import tomllib; v = tomllib.load(open(path, "rb"))["last"]["v"]`)
	lua := perFile(unpacked("usr/bin/lua5.4") +
		` -e "local e = {VirtualHost = type, Include = type}; loadfile('$f', 't', e)(); io.write(e.v)"`)
	// With -c, HAProxy only checks the file.
	haproxy := perFile(harness.Tool("haproxy", "haproxy") + ` -c -f "$f" 2>&1 | sed -n "s/.*: 'is-\(.*\)-end'\.$/\1/p" | tr -d '\n'`)
	postgres := perFile(unpacked("usr/lib/postgresql/15/bin/postgres") + ` -C cluster_name -D . --config-file="$f" 2>/dev/null | tr -d '\n'`)
	site := func(t *testing.T, texts []string) []string {
		rename := each(func(text string) (string, error) {
			return strings.Replace(text, "server_name _;", "server_name CASE;", 1), nil
		})
		return nginxBodies(t, rename(t, texts))
	}
	const listens = "listen 80 default_server;\n\tlisten [::]:80 default_server;"
	return []shippedFile{
		{"usr/share/wordpress/wp-config-sample.php", "wp-config.php", "'password_here'", "VALUE", inPHP("DB_PASSWORD"), eitherQuote},
		{"usr/share/roundcube/config.inc.php.sample", "config.inc.php", "", "$v = VALUE;", php, eitherQuote},
		{"etc/dokuwiki/local.php.dist", "", "", "$v = VALUE;", php, eitherQuote},
		{"etc/postfixadmin/config.inc.php", "", "require_once('dbconfig.inc.php');", "$v = VALUE;", php, eitherQuote},
		{"etc/gitweb.conf", "", "", "$v = VALUE;", perl, eitherQuote},
		{"etc/amavis/conf.d/50-user", "", "use strict;", "use strict;\nour $v = VALUE;", perl, eitherQuote},
		{"etc/backuppc/config.pl.sample", "config.pl", "", "$v = VALUE;", perl, eitherQuote},
		{"etc/default/haproxy", "", "", "V=VALUE", sourced, anyQuote},
		{"etc/default/smartmontools", "", "", "export V=VALUE", sourced, anyQuote},
		{"etc/etckeeper/etckeeper.conf", "", "", "V=VALUE", sourced, anyQuote},
		{"etc/sysstat/sysstat", "", "", "V=VALUE", sourced, anyQuote},
		{"etc/prosody/prosody.cfg.lua", "", "", "v = VALUE", lua, eitherQuote},
		{"etc/nginx/sites-available/default", "", listens, "listen unix:s; return 200 VALUE;", site, anyQuote},
		{"etc/nginx/proxy_params", "", "", "return 200 VALUE;", inNginxServer, anyQuote},
		{"etc/haproxy/haproxy.cfg", "", "", ".notice is-VALUE-end", haproxy, anyQuote},
		{"etc/supervisor/supervisord.conf", "", "", "[program:a]\ncommand=a\nenvironment=V=VALUE", supervisord, eitherQuote},
		{"etc/php/8.2/fpm/pool.d/www.conf", "", "", "v = VALUE", phpINI, anyQuote},
		{"etc/influxdb/influxdb.conf", "", "", "[last]\nv = VALUE", toml, eitherQuote},
		{"usr/share/containers/containers.conf", "", "", "[last]\nv = VALUE", toml, eitherQuote},
		{"usr/share/roundcube/SQL/sqlite.initial.sql", "", "", "CREATE TABLE v AS SELECT VALUE;", sqlite, single},
		{"usr/share/postgresql/15/postgresql.conf.sample", "postgresql.conf", "", "cluster_name = VALUE", postgres, single},
	}
}

type tally struct{ tried, refused, misread int }

// TestDebianFiles measures how real files fare with Terraform's random passwords. With -v, it prints the figures.
func TestDebianFiles(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	totals := map[string]tally{}
	t.Cleanup(func() {
		for _, quote := range anyQuote {
			t.Logf("%sR%[1]s: %+v", quote, totals[quote])
		}
		if total := totals["'"]; total.refused*10 >= total.tried {
			t.Errorf("between single quotes, %d of %d passwords are refused; want under 10%%", total.refused, total.tried)
		}
	})
	for i, f := range shippedFiles() {
		t.Run(strings.ReplaceAll(f.path, "/", "_"), func(t *testing.T) {
			t.Parallel()
			for _, quote := range f.quotes {
				got := f.measure(t, quote, rand.New(rand.NewPCG(uint64(i), 0)))
				t.Logf("%sR%[1]s: %+v", quote, got)
				mu.Lock()
				sum := totals[quote]
				totals[quote] = tally{sum.tried + got.tried, sum.refused + got.refused, sum.misread + got.misread}
				mu.Unlock()
			}
		})
	}
}

func (f shippedFile) measure(t *testing.T, quote string, r *rand.Rand) tally {
	t.Helper()
	content, err := os.ReadFile(unpacked(f.path))
	harness.Check(t, err)
	edit := strings.Replace(f.new, "VALUE", quote+"@R@"+quote, 1)
	template := string(content) + "\n" + edit + "\n"
	if f.old != "" {
		template = strings.Replace(string(content), f.old, edit, 1)
	}
	if !strings.Contains(template, edit) {
		t.Fatalf("the file no longer has %q", f.old)
	}

	passwords := []string{"k3-Zq_9.x"} // which must be delivered, and is not counted
	for range *passwordsPerFile {
		passwords = append(passwords, secrettest.Password(r))
	}
	got := tally{tried: *passwordsPerFile}
	var texts, wants []string
	for i, password := range passwords {
		text, err := rendertest.Text(cmp.Or(f.mountedAs, f.path), template, password)
		if i > 0 && diag.Is(err, diag.ValueUnsafe) {
			got.refused++
			continue
		}
		harness.Check(t, err)
		texts, wants = append(texts, text), append(wants, password)
	}
	values := f.read(t, texts)
	if len(values) != len(wants) {
		t.Fatalf("the reader gave %d values for %d texts", len(values), len(wants))
	}
	for i, value := range values {
		if value != wants[i] {
			got.misread++
			t.Errorf("%s%s%[1]s is read as %[3]q", quote, wants[i], value)
		}
	}
	return got
}
