//go:build e2e

package syntax

import (
	"strings"
	"testing"
)

func TestMySQL(t *testing.T) {
	t.Parallel()
	// my_print_defaults, from Debian's mariadb-client-core, prints each option as an argument, and a newline.
	printDefaults := program("sh", "-ec", `for file; do my_print_defaults --defaults-file="$file" client; printf '\0'; done`, "sh")
	read := func(t *testing.T, texts []string) []string {
		values := printDefaults(t, texts)
		for i, value := range values {
			values[i] = strings.TrimSuffix(strings.TrimPrefix(value, "--a="), "\n")
		}
		return values
	}
	readsBack(t, "my.cnf", 100, read,
		place{template: "[client]\na=@R@"},
		place{template: "# it's\r\n[client]\r\n a = u:@R@ # it's\r\n", want: "u:@R@"},
		place{template: "[client]\na=\"#@R@\" # \"\n", want: "#@R@"},
		place{template: "[client]\na='@R@@R@' # '\n", want: "@R@@R@"},
		place{template: "[client]\na=\"@R?encode=json@\"\n"},
		place{template: "[client]\na=*@R@ # b\n", want: "*@R@", holds: isAlphanumeric},
	)
}
