package syntax

import "strings"

var (
	// goINI is what gopkg.in/ini.v1 reads. Its best-known user, Grafana, then expands ${NAME} and $__file{PATH}.
	goINI = &Format{Name: "go-ini", Files: []string{"grafana.ini", "grafana/*.ini"}, Fields: goINIFields(noGrafanaVariable)}
	gitea = &Format{Files: []string{"gitea/app.ini", "forgejo/app.ini", "gogs/app.ini"}, Fields: goINIFields(noINIVariable)}
)

var (
	noINIVariable = only(func(secret string) bool { return !hasINIVariable(secret) },
		Refusal{"the secret has %(…)s, which go-ini would expand", fixFile})
	noGrafanaVariable = only(func(secret string) bool {
		return !hasINIVariable(secret) && !strings.Contains(secret, "${") && !strings.Contains(secret, "$__")
	}, Refusal{
		"the secret has %(…)s, ${ or $__, which go-ini or Grafana would expand",
		"use a secret without those, or for Grafana write the value as $__file{$(…?destination=tempfile)}",
	})

	errGoINIShared = Refusal{
		"the reference shares a value with other text, and the secret has a quote, a backslash, a # or ;, or white space",
		`put the value between """ and """`,
	}
	// A comment starts at any # or ;, even between plain quotes.
	goINIBare = only(func(secret string) bool {
		isOpen := skip(secret, 0, "\"'`") > 0 || strings.HasSuffix(secret, `\`)
		return isRestOfLine(secret) && !isOpen && !strings.ContainsAny(secret, "#;")
	}, errGoINIShared)

	// A value ends at the last """ of the first line that has one.
	errGoINITriple = Refusal{`the secret has """, which would end this value`, fixFile}
	goINITriple    = quoted(`"""`, only(func(value string) bool {
		return !strings.Contains(value[:max(strings.LastIndexByte(value, '\n'), 0)], `"""`)
	}, errGoINITriple), `"""`)
)

// goINIFields applies limit to each secret first.
func goINIFields(limit Escape) func(string) []Field {
	return func(text string) []Field {
		return iniValues(text, func(_ string, start, end int) []Field {
			f := goINIValue(text, start, end)
			quote := text[f.Start-f.Quotes : f.Start]
			if strings.HasPrefix(text[f.End:], quote) {
				f.Rewrite = then(limit, firstOf(quoted(quote, f.Escape, quote), goINITriple))
			}
			f.Escape = then(limit, f.Escape)
			return []Field{f}
		})
	}
}

func goINIValue(text string, start, end int) Field {
	for _, quote := range []string{`"""`, "`"} {
		if !strings.HasPrefix(text[start:end], quote) {
			continue
		}
		start += len(quote)
		closing := seekText(text, start, quote)
		closing += max(strings.LastIndex(text[closing:seek(text, closing, "\n")], quote), 0)
		refusal := errGoINITriple
		if quote == "`" {
			refusal = errGoINIShared
		}
		escape := only(func(secret string) bool { return !strings.Contains(secret, quote) }, refusal)
		return Field{Start: start, End: closing, Quotes: len(quote), Escape: escape}
	}
	value := strings.TrimRight(text[start:seek(text[:end], start, "#;")], blanks)
	if skip(value, 0, `"'`) > 0 && seek(value, 1, value[:1]) == len(value)-1 {
		return Field{Start: start + 1, End: start + len(value) - 1, Quotes: 1, Escape: without(value[:1]+"#;\n", errGoINIShared)}
	}
	return Field{Start: start, End: start + len(value), Escape: goINIBare}
}
