package syntax

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// redis is the configuration of Redis, Valkey or Sentinel: requirepass "it's".
var redis = &Format{
	Name:   "redis",
	Files:  []string{"redis*.conf", "valkey*.conf", "sentinel*.conf", "redis/*.conf", "valkey/*.conf"},
	Fits:   isRedis,
	Fields: redisFields,
}

// redisACL is the file that the directive aclfile names. It has the same user lines, but no quotes or escapes.
var redisACL = &Format{Name: "redis-acl", Files: []string{"*.acl"}, Fits: isRedis, Fields: redisACLFields}

var (
	redisDouble = then(withoutNUL, hexEscape)
	redisQuoted = quoted(`"`, redisDouble, `"`)

	redisBare = only(isRedisWord, Refusal{
		"the reference shares an unquoted word with other text, and the secret has white space or a quote",
		"put the word between double quotes",
	})
	redisSingle = then(only(fitsRedisSingle, Refusal{
		"the reference shares single quotes with other text, and the secret has a line break or ends in a backslash",
		"use double quotes",
	}), replacing(`'`, `\'`))
)

// hexEscape writes the inside of a double-quoted string, as Redis and NATS read it.
func hexEscape(secret string) (string, error) {
	var b strings.Builder
	for _, c := range []byte(secret) {
		i := strings.IndexByte("\"\\\n\r\t", c)
		switch {
		case i >= 0:
			b.Write([]byte{'\\', `"\nrt`[i]})
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&b, `\x%02x`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String(), nil
}

func isRedisWord(value string) bool { return !strings.ContainsAny(value, blanks+"\v\f\x00\"'") }

func fitsRedisSingle(value string) bool {
	return !strings.ContainsAny(value, "\n\x00") && !strings.HasSuffix(value, `\`)
}

// isRedis wants a directive that only Redis has. Telegraf, Fluentd and Supervisor each may have a redis.conf of their own.
func isRedis(content string) bool {
	telling := []string{
		"requirepass", "masterauth", "masteruser", "primaryauth", "primaryuser", "sentinel", "replicaof", "slaveof", "rename-command",
		"tls-key-file-pass", "tls-client-key-file-pass", "loadmodule", "appendonly", "dbfilename", "maxmemory", "protected-mode",
	}
	for line := range strings.Lines(content) {
		words := strings.Fields(strings.ToLower(line))
		if len(words) < 2 || words[1] == "=" || words[1] == "{" {
			continue
		}
		isUser := words[0] == "user" && (slices.Contains(words[2:], "on") || slices.Contains(words[2:], "off"))
		if isUser || slices.Contains(telling, words[0]) {
			return true
		}
	}
	return false
}

func redisFields(text string) (fields []Field) {
	bare := unless(func(value string) bool { return value != "" && isRedisWord(value) }, redisQuoted)
	single := firstOf(quoted("'", redisSingle, "'"), redisQuoted)
	for offset, line := range lines(text) {
		directive := skip(line, 0, blanks)
		if strings.HasPrefix(line[directive:], "#") {
			continue
		}
		for at := skip(line, seek(line, directive, blanks), blanks); at < len(line); at = skip(line, at, blanks) {
			var f Field
			switch line[at] {
			case '"':
				f = Field{Start: at + 1, End: seekUnescaped(line, at+1, `"`), Escape: redisDouble, ForJSON: redisDouble}
				at = f.End + 1
			case '\'':
				f = Field{Start: at + 1, End: seekRedisSingle(line, at+1), Escape: redisSingle}
				if f.End < len(line) {
					f.Rewrite, f.Quotes = single, 1
				}
				at = f.End + 1
			default:
				// A quote may open within a word, as in >"password", but nothing may follow the closing one.
				f = Field{Start: at, End: seek(line, at, blanks+`"'`), Escape: redisBare}
				if f.End == len(line) || skip(line, f.End, blanks) > f.End {
					f.Rewrite = bare
				}
				at = f.End
			}
			f.Start, f.End = offset+f.Start, offset+f.End
			fields = appendField(fields, text, f)
		}
	}
	return fields
}

// seekRedisSingle returns the offset of the closing single quote. The only escape is \', so \\' does not close.
func seekRedisSingle(line string, at int) int {
	at = seek(line, at, "'")
	for at < len(line) && line[at-1] == '\\' {
		at = seek(line, at+1, "'")
	}
	return at
}

func redisACLFields(text string) (fields []Field) {
	isWord := func(value string) bool { return !strings.ContainsAny(value, blanks+"\x00") }
	word := only(isWord, Refusal{
		"the secret has white space or a NUL byte, and an ACL file has no quotes",
		"use a secret without them",
	})
	// Redis keeps only a password's hash, so #HASH means the same as >PASSWORD.
	password := unless(isWord, func(rule string) (string, error) { return fmt.Sprintf("#%x", sha256.Sum256([]byte(rule[1:]))), nil })
	for at := skip(text, 0, blanks); at < len(text); at = skip(text, at, blanks) {
		f := Field{Start: at, End: seek(text, at, blanks), Escape: word, Opaque: true}
		if text[at] == '>' {
			f.Rewrite = password
		}
		fields = appendField(fields, text, f)
		at = f.End
	}
	return fields
}
