//go:build e2e

package syntax

import (
	"fmt"
	"testing"

	"github.com/BurntSushi/toml"
)

func TestTOML(t *testing.T) {
	t.Parallel()
	places := []place{
		{template: "v = @R@ # it's\r\n"},
		{template: "a = [\n'#', {b = \"\"\"'\"\"\"\"},\n]\nv = @R@"},
		{template: `v = "@R@"`},
		{template: "v = '@R@'"},
		{template: "v = '''@R@'''"},
		{template: "v = \"\"\"\n\\\n  @R@\"\"\""},
		{template: "v = 'a @R@'", want: "a @R@", holds: isWord},
		{template: "v = '''\na\n@R@\n'''", want: "a\n@R@\n", holds: isWord},
		{template: "v = '''@R@\n'''", want: "@R@\n", holds: isWord},
		{template: "v = \"\"\"@R@@R@\n\"\"\"", want: "@R@@R@\n"},
	}
	readsBack(t, "a.toml", 150, inPython(`import tomllib; v = tomllib.load(open(path, "rb"))["v"]; v = "true" if v is True else v`), places...)
	readsBack(t, "telegraf.conf", 500, each(func(text string) (string, error) {
		var values map[string]any
		err := toml.Unmarshal([]byte(text), &values)
		return fmt.Sprint(values["v"]), err
	}), places...)
}
