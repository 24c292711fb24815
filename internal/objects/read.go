// Package objects reads Kubernetes objects from files, directories and stdin, and writes them back changed.
//
// The input may hold Secrets, so no error quotes it.
package objects

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// Stdin is the path that means standard input.
const Stdin = "-"

// A Document is one JSON value, one YAML document, or one part of a YAML List.
type Document struct {
	// Place names its file and its number there.
	Place string
	// Objects is empty for a document of comments, and has a List's items.
	Objects []*Object

	text   []byte // as it was written
	json   []byte
	isJSON bool
	// continues says that it is a later part of a List, with no --- before it.
	continues bool
}

// Read reads every path. A directory means the .yaml, .yml and .json files under it. The error names every input that cannot be read.
func Read(paths []string, stdin io.Reader) ([]*Document, error) {
	var documents []*Document
	var errs []error
	read := func(name string, data []byte, err error) {
		if err == nil {
			var more []*Document
			more, err = Parse(name, data)
			documents = append(documents, more...)
		}
		errs = append(errs, err)
	}
	for _, path := range paths {
		if path == Stdin {
			data, err := io.ReadAll(stdin)
			read("stdin", data, err)
			continue
		}
		files, err := expand(path)
		errs = append(errs, err)
		for _, file := range files {
			data, err := os.ReadFile(file) //nolint:gosec // the user's own choice
			read(file, data, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return documents, nil
}

func expand(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it gives the error
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the directory has no .yaml, .yml or .json file", path)
	}
	return files, err
}

// Parse reads one file's content as kubectl does.
func Parse(name string, data []byte) ([]*Document, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	texts, isJSON := splitJSON(data)
	if !isJSON {
		texts, err = splitYAML(data)
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", name, len(texts)+1, err)
		}
	}

	var documents []*Document
	var errs []error
	aliases := &aliasBudget{left: maxAliasBytes + maxAliasGrowth*len(data)}
	for i, text := range texts {
		d := &Document{Place: fmt.Sprintf("%s, document %d", name, i+1), text: text, isJSON: isJSON}
		if parts := d.splitList(aliases); parts != nil {
			documents = append(documents, parts...)
			continue
		}
		if err := d.parse(aliases); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", d.Place, err))
		}
		documents = append(documents, d)
	}
	return documents, errors.Join(errs...)
}

// splitJSON reports false unless all of data is JSON objects, one after another.
func splitJSON(data []byte) (texts [][]byte, ok bool) {
	if !utf8.Valid(data) { // encoding/json would replace the bytes, and the YAML parser refuses them
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || value[0] != '{' {
			return texts, errors.Is(err, io.EOF)
		}
		texts = append(texts, append(value, '\n'))
	}
}

func splitYAML(data []byte) (texts [][]byte, err error) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return texts, nil
		} else if err != nil {
			return texts, errors.New("a --- has more than a comment after it on its line")
		}
		if bytes.HasPrefix(text, []byte("---")) { // the reader keeps a separator that nothing comes before
			_, text, _ = bytes.Cut(text, []byte("\n"))
		}
		if len(text) > 0 {
			texts = append(texts, text)
		}
	}
}

// syntaxError matches the parser's errors that quote nothing of the input.
var syntaxError = regexp.MustCompile(`^yaml: (line \d+: .*|[a-z ]*(UTF-8|characters|not allowed)[a-z ]*)$`)

func (d *Document) parse(aliases *aliasBudget) (err error) {
	if d.isJSON {
		var compact bytes.Buffer // kubectl's indentation is two thirds of its text
		err = json.Compact(&compact, d.text)
		d.json = bytes.Clone(compact.Bytes())
	} else {
		d.json, err = toJSON(d.text, aliases)
	}
	if err != nil || string(d.json) == "null" {
		return err
	}
	return d.collect(d.json, "", header{})
}

func toJSON(text []byte, aliases *aliasBudget) ([]byte, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	if err := aliases.spend(root); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, describeYAMLError(err)
	}
	return data, nil
}

// parseYAML returns a document's nodes, with its aliases not expanded.
func parseYAML(text []byte) (*goyaml.Node, error) {
	decoder := goyaml.NewDecoder(bytes.NewReader(text))
	var root, next goyaml.Node
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, describeYAMLError(err)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) { // YAMLToJSON would silently drop the rest
		return nil, errors.New("more follows the end of the document; put a --- line before it")
	}
	return &root, nil
}

func describeYAMLError(err error) error {
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("not YAML or JSON: %s", match[1])
	}
	return errors.New("not YAML that Kubernetes reads; look for a template's {{ }}, or an anchor that is missing")
}
