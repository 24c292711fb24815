//go:build e2e

package syntax

import (
	"testing"

	"github.com/joho/godotenv"
)

var sourced = program("dash", "-c", `for path; do (. "$path"; printf '%s\0' "$V"); done`, "dash")

func TestDotenv(t *testing.T) {
	t.Parallel()
	readers := map[string]reader{
		"python-dotenv": inPython(`import dotenv; v = dotenv.dotenv_values(path)["V"]`),
		"dash":          sourced,
		"godotenv": each(func(text string) (string, error) {
			values, err := godotenv.Unmarshal(text)
			return values["V"], err
		}),
	}
	for name, read := range readers {
		t.Run(name, func(t *testing.T) {
			readsBack(t, ".env", 200, read,
				place{template: "# it's\nV=@R@\nW=1\n", holds: isWord},
				place{template: "export V=a@R@ # b\n", want: "a@R@", holds: isWord},
				place{template: "V='@R@'\nW='1'\n", holds: lacks("'\\$\r")},
				place{template: "V=\"@R@\"\nW=\"1\"\n", holds: lacks("'\\$\r")},
				place{template: "V='a @R@'\n", want: "a @R@", holds: lacks("'\\$\r")},
				place{template: "V=\"a\n@R@\"\n", want: "a\n@R@", holds: lacks("\"\\$`\r")})
			readsBack(t, "env", 200, read,
				place{template: "export V=@R@\n", holds: lacks("'\\$\r")},
				place{template: "V=@R@\n", holds: isWord})
		})
	}
}
