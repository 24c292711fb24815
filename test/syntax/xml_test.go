//go:build e2e

package syntax

import (
	"strings"
	"testing"
)

func TestXML(t *testing.T) {
	t.Parallel()
	isXML := func(secret string) bool {
		return !strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) || r == 0xFFFE })
	}
	holds := func(secret string) bool { return isXML(secret) && hasNoPlaceholder(secret) }
	readsBack(t, "a.xml", 200, inPython(`import xml.etree.ElementTree as x; e = x.parse(path).getroot(); v = e.get("v", e.text or "")`),
		place{template: "\uFEFF<!DOCTYPE a [<!ENTITY b \"<!--\">]><!-- it's @R@--><a b='>'>@R@</a>", holds: holds},
		place{template: "<a>@R?encode=xml@</a>", holds: isXML},
		place{template: `<a v="@R@"/>`, holds: holds},
		place{template: "<a\r\n v='@R@'/>", holds: holds},
		place{template: "<a><![CDATA[]]@R@@R@]]></a>", want: "]]@R@@R@", holds: holds},
		place{template: `<?xml version="1.0" encoding="ISO-8859-1"?><a>@R@<![CDATA[@R@]]></a>`, want: "@R@@R@", holds: holds})
}
