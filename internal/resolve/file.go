package resolve

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"strings"

	"github.com/keyferry/keyferry/internal/syntax/document"
)

// A File is a file or a directory of a Tree.
type File struct {
	Name string // within the mount; "." for the mount itself
	// Content is empty for a file that has no reference. Such a file stays on disk, and WriteTo streams it.
	Content  string
	Mode     fs.FileMode
	Original fs.FileInfo // of the file that it was read from
	// HasOwnMode says that a reference's option gave Mode. Otherwise it is the original's.
	HasOwnMode bool

	plain    *plainFile         // nil if Content has the file
	document *document.Document // nil if the content is copied as it is
	sites    []*site            // one for each of the document's uses
}

// A plainFile is what one pass over a file has found.
type plainFile struct {
	fsys       fs.FS
	name       string
	digest     [sha256.Size]byte
	key        KeyFormat
	hasMention bool // it may have a reference after all
}

const scanBytes = 32 << 10

// A KeyFormat is that of the private key in a file.
type KeyFormat int

// The formats. A file that has several has the last of them.
const (
	NoKey KeyFormat = iota
	PEMKey
	OpenSSHKey
)

func keyFormatOf(text string) KeyFormat {
	switch {
	case strings.Contains(text, " OPENSSH PRIVATE KEY-----"):
		return OpenSSHKey
	case strings.Contains(text, " PRIVATE KEY-----"):
		return PEMKey
	}
	return NoKey
}

// scanFile streams a file through the buffer.
func scanFile(fsys fs.FS, name string, buffer []byte) (*plainFile, error) {
	const overlap = 256 // more than a scheme takes behind all its escapes
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found, hash, isBinary := &plainFile{fsys: fsys, name: name}, sha256.New(), false
	for kept := 0; ; kept = copy(buffer, buffer[len(buffer)-overlap:]) {
		n, err := io.ReadFull(file, buffer[kept:])
		hash.Write(buffer[kept : kept+n])
		if !isBinary {
			text := string(buffer[:kept+n])
			found.hasMention = found.hasMention || document.MayHaveReference(text)
			found.key = max(found.key, keyFormatOf(text))
			isBinary = strings.Contains(text, "\x00")
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			hash.Sum(found.digest[:0])
			return found, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// WriteTo writes the file's content. For a file with no reference, it fails once the kubelet has replaced the volume.
func (f File) WriteTo(w io.Writer) (int64, error) {
	if f.plain == nil {
		return io.Copy(w, pieces(f.Content))
	}
	file, err := f.plain.fsys.Open(f.plain.name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return io.Copy(w, file)
}

// IsUnchanged reports whether the file has its original's content.
func (f File) IsUnchanged() bool { return f.plain != nil }

// Text returns the file's content.
func (f File) Text() (string, error) {
	var text strings.Builder
	text.Grow(f.Size())
	_, err := f.WriteTo(&text)
	return text.String(), err
}

// Size returns the length of the file's content.
func (f File) Size() int {
	if f.plain == nil {
		return len(f.Content)
	}
	return int(f.Original.Size())
}

// Digest returns the SHA-256 of the file's content.
func (f File) Digest() [sha256.Size]byte {
	if f.plain != nil {
		return f.plain.digest
	}
	hash := sha256.New()
	_, _ = f.WriteTo(hash) // neither side can fail
	return [sha256.Size]byte(hash.Sum(nil))
}

// PrivateKey returns the format of the file's private key.
func (f File) PrivateKey() KeyFormat {
	if f.plain != nil {
		return f.plain.key
	}
	return keyFormatOf(f.Content)
}

// pieces hides a strings.Reader's WriteTo, which copies the whole text for a writer that takes only bytes.
func pieces(text string) io.Reader { return io.LimitReader(strings.NewReader(text), int64(len(text))) }
