package syntax

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A dialect is the little that a file's name or content shows of a reader for which we have no format.
// The general rules in quotes.go do the rest. They refuse rather than escape, since no escape is common to all readers.
type dialect struct {
	files  []string
	detect func(content string) bool
	// These have a meaning to the reader, besides those that the general rules refuse.
	bare, single, double []string
	// isLiteral says that double quotes expand no $.
	isLiteral bool
	// spell, if it is set, writes a secret that has passed.
	spell Escape
	// fix, if it is set, is the way out for a reference that has no quotes.
	fix string
}

var (
	hocon = dialect{
		files:  []string{"application*.conf", "reference.conf", "*.hocon"},
		detect: func(content string) bool { return strings.Contains(content, "${?") },
		bare:   strings.Fields("// { } [ ] : = , + ^ ? ! @ *"), isLiteral: true, fix: "put the value between double quotes",
	}
	// supervisord and systemd expand % before they look at quotes.
	supervisor = dialect{
		files:  []string{"supervisord*.conf", "*.service"},
		detect: hasSection("[supervisor", "[program:", "[eventlistener:", "[inet_http_server]", "[unix_http_server]", "[Unit]"),
		single: []string{" ;", " #"}, double: []string{" ;", " #"}, spell: doublePercent,
	}
	// OpenStack's reader expands $NAME between any quotes.
	openStack = dialect{detect: hasSection("[DEFAULT]"), bare: sections.bare, single: []string{"#", ";", "$"}, double: sections.double}
	// configparser expands %, PHP computes a^b, and go-ini starts a comment even between quotes.
	sections = dialect{detect: startsWithSection, bare: []string{"%", "^"}, single: []string{"#", ";"}, double: []string{"#", ";"}}
	crontab  = dialect{
		files: []string{"crontab", "*.cron", "cron.d/*", "crontabs/*"},
		bare:  []string{"%"}, single: []string{"%"}, double: []string{"%"},
	}
	perl = dialect{files: []string{"*.pl", "*.pm"}, detect: hasLine("1;", "use strict", "my $", "our $"), double: []string{"@"}}
	php  = dialect{files: []string{"*.php"}, detect: hasLine("<?php")}
	// $$ ends a block of PostgreSQL's, and SQL*Plus expands & in a password, which has double quotes there.
	sql = dialect{files: []string{"*.sql", "*.cql"}, single: []string{"$$"}, double: []string{"&"}}
)

// Unknown is the format of a text of which we can tell nothing.
var Unknown = dialect{}.format()

const fixUnknown = "add encode= with the name of the format, from docs/references.md; or put the value between single quotes " +
	"if the app removes them; or add encode=raw if the app takes the text as it is"

func (d dialect) format() *Format {
	return &Format{Files: d.files, Fields: d.fields, Elsewhere: d.unquoted(func() string { return cmp.Or(d.fix, fixUnknown) })}
}

// unknownFile returns the format of a file that has none by its name, and whose content shows at most a dialect.
func unknownFile(content string) *Format {
	var d dialect
	for _, shown := range []dialect{php, supervisor, openStack, sections, hocon, perl} {
		if shown.detect(content) {
			d = shown
			break
		}
	}
	// Other programs' files fit these formats too, so that is a reason to suggest one, but not to escape by it.
	fix := sync.OnceValue(func() string {
		for _, f := range []*Format{mysql, redis, nats} {
			if d.fix == "" && f.Fits(content) {
				return "add encode=" + string(f.Name) + " if that is the file's format, as it seems to be"
			}
		}
		return cmp.Or(d.fix, fixUnknown)
	})
	return &Format{Fields: d.fields, Elsewhere: d.unquoted(fix)}
}

// hasLine returns the test for a line that starts with one of prefixes.
func hasLine(prefixes ...string) func(content string) bool {
	return func(content string) bool {
		for line := range strings.Lines(content) {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
				return true
			}
		}
		return false
	}
}

func hasSection(prefixes ...string) func(content string) bool {
	return func(content string) bool { return startsWithSection(content) && hasLine(prefixes...)(content) }
}
