package document

import (
	"cmp"
	"strings"
	"testing"
)

// In these, ® stands for a bare reference, and its secret is X.
func TestPositionDecides(t *testing.T) {
	const (
		resolved, unchanged = "", "unchanged"
		unsure, malformed   = "write $(sm://p/s)", "malformed"
	)
	for _, c := range []struct{ name, content, want string }{
		{"rules.yaml", "description: Check that ® matches the database", unchanged},
		{"rules.yaml", "description: rotate ® monthly", unchanged},
		{"rules.yaml", "description: If it fails, ® is wrong. It moved to ®.", unchanged},
		{"rules.yaml", "description: Compare `®` with the database", unchanged},
		{"rules.yaml", "description: The entry (®) has expired", unchanged},
		{"rules.yaml", "description: |\n  Check that\n  ® matches\n  what is in ®\n  before you page anyone\n", unchanged},
		{"rules.yaml", "help: References look like sm://PROJECT/SECRET", unchanged},
		{"notes.txt", "Ask ops about ® first\nrotate ® monthly\n", unchanged},
		{"notes", "Write $(sm://PROJECT/SECRET). The old one was ®.\n", unchanged},
		{"board.json", `{"title": "Alerts when ® changes", "panels": []}`, unchanged},
		{"index.html", "<p>We read <b>only</b> from ® here</p>", unchanged},
		{"a.xml", "<note>read ® daily</note><!--\n<password>®</password>\n-->", unchanged},
		{"a.ini", "[a]\nsummary = Rotate ® monthly\nb = 1 ; was ®\n; c = ®\n", unchanged},
		{"a.toml", "summary = \"rotate ® monthly\" #®\n", unchanged},
		{"run.sh", "echo \"reading ® now\"\necho reading ® now >&2\n", unchanged},
		{"run.sh", "echo reading ® now >>/var/log/app\necho reading ® now >> a.log\necho reading ® now >>\"${LOG_FILE}\"\n", unchanged},
		{"run.sh", "echo reading ® now | logger -t a\necho reading ® now | tee -a $LOG 2>&1\necho reading ® now >/proc/1/fd/1\n", unchanged},
		{"run.py", "\"\"\"\nCheck that ® matches.\n\"\"\"\n", unchanged},
		{"init.sql", "-- from ®\n/* or\n ® */ SELECT 1; -- ®\n", unchanged},
		{"app.conf", "timeout = 5 # the password is in ®\n// and $(®)\n", unchanged},
		{"README.md", "password: ®", unchanged},
		{"a.properties", "a=${®}\nspring.config.import=optional:sm://\n! b=®", unchanged},
		{"a.yaml", "spring.config.import: sm://\na: ${sm://db}\nb: aws+sm://p/a/b\nc: aws-sm://p/a", unchanged},
		{"run.sh", "DB=$(berglas access ®)\n", unchanged},
		{"rules.yaml", "description: The entry '®' has expired, and so has `®` or [®] too", unchanged},
		{"index.html", "<p>The password is in <code>®</code>.</p>", unchanged},
		{"init.sql", "--ALTER USER a PASSWORD '®';\nSELECT 1;-- '®'\n/*'®'*/", unchanged},
		{"nginx.conf", "listen 80; #set $a ®;\n//password = ®\n", unchanged},
		{"keystore", "\x00 ® ", unchanged},

		{"haproxy.cfg", "userlist a\n  user admin insecure-password ® groups all\n", resolved},
		{".netrc", "machine h login u password ® account a", resolved},
		{"ping.sh", "redis-cli -a ® ping\ntool login ® twice\necho ® | base64\necho \"requirepass ®\" >a\n", resolved},
		{"users.xml", "<password>®</password><b><![CDATA[®]]></b>\n<c>\n  ®\n</c>", resolved},
		{"htpasswd", "alice:®", resolved},
		{".npmrc", "//registry.example.com/:_authToken=®\n", resolved},
		{"app.conf", "prompt = ' # ' ; password = ®\nchannel #ops token ®\ninclude /etc/*.conf\nhosts = [®]\nb */ ®", resolved},
		{"app.conf", "Header set Key ® always\nallow from ® to any\n", resolved},
		{"a.json", `["Bearer ®", "Token ®", "ApiKey ®", "Zoho-oauthtoken ®", "Authorization=Bearer ®,X=1", ";Password=®"]`, resolved},
		{"a.json", `["CREATE USER app WITH PASSWORD '®' LOGIN", "-Xmx1g -Dpw=® -v", "®,®", "a, ®, b", "redis-cli -a ® ping"]`, resolved},
		{"a.json", `["CONFIG SET requirepass ®", "/bin/tool ®", "tool -v auth ® ping", "user: ®", "a\nsentinel auth-pass db ®\n"]`, resolved},
		{"a.json", `{"haproxy.cfg": "global\nserver db ® check\n"}`, resolved},
		{"a.json", `["Check that $(®) matches"]`, `["Check that X matches"]`},
		{"app.conf", "# password = sm://p/old\npassword = ®\n", resolved},
		{"a.properties", "path = /**\npassword = ®\nmappers = a/**/*.xml\nb = x # y,®\n", resolved},
		{"Caddyfile", "reverse_proxy /* b:80 {\nheader_up X-Key ®\n}\n@a path */health\n", resolved},
		{"a.conf", "requirepass ® # the password\nrocommunity ® default # this is for the monitoring\n", resolved},
		{"run.sh", "add admin ® rw && echo 'it is there'\ngosu app \\\n  -- cli -a ®\necho \"rocommunity ® default\" >> a.conf\n", resolved},
		{"run.sh", "echo connect to ® directly | docker login\necho connect to ® directly | tee /dev/stderr | nc h 1\n", resolved},
		{"run.sh", "echo allow from ® to any >/etc/logstash/a.conf\necho allow from ® to any >/dev/shm/a.conf\n", resolved},
		{"run.sh", "echo allow from ® to any >a.conf 2>>a.log\necho allow from ® to any >a.conf; logger ok\n", resolved},
		{"a.ini", "[a]\ndsn = Server=db ; Password=®\n", resolved},
		{"readme.properties", "password=®", resolved},
		{"a.json", `["sm:\/\/p\/s"]`, `["X"]`},

		{"a.yaml", "password: sm://db", malformed},
		{"a.yaml", "password: sm://PROJECT/SECRET", malformed},
		{"a.yaml", "password: $(sm://<project>/db)", malformed},
		{"a.yaml", "url: postgres://app:sm://${PROJECT}/db@host/x", malformed},
		{"redis.conf", "requirepass sm://db", malformed},
		{"a.json", `["\u0073m://p/s"]`, malformed},
		{"a.yaml", "a: \"sm:/\\\n  /p/s\"", malformed},
		{"a.properties", `password=sm\://p/s`, malformed},
		{"a.conf", `password "sm:\/\/p\/s"`, malformed},

		{"a.yaml", "description: Rotate the secret ® monthly", unsure},
		{"a.yaml", "description: Rotate secret ®", unsure},
		{"a.yaml", "description: Check the value of ®", unsure},
		{"a.yaml", "description: See ®", unsure},
		{"a.yaml", "description: ® matches nothing", unsure},
		{"a.yaml", "description: 'Look at this secret: ®'", unsure},
		{"a.json", `["global\nserver db ® check\n"]`, unsure},
		{"run.sh", `echo "reading ®"`, unsure},
		{"a.json", `["rabbitmqctl add_user admin ® administrator"]`, unsure},
		{"a.json", `{"description": "Secret ® expires soon\n  VALUE = {{ $value }}"}`, unsure},
		{"a.json", `{"summary": "Cannot read secret: ®"}`, unsure},
		{"run.sh", `echo "could not read secret ®"`, unsure},
		{"run.sh", "echo allow from ® to any >/data/catalog", unsure},
		{"run.sh", "echo reading ® now | rotatelogs a 1M", unsure},
		{"run.sh", `A=${B-®}`, unsure},
		{"authorized_keys", "ssh-rsa ® the deploy key\n", unsure},
		{"motd", "The password is in ®\n", unsure},
		{"a.conf", "requirepass ®.", unsure},
	} {
		content := strings.ReplaceAll(c.content, "®", "sm://p/s")
		got := render(c.name, content, "X")
		want := cmp.Or(c.want, strings.ReplaceAll(c.content, "®", "X"))
		switch c.want {
		case unchanged:
			want = content
		case unsure, malformed:
			want = "1: " + want
		}
		if got != want {
			t.Errorf("%s %q\n got %q\nwant %q", c.name, c.content, got, want)
		}
	}
}

func TestMakesPods(t *testing.T) {
	const pod = "apiVersion: v1\r\nkind: \"Pod\" # a worker\r\nspec: {{ .spec }}\r\nvalue: sm://p/s\r\n"
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{"pod_template_file.yaml", "\uFEFF" + pod, true},
		{"jobs", "---\na: b\n---\n" + pod, true},
		{"all.yaml", "apiVersion: v1\nitems:\n- apiVersion: batch/v1\n  kind: Job\nkind: List\n", true},
		{"all.json", `{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Pod"}]}`, true},

		{"all.json", `{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Secret"}]}`, false},
		{"secret.json", `{"kind": "Secret", "apiVersion": "v1", "stringData": {"a": "sm://p/s"}}`, false},
		{"setup", "#!/bin/sh\nexport DB=sm://p/s\nkubectl apply -f - <<E\n" + pod + "E\n", false},
		{"kubeconfig", "apiVersion: v1\nkind: Config\ntarget:\n  kind: Pod\ntoken: sm://p/s\n", false},
		{"rules.yaml", "kind: Job\ntoken: sm://p/s\n", false},
	} {
		if MakesPods(c.content, c.name) != c.want {
			t.Errorf("%s %q: want %t", c.name, c.content, c.want)
		}
	}
}
