package syntax_test

import "testing"

func TestXML(t *testing.T) {
	checkRows(t, []row{
		{"a.xml", `<a b=">" c='@R@'>@R@</a>`, "é<'", `<a b=">" c='é&#60;&#39;'>é&#60;&#39;</a>`},
		{"a.xml", "<a><![CDATA[@R@]]></a>", "&]]>", "<a><![CDATA[&]]]]>&#62;<![CDATA[]]></a>"},
		{"a.xml", "<!-- it's @R@ --><a>@R@</a>", "--", "<!-- it's $(sm://p/s) --><a>--</a>"},
		{"config", `<?xml version="1.0" encoding="ISO-8859-1"?><a>@R@</a>`, "é", `<?xml version="1.0" encoding="ISO-8859-1"?><a>&#233;</a>`},
		{"a.xml", "<a>pg://h?a=1&amp;b=@R@</a>", "&", "<a>pg://h?a=1&amp;b=%26</a>"},
		{"a.xml", "<a>@R?encode=xml@</a>", "&", "<a>&#38;</a>"},
		{"a.xml", `<!DOCTYPE a [<!ENTITY b "@R@">]><a/>`, "&", refused},
		{"a.xml", "<a>@R@</a>", "\x1b", refused},
		{"core-site.xml", "<a>@R@</a>", "${b}", refused},
	})
}
