package syntax

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The library has no streaming API, and its nodes take up to a hundred times the size of their text. So it gets a text in pieces.
// A piece may end anywhere: what it leaves open is closed, and its last value is read again by the next piece.
// That one starts with a context, which opens the collections around the value at their own columns.
//
//	text              first piece       second piece
//	a:                a:                k:
//	  - &b one          - &b one          -
//	  - [two,           - [two,            [
//	     three,            three,           three,
//	     *b]          x                     *b]
//	                  ]

const (
	yamlPieceBytes = 8 << 10
	// maxKeyReach is how far the library looks along a line for the colon that makes a node a key.
	maxKeyReach = 1025 * utf8.UTFMax
	// maxClosers keeps the work linear. Past it, a piece grows instead.
	maxClosers = 32
)

// pieceEnd returns where to end a piece so that it shows, for each node before limit, whether that is a key.
func pieceEnd(text string, limit int) int {
	end := min(limit+maxKeyReach, len(text))
	if i := strings.IndexByte(text[limit:end], '\n'); i >= 0 {
		return limit + i + 1
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return end
}

// anchorsFor returns a document of one line that defines those of the known anchors which a piece may use.
func anchorsFor(piece string, known map[string]bool) string {
	var anchors []string
	for after := range strings.SplitSeq(piece, "*") {
		if name := after[:skip(after, 0, alphanumeric+"_-")]; known[name] {
			anchors = append(anchors, "&"+name)
		}
	}
	return "[" + strings.Join(anchors, ",") + "]\n"
}

var errNotYAML = errors.New("the text is not YAML, however it goes on")

// closerFor returns the text that answers the library's error for a piece that ends too early, or "".
func closerFor(err error) string {
	switch message := err.Error(); {
	case strings.HasSuffix(message, "expected ',' or ']'"):
		return "\n]"
	case strings.HasSuffix(message, "expected ',' or '}'"):
		return "\n}"
	case strings.HasSuffix(message, "expected node content"):
		return "\nx"
	case strings.HasSuffix(message, "unexpected end of stream"):
		return "\n\" #'" // ends a string in either quotes
	default:
		return ""
	}
}

// likelyClosing counts brackets and quotes as in JSON, if the context is in a flow collection. That saves a parse for each closer.
func likelyClosing(context, piece string) string {
	const marks = `"[]{}`
	if !strings.ContainsAny(context, marks) {
		return ""
	}
	text, closing := context+piece, ""
	for at := seek(text, 0, marks); at < len(text) && len(closing) < maxClosers; at = seek(text, at+1, marks) {
		switch text[at] {
		case '"':
			if at = seekUnescaped(text, at+1, `"`); at == len(text) {
				closing = `"` + closing
			}
		case '[':
			closing = "]" + closing
		case '{':
			closing = "}" + closing
		default:
			if closing = closing[1:]; closing == "" {
				return ""
			}
		}
	}
	return "\n" + closing
}

// decodePiece returns a node that holds the root of each document. An error other than errNotYAML may be due to where the piece ends.
func decodePiece(context, piece string, anchors map[string]bool, isLast bool) (stream *yaml.Node, err error) {
	guess := ""
	if !isLast {
		guess = likelyClosing(context, piece)
	}
	if context != "" {
		context = anchorsFor(piece, anchors) + context
	}
	closing := guess
	for range maxClosers {
		unread := strings.NewReader(piece)
		stream, err = decodeYAML(io.MultiReader(strings.NewReader(context), unread, strings.NewReader(closing)))
		switch {
		case err == nil && context != "":
			stream.Content = stream.Content[1:] // without the anchors' document
			return stream, nil
		case err == nil:
			return stream, nil
		case isLast || unread.Len() > 0:
			return nil, errNotYAML
		case guess != "":
			guess, closing = "", ""
		case closerFor(err) != "":
			closing += closerFor(err)
		default:
			return nil, err
		}
	}
	return nil, err
}

func decodeYAML(input io.Reader) (*yaml.Node, error) {
	stream := &yaml.Node{Kind: yaml.DocumentNode}
	for decoder := yaml.NewDecoder(input); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return stream, nil
		} else if err != nil {
			return nil, err
		}
		stream.Content = append(stream.Content, document.Content[0])
	}
}
