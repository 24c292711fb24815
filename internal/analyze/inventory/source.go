package inventory

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/sync/synced"
	"github.com/keyferry/keyferry/internal/syntax/document"
)

// A Source is a Secret or a ConfigMap.
type Source struct {
	pod.Object
	Namespace string
	Data      map[string]string
	// IsSynced says that it is a source of keyferry sync, which no container is meant to read.
	IsSynced bool

	// relevant has the keys that may lead to a reference, sorted. A container is given only these,
	// so that a thousand workloads do not each pay for a thousand plain keys.
	relevant []string
	taken    map[string]bool // the keys that reach some container
}

// A Key is one entry of a Source. The zero value stands for the Pod's own text.
type Key struct {
	Source *Source
	Name   string
}

func (k Key) String() string {
	if k.Source == nil {
		return ""
	}
	return k.Source.String() + ", key " + k.Name
}

func (k Key) value() string { return k.Source.Data[k.Name] }

func (k Key) take() {
	if k.Source != nil {
		k.Source.taken[k.Name] = true
	}
}

type sourceFields struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Data       map[string]string `json:"data"`
	BinaryData map[string]string `json:"binaryData"`
	StringData map[string]string `json:"stringData"`
}

func newSource(object *objects.Object, o Options) (*Source, error) {
	fields, err := pod.DecodeObject[sourceFields](object.JSON)
	if err != nil {
		return nil, err
	}
	encoded, plain := fields.BinaryData, fields.Data
	if object.Kind == pod.KindSecret {
		encoded, plain = fields.Data, fields.StringData
	}
	s := &Source{
		Object: pod.Object{Kind: object.Kind, Name: object.Name}, Namespace: cmp.Or(object.Namespace, o.Namespace),
		Data: map[string]string{}, taken: map[string]bool{},
	}
	s.IsSynced = s.Kind == pod.KindSecret && synced.IsSource(fields.Metadata.Annotations)
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		value, err := base64.StdEncoding.DecodeString(encoded[key])
		if err != nil {
			return nil, fmt.Errorf("key %q is not base64; plain text goes in a Secret's stringData", key)
		}
		s.Data[key] = string(value)
	}
	maps.Copy(s.Data, plain)
	if s.Kind == pod.KindConfigMap {
		maps.DeleteFunc(s.Data, func(key, _ string) bool { return contract.IsEngineVariable(key) })
	}
	for key, value := range s.Data {
		if resolve.IsRelevant(key, value) || o.Lists != nil && o.Lists(value) {
			s.relevant = append(s.relevant, key)
		}
	}
	slices.Sort(s.relevant)
	return s, nil
}

// Untaken returns the references in the keys that no container discovered so far takes.
func (s *Source) Untaken() []Use {
	return s.references(slices.DeleteFunc(slices.Clone(s.relevant), func(key string) bool { return s.taken[key] }))
}

// InSentences returns, by key, the secrets that are named where the runner takes the text for a sentence.
func (s *Source) InSentences() map[string][]reference.Secret {
	left := map[string][]reference.Secret{}
	for _, key := range s.relevant {
		named := reference.Text{}.Named(s.Data[key])
		if named == nil || document.IsDocumentation(key) || document.MakesPods(s.Data[key], key) {
			continue
		}
		uses := s.references([]string{key})
		used := map[string]int{} // by project and name, since a version may follow the options
		for _, u := range uses {
			used[u.Secret.Project+"/"+u.Secret.Name]++
		}
		isUsed := func(secret reference.Secret) bool {
			used[secret.Project+"/"+secret.Name]--
			return used[secret.Project+"/"+secret.Name] >= 0
		}
		if len(uses) < len(named) {
			left[key] = slices.Compact(slices.DeleteFunc(named, isUsed))
		}
	}
	return left
}

// references reads each key as a file of its name would be.
func (s *Source) references(keys []string) []Use {
	files := map[string]Key{}
	for _, key := range keys {
		files[path.Join("/", key)] = Key{s, key}
	}
	var m mounts
	m.add("", resolve.Mount{Path: "/"}, files)
	return m.discover()
}

// HoldsReference reports whether a Secret or a ConfigMap has a reference for containers. One that cannot be read has none.
func HoldsReference(object *objects.Object) bool {
	s, err := newSource(object, Options{})
	return err == nil && !s.IsSynced && s.references(s.relevant) != nil
}
