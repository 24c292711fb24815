// Package synced works out the real Secret that a source asks for. It calls nobody, so keyferry sync, check and doctor share it.
package synced

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A Source is a Secret that has the annotation keyferry/sync.
type Source struct {
	*corev1.Secret
	// Plan has its references. Each key is a file to it, except that one with fields=all is a variable.
	Plan *resolve.Plan
	// Problems are those that show without reading a secret.
	Problems diag.List

	wanted corev1.Secret // without its data
}

// IsSource reports whether a Secret's annotations ask for another to be written.
func IsSource(annotations map[string]string) bool {
	_, has := annotations[contract.SyncAnnotation]
	return has
}

// TargetOf returns the name of the Secret that a source asks for.
func TargetOf(source *corev1.Secret) string { return source.Annotations[contract.SyncAnnotation] }

// Read finds a source's references.
func Read(secret *corev1.Secret) *Source {
	s := &Source{Secret: secret}
	s.readMetadata()

	files := fstest.MapFS{"source": {Mode: fs.ModeDir}}
	in := resolve.Input{FS: files, Mounts: []resolve.Mount{{Root: "/source", HoldsKeys: true}}}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		if ref, _ := reference.Parse(string(secret.Data[key])); ref.AllFields {
			in.Env = append(in.Env, key+"="+string(secret.Data[key]))
		} else {
			files["source/"+key] = &fstest.MapFile{Data: secret.Data[key]}
		}
	}
	var problems diag.List
	s.Plan, problems = resolve.Discover(in)
	for _, use := range s.Plan.Uses() {
		if use.Destination != "" {
			problems = append(problems, diag.Errorf(diag.SourceInvalid, "a Secret has no destination").
				WithFix("remove that option").At(use.At))
		}
	}
	if _, ok := withoutEncodedReferences(secret.Data[corev1.DockerConfigJsonKey]); !ok {
		problems = append(problems, diag.Errorf(diag.ReferenceEncoded, "an auth is the base64 of a reference's text").
			WithFix("write username and password instead").At(diag.Location{File: corev1.DockerConfigJsonKey}))
	}
	s.Problems = append(s.Problems, inKeys(problems)...)
	return s
}

// KeyOf returns the key of a place in a source's Plan.
func KeyOf(at diag.Location) string { return cmp.Or(at.File, at.Variable) }

// inKeys names the keys that package resolve has taken for files and variables.
func inKeys(problems diag.List) diag.List {
	for i, d := range problems {
		if key := KeyOf(d.Location); key != "" {
			problems[i].Location = diag.Location{Part: "key " + key, Line: d.Location.Line}
		}
		if d.Location.Secret != "" {
			problems[i].Cause = d.Location.Secret + ": " + d.Cause
		}
	}
	return problems
}

// IsWritten reports whether a Secret may have been written for a source.
func IsWritten(secret *corev1.Secret) bool {
	isSecret := func(owner metav1.OwnerReference) bool { return owner.Kind == "Secret" }
	return secret.Annotations[contract.SyncedFromAnnotation] != "" || slices.ContainsFunc(secret.OwnerReferences, isSecret)
}

// HasWritten reports whether target was written for this source. The annotation or the owner is enough:
// an edit may drop the first, and a source that is restored from a backup has a new UID.
func (s *Source) HasWritten(target *corev1.Secret) bool {
	return target != nil && (target.Annotations[contract.SyncedFromAnnotation] == s.Name || IsOwner(s.UID, target))
}

// IsOwner reports whether Kubernetes deletes a Secret with the source of this UID.
func IsOwner(source types.UID, target *corev1.Secret) bool {
	return slices.ContainsFunc(target.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == source })
}

// Rivals returns the problem of a source whose Secret may not be written. target is nil if that does not exist,
// and naming lists the sources that name it. The source that has written it keeps it.
func (s *Source) Rivals(target *corev1.Secret, naming []string) diag.List {
	name := TargetOf(s.Secret)
	others := slices.DeleteFunc(slices.Clone(naming), func(source string) bool { return source == s.Name })
	var d diag.Diagnostic
	switch {
	case s.HasWritten(target):
		if target.Type == s.wanted.Type {
			return nil
		}
		d = diag.Errorf(diag.SyncConflict, "Secret %s has the type %s, which cannot change to %s", name, target.Type, s.wanted.Type).
			WithFix("delete that Secret, and it is written again")
	case len(others) > 0:
		d = diag.Errorf(diag.SyncConflict, "the source %s names Secret %s too", slices.Min(others), name).WithFix("give each its own")
	case target != nil:
		d = diag.Errorf(diag.SyncConflict, "Secret %s exists, and was not written for this source", name).
			WithFix("delete it, or name another")
	default:
		return nil
	}
	return diag.List{d}
}

func (s *Source) invalid(annotation, cause, fix string) {
	s.Problems = append(s.Problems, diag.Errorf(diag.SourceInvalid, "%s", cause).
		WithFix("%s", fix).At(diag.Location{Annotation: annotation}))
}

func (s *Source) readMetadata() {
	s.wanted.APIVersion, s.wanted.Kind, s.wanted.Namespace, s.wanted.Name = "v1", "Secret", s.Namespace, TargetOf(s.Secret)
	if len(validation.IsDNS1123Subdomain(s.wanted.Name)) > 0 || s.wanted.Name == s.Name {
		s.invalid(contract.SyncAnnotation, "it is not the name of another Secret", "name the Secret to write")
	}
	s.wanted.Type = cmp.Or(corev1.SecretType(s.Annotations[contract.SyncTypeAnnotation]), s.Type, corev1.SecretTypeOpaque)
	if s.wanted.Type == corev1.SecretTypeServiceAccountToken || s.Type == corev1.SecretTypeServiceAccountToken {
		s.invalid("", "Kubernetes would fill a Secret of this type with a ServiceAccount's token", "use another type")
	}
	s.wanted.Labels = s.inherit(s.Labels, contract.SyncLabelsAnnotation)
	s.wanted.Annotations = s.inherit(s.Annotations, contract.SyncAnnotationsAnnotation)
	s.wanted.Annotations[contract.SyncedFromAnnotation] = s.Name
	s.wanted.OwnerReferences = ownedBy(s.Secret)
}
