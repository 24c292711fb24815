//go:build e2e

package syntax

import (
	"strings"
	"testing"
)

func TestMySQL(t *testing.T) {
	t.Parallel()
	readsBack(t, "my.cnf", 100, mysqlOption,
		place{template: "[client]\na=@R@"},
		place{template: "# it's\r\n[client]\r\n a = u:@R@ # it's\r\n", want: "u:@R@"},
		place{template: "[client]\na=\"#@R@\" # \"\n", want: "#@R@"},
		place{template: "[client]\na='@R@@R@' # '\n", want: "@R@@R@"},
		place{template: "[client]\na=\"@R?encode=json@\"\n"},
		place{template: "[client]\na=*@R@ # b\n", want: "*@R@", holds: isAlphanumeric},
	)
}

// mysqlOption runs my_print_defaults, from Debian's mariadb-client-core, which prints each option as an argument, and a newline.
func mysqlOption(t *testing.T, texts []string) []string {
	t.Helper()
	values := program("sh", "-ec", `for file; do my_print_defaults --defaults-file="$file" client; printf '\0'; done`, "sh")(t, texts)
	for i, value := range values {
		values[i] = strings.TrimSuffix(strings.TrimPrefix(value, "--a="), "\n")
	}
	return values
}
