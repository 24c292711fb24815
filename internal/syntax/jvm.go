package syntax

import "strings"

// jvmOptions are the variables that the JVM itself splits into options. They have quotes as a shell does, and no backslashes.
var jvmOptions = &Format{Files: []string{"java_tool_options", "jdk_java_options", "_java_options"}, Fields: jvmFields, Elsewhere: exact}

var (
	jvmSpecial = blanks + "\v\f\"'"
	jvmQuoted  = map[byte]Escape{'"': replacing(`"`, `"'"'"`), '\'': replacing(`'`, `'"'"'`)}
	jvmBare    = unless(func(value string) bool { return !strings.ContainsAny(value, jvmSpecial) }, quoted(`"`, jvmQuoted['"'], `"`))
)

func jvmFields(text string) (fields []Field) {
	for at := 0; at < len(text); {
		f := Field{Start: at, End: seek(text, at, jvmSpecial), Escape: jvmBare}
		next := max(f.End, at+1)
		if escape := jvmQuoted[text[at]]; escape != nil {
			f.Start, f.End, f.Escape = at+1, seek(text, at+1, text[at:at+1]), escape
			next = f.End + 1
		}
		if startsOption := at == 0 || strings.IndexByte(blanks, text[at-1]) >= 0; !startsOption || text[at] != 'x' {
			fields = appendField(fields, text, f) // a secret that starts an option brings its own
		}
		at = next
	}
	return fields
}
