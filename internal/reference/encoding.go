package reference

import (
	"encoding/base64"
	"strings"
)

// An Encoding is a value of the option encode. Package syntax carries it out; the webhook, which only validates it, does not link that.
type Encoding string

// These encodings do the same in any text.
const (
	URL        Encoding = "url"
	JSON       Encoding = "json" // the inside of a double-quoted string, which also suits YAML, TOML and Python
	XML        Encoding = "xml"
	Shell      Encoding = "shell" // one whole word, quotes included
	Properties Encoding = "properties"
	Base64     Encoding = "base64"
	Raw        Encoding = "raw"
)

// Encodings lists those, and then the names of the formats that a text can be read in.
var Encodings = []Encoding{
	URL, JSON, XML, Shell, Properties, Base64, Raw,
	"libpq", "sqlserver-jdbc", "odbc", "adonet",
	"pgpass", "pgbouncer",
	"toml", "python", "dotenv", "ini", "configparser", "go-ini", "php-ini", "pgbouncer-ini",
	"mysql", "nginx", "redis", "redis-acl", "rabbitmq", "nats",
	"sh",
	"yaml",
}

// DecodeBase64 reads either alphabet, with or without padding and line breaks.
func DecodeBase64(text string) ([]byte, bool) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.TrimSpace(text), "=\r\n"))
	data, err := base64.RawStdEncoding.DecodeString(text)
	return data, err == nil
}
