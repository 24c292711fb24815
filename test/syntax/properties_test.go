//go:build e2e

package syntax

import "testing"

func TestProperties(t *testing.T) {
	t.Parallel()
	holds := hasNoSpringSyntax
	for _, from := range []string{"stream", "reader"} {
		readsBack(t, "a.properties", 150, inHex(program("java", "testdata/ReadProperties.java", from)),
			place{template: "# a\\\nv=@R@\nw=1\n", holds: holds},
			place{template: "v=@R?encode=properties@"},
			place{template: "v @R@", holds: holds},
			place{template: "v : a,\\\r\n   b@R@@R@\r\nw=1", want: "a,b@R@@R@", holds: holds},
			place{template: "sasl.jaas.config=a.LoginModule required \\\n  username=\"a\\\\\"\" \\\n  password=\"@R@\";\n", holds: holds},
			place{template: `sasl.jaas.config=a.LoginModule required password=\"@R@\";`, holds: holds},
			place{template: "sasl.jaas.config=a.LoginModule required password='@R@';", holds: holds},
			place{template: "sasl.jaas.config=a.LoginModule required password=@R@ username=a;", holds: holds})
	}
}
