//go:build e2e

package syntax

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/conf"
)

func TestNATS(t *testing.T) {
	t.Parallel()
	readsBack(t, "nats.conf", 1000, natsToken,
		place{template: "authorization { token: @R@ }"},
		place{template: "# it's\r\nauthorization {\r\n  token @R@ // it's\r\n}\r\n"},
		place{template: "authorization={token=@R@}"},
		place{template: "authorization { token: 1@R@ }", want: "1@R@"},
		place{template: "authorization { token: '@R@' }"},
		place{template: `authorization { token: ["@R?encode=json@"] }`},
		place{template: "MY_TOKEN: @R@\nauthorization { token: $MY_TOKEN }"},
		place{template: "{\n  \"authorization\": {\n    \"token\": \"a @R@\"\n  },\n  \"port\": 4222\n}\n", want: "a @R@"},
		place{template: "authorization { token: '@R@ @R@' }", want: "@R@ @R@", holds: isAlphanumeric},
		place{template: "authorization { token: [a@R@@R@] }", want: "a@R@@R@", holds: isAlphanumeric},
	)
}

var natsToken = each(func(text string) (string, error) {
	settings, err := conf.Parse(text)
	if err != nil {
		return "", err
	}
	authorization, _ := settings["authorization"].(map[string]any)
	value := authorization["token"]
	if list, isList := value.([]any); isList && len(list) == 1 {
		value = list[0]
	}
	if token, isString := value.(string); isString {
		return token, nil
	}
	return "", fmt.Errorf("the token is a %T", value)
})
