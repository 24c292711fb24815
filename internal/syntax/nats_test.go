package syntax_test

import "testing"

func TestNATS(t *testing.T) {
	const file = "etc/nats-config/nats.conf"
	checkRows(t, []row{
		{file, "listen: @R@\r\nauthorization { token: @R@ }", "4222", "listen: 4222\r\nauthorization { token: \"4222\" }"},
		{file, "jetstream @R@ // it's\nusers = [{pass=@R@}]", "on", "jetstream on // it's\nusers = [{pass=\"on\"}]"},
		{file, "jetstream { max_mem: @R@ }", "8GB", "jetstream { max_mem: 8GB }"},
		{file, "authorization { token: @R@ }", "9a#b", "authorization { token: 9a#b }"},
		{file, "authorization { token: @R@ }", "$HOME", `authorization { token: "$HOME" }`},
		{file, "authorization { token: '@R@' }", "it's", `authorization { token: "it's" }`},
		{file, "authorization { token: @R@@R@ }", "a,b", refused},
		{file, "routes: @R@", "[nats://a,nats://b]", "routes: [nats://a,nats://b]"},
		{file, "routes = [\n nats://u:@R@@a, # it's\n]", "a,]", "routes = [\n nats://u:a%2C%5D@a, # it's\n]"},
		{file, `{"listen": $A, include a; "token": "@R@"}`, "\"\x1b", `{"listen": $A, include a; "token": "\"\x1b"}`},
		{"nats-server.conf", "listen: 1\na: (\n\"\n)\nb: @R@", "a b", "listen: 1\na: (\n\"\n)\nb: \"a b\""},
		{"telegraf/nats.conf", "[[inputs.nats]]\ncluster = \"@R@\"", `"`, refused},
	})
}
