//go:build e2e

package syntax

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/test/internal/harness"
)

const (
	redisTool    = "redis-server-8.8.0" // the Makefile installs it
	redisSecrets = 300
)

func TestRedis(t *testing.T) {
	t.Parallel()
	readsBack(t, "redis.conf", redisSecrets, redisPasswords("include"),
		place{template: "user CASE on >@R@ ~*"},
		place{template: "# it's\r\n  user CASE on \">@R@\"\r\n"},
		place{template: `user CASE on >"@R?encode=json@" ~*`},
		place{template: "user CASE on '>@R@' ~*"},
		place{template: "user CASE on >'@R@@R@'", want: "@R@@R@", holds: isAlphanumeric},
		place{template: "user CASE on >@R@@R@", want: "@R@@R@", holds: isAlphanumeric},
	)
	readsBack(t, "users.acl", redisSecrets, redisPasswords("aclfile"), place{template: "user CASE on >@R@ ~*"})

	// A setting has one value, so this takes a server for each secret.
	readsBack(t, "redis.conf", 0, redisMasterAuth, place{template: "masterauth @R@"})
}

func redisMasterAuth(t *testing.T, texts []string) []string {
	t.Helper()
	return each(func(text string) (string, error) {
		reply := askRedis(t, "include", text, "config", "get", "masterauth")
		return strings.TrimSuffix(strings.TrimPrefix(reply, "masterauth\n"), "\n"), nil
	})(t, texts)
}

// askRedis starts a server that loads the text with a directive, and returns its reply to a command.
func askRedis(t *testing.T, directive, text string, command ...string) string {
	t.Helper()
	files := map[string]string{"text": text, "redis.conf": "port 0\nunixsocket s\nsave ''\nloglevel nothing\n" + directive + " text\n"}
	socket := serve(t, files, harness.Tool(redisTool, "redis-server"), "./redis.conf")
	args := append([]string{"-s", socket, "--raw"}, command...)
	reply, err := exec.CommandContext(t.Context(), harness.Tool(redisTool, "redis-cli"), args...).Output()
	harness.Check(t, err)
	return string(reply)
}

// redisPasswords reads the password of each text's user. Redis shows only its hash, which is looked up among the secrets'.
func redisPasswords(directive string) reader {
	return func(t *testing.T, texts []string) []string {
		byHash := map[string]string{}
		for _, secret := range secrets(redisSecrets) {
			for _, password := range []string{secret, secret + secret} {
				byHash[fmt.Sprintf("%x", sha256.Sum256([]byte(password)))] = password
			}
		}
		values := make([]string, len(texts))
		users := askRedis(t, directive, numbered(texts), "acl", "list")
		for _, user := range regexp.MustCompile(`user n(\d+) .*#(\w+)`).FindAllStringSubmatch(users, -1) {
			i, err := strconv.Atoi(user[1])
			harness.Check(t, err)
			values[i] = byHash[user[2]]
		}
		return values
	}
}
