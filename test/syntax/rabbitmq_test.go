//go:build e2e

package syntax

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/keyferry/keyferry/test/internal/harness"
)

const rabbitMQTool = "rabbitmq-server-4.2.5" // the Makefile installs it

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	standsBare := func(secret string) bool {
		isWhole := secret != "" && strings.TrimSpace(secret) == secret && !strings.ContainsAny(secret, "#\r\n")
		return isWhole && secret[0] != '\'' && !strings.Contains(secret, "$(")
	}
	standsQuoted := func(secret string) bool {
		first, _ := utf8.DecodeRuneInString(secret)
		return standsBare(secret) || !strings.Contains(secret, "'") && !strings.Contains(secret, "$(") && !unicode.IsMark(first)
	}
	readsBack(t, "rabbitmq.conf", 300, rabbitMQPassword(),
		place{template: "default_pass = @R@", holds: standsBare},
		place{template: "# it's\r\ndefault_pass=@R@ # it's\r\n", holds: standsBare},
		place{template: "default_pass = '@R@' # a\n", holds: standsQuoted},
		place{template: "default_pass = '#@R@@R@'\n", want: "#@R@@R@", holds: isAlphanumeric},
		place{template: "default_pass = @R@(@R@)\n", want: "@R@(@R@)", holds: isAlphanumeric},
	)
}

// rabbitMQPassword runs RabbitMQ's parser alone. It starts no broker, and opens no port.
func rabbitMQPassword() reader {
	erl := harness.Tool(rabbitMQTool, "erl")
	return program(erl, "-noshell", "-env", "ERL_LIBS", filepath.Join(erl, "../../lib/rabbitmq/plugins"), "-eval", `
		io:setopts([{encoding, unicode}]),
		Value = fun([{["default_pass"], V}]) -> V; (_) -> "(error)" end,
		[io:put_chars([Value(cuttlefish_conf:file(F)), 0]) || F <- init:get_plain_arguments()],
		halt().`, "-extra")
}
