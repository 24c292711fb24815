package syntax_test

import "testing"

func TestRabbitMQ(t *testing.T) {
	const file = "etc/rabbitmq/conf.d/11-default_user.conf"
	checkRows(t, []row{
		{file, "# it's\r\ndefault_pass = @R@ # a\r\n", `a "b'\$`, "# it's\r\ndefault_pass = a \"b'\\$ # a\r\n"},
		{file, "default_pass = @R@", "a#b", refused},
		{file, "default_pass = @R@", "'a'", refused},
		{file, "default_pass = '@R@'", "a#b", "default_pass = 'a#b'"},
		{file, "default_pass = '@R@'", "it's", "default_pass = it's"},
		{file, "default_pass = '@R@'", "it's#", refused},
		{file, "default_pass = '@R@'", "$(HOME)", refused},
		{file, "default_pass = @R@(a)", "$", refused},
		{file, `default_pass = "@R@"`, "a b", refused},
		{"rabbitmq.conf", "a = '''\n{it's}\n'''\nb = @R@", "a b", "a = '''\n{it's}\n'''\nb = a b"},
		{"etc/rabbitmq/rabbitmq-env.conf", "ERLANG_COOKIE=@R@", "a b", refused},
	})
}
