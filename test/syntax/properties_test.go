//go:build e2e

package syntax

import "testing"

func TestProperties(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"stream", "reader"} {
		readsBack(t, "a.properties", 150, inHex(program("java", "testdata/ReadProperties.java", from)),
			place{template: "# a\\\nv=@R@\nw=1\n"},
			place{template: "v @R@"},
			place{template: "v : a,\\\r\n   b@R@@R@\r\nw=1", want: "a,b@R@@R@"},
			place{template: "sasl.jaas.config=a.LoginModule required \\\n  username=\"a\\\\\"\" \\\n  password=\"@R@\";\n"},
			place{template: `sasl.jaas.config=a.LoginModule required password=\"@R@\";`},
			place{template: "sasl.jaas.config=a.LoginModule required password='@R@';"},
			place{template: "sasl.jaas.config=a.LoginModule required password=@R@ username=a;"})
	}
}
