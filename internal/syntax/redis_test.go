package syntax_test

import "testing"

func TestRedis(t *testing.T) {
	checkRows(t, []row{
		{"redis.conf", `requirepass "@R?encode=json@"`, "\t\x1b", `requirepass "\t\x1b"`},
		{"redis.conf", "# it's\r\nrequirepass @R@\r\n", `a#\$`, "# it's\r\nrequirepass a#\\$\r\n"},
		{"valkey.conf", "primaryauth @R@", "", `primaryauth ""`},
		{"sentinel.conf", "sentinel auth-pass main '@R@'", "it's", `sentinel auth-pass main 'it\'s'`},
		{"opt/bitnami/redis/mounted-etc/master.conf", "masterauth '@R@'", `a\`, `masterauth "a\\"`},
		{"redis.conf", "user default on >@R@ ~*", "a b", `user default on ">a b" ~*`},
		{"redis.conf", `user default on >"@R@" ~*`, `"`, `user default on >"\"" ~*`},
		{"redis.conf", "user default on ~@R@*", "a b", refused},
		{"redis.conf", "appendonly yes\n # @R@", "a\nb", "appendonly yes\n # $(sm://p/s)"},
		{"users.acl", "user app on >@R@ ~*", `"a"`, `user app on >"a" ~*`},
		{"users.acl", "user app on >@R@", " ", "user app on #36a9e7f1c95b82ffb99743e0c5c4ce95d83c9a430aac59f84ef3cbfab6145068"},
		{"users.acl", "user @R@ on", "a b", refused},

		// Other programs' files.
		{"telegraf/redis.conf", "[[inputs.redis]]\npassword = \"@R@\"", `"`, refused},
		{"etc/redis/haproxy.conf", "user haproxy\ntcp-check send @R@", "a b", refused},
	})
}
