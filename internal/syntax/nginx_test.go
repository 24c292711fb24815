package syntax_test

import "testing"

func TestNginx(t *testing.T) {
	const file = "opt/bitnami/nginx/conf/server_blocks/app.conf"
	checkRows(t, []row{
		{file, "# it's\r\nlisten @R@;\r\n", "80", "# it's\r\nlisten 80;\r\n"},
		{file, "set $a @R@;", `a;"`, `set $a "a;\"";`},
		{file, `set $a '${b} @R@';`, "'\n", `set $a '${b} \'\n';`},
		{file, `set $a "@R@";`, "a$b", refused},
		{file, `set $a "@R?encode=json@";`, "a$b", `set $a "a$b";`},
		{file, `set $a "@R?encode=json@";`, "\t\r\"", `set $a "\t\r\"";`},
		{file, `return 200 "{\"a\": \"@R?encode=json@\"}";`, "\t", `return 200 "{\"a\": \"\u0009\"}";`},
		{file, `geo $a { default @R@; } set $b 1;`, "a$b", `geo $a { default a$b; } set $b 1;`},
		{file, `set $a $host@R@;`, "/a", `set $a $host/a;`},
		{file, `set $a $host@R@;`, "a", refused},
		{file, `proxy_pass http://up/?key=@R@&a=$b;`, "$ ;", `proxy_pass http://up/?key=%24%20%3B&a=$b;`},
		{file, `if ($a != @R@) { return 403; }`, "a b", `if ($a != "a b") { return 403; }`},
		{file, `if ($a ~ "@R@") { return 403; }`, `a\`, refused},
		{file, `map $a $b { "@R@" 1; }`, "~$", `map $a $b { "\\~$" 1; }`},
		{"nginx.conf", `return 200 '{"a": "@R@"}';`, `"`, `return 200 '{"a": "\\""}';`},

		{file, "a_by_lua_block { -- it's }\nf({'@R@'}) } set $a @R@;", `'`, "a_by_lua_block { -- it's }\n" + `f({'\''}) } set $a "'";`},
		{file, `a_by_lua_block { --[[ " ]] f([=[@R@]=]) }`, `]]$"`, `a_by_lua_block { --[[ " ]] f([=[]]$"]=]) }`},
		{file, `a_by_lua_block { f([[@R@]]) }`, `a]`, refused},
		{file, `a_by_lua_block { f(@R@) }`, `a b`, refused},
		{file, `content_by_lua 'f("@R@")';`, `"`, refused},

		// The content decides where two programs' names meet.
		{"etc/nginx/conf.d/nats.conf", "server { listen 80; set $a @R@; }", "a,b", "server { listen 80; set $a a,b; }"},
		{"etc/nginx/redis.conf", "requirepass @R@", "$ ", `requirepass "$ "`},
		{"etc/nginx/modsecurity/modsecurity.conf", `SecHttpBlKey "@R@"`, `"`, refused},
	})
}
