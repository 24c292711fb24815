package pod

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A Volume with only a name is of a kind that Keyferry does not look into.
type Volume struct {
	Name      string                    `json:"name"`
	EmptyDir  *EmptyDir                 `json:"emptyDir"`
	Secret    *keys                     `json:"secret"`
	ConfigMap *keys                     `json:"configMap"`
	Projected *projected                `json:"projected"`
	Downward  *keys                     `json:"downwardAPI"`
	Image     *corev1.ImageVolumeSource `json:"image"`
}

// An EmptyDir is a volume that lasts as long as its Pod.
type EmptyDir struct {
	Medium corev1.StorageMedium `json:"medium,omitempty"`
}

// keys is a Secret, a ConfigMap or the downward API, as a volume or as a source of a projected one.
type keys struct {
	Name        string `json:"name"`
	SecretName  string `json:"secretName"`
	Items       []Item `json:"items"`
	DefaultMode *int32 `json:"defaultMode"`
}

// An Item is one file of a volume. It leaves out resourceFieldRef, because a quantity can take hours to parse.
type Item struct {
	Key      string `json:"key"`
	Path     string `json:"path"`
	Mode     *int32 `json:"mode"`
	FieldRef struct {
		FieldPath string `json:"fieldPath"`
	} `json:"fieldRef"`
}

type projected struct {
	Sources []struct {
		Secret      *keys `json:"secret"`
		ConfigMap   *keys `json:"configMap"`
		DownwardAPI *keys `json:"downwardAPI"`

		Token corev1.ServiceAccountTokenProjection `json:"serviceAccountToken"`
	} `json:"sources"`
	DefaultMode *int32 `json:"defaultMode"`
}

// The kinds of object that a Pod takes values from.
const (
	KindSecret    = "Secret"
	KindConfigMap = "ConfigMap"
)

// An Object names a Secret or a ConfigMap in the Pod's namespace.
type Object struct{ Kind, Name string }

func (o Object) String() string { return o.Kind + "/" + o.Name }

// A Projection is one source of a volume's files.
type Projection struct {
	// Object is the zero value for the downward API.
	Object
	// Items is empty if every key becomes a file of its own name.
	Items []Item

	defaultMode *int32
}

// IsPrivate reports whether the projection has a file that only its owner or its group may read.
func (p Projection) IsPrivate() bool {
	const othersRead = 0o004
	isPrivate := func(item Item) bool {
		mode := cmp.Or(item.Mode, p.defaultMode)
		return mode != nil && *mode&othersRead == 0
	}
	return slices.ContainsFunc(p.Items, isPrivate) || len(p.Items) == 0 && isPrivate(Item{})
}

// Projections returns the volume's sources, in order. copyable is false for other kinds of volume, and for a
// projected one that also has a token, a certificate or a source of a later Kubernetes. The kubelet renews those, and a copy would expire.
func (v *Volume) Projections() (projections []Projection, copyable bool) {
	switch {
	case v == nil:
		return nil, false
	case v.Secret != nil:
		return []Projection{{Object{KindSecret, v.Secret.SecretName}, v.Secret.Items, v.Secret.DefaultMode}}, true
	case v.ConfigMap != nil:
		return []Projection{{Object{KindConfigMap, v.ConfigMap.Name}, v.ConfigMap.Items, v.ConfigMap.DefaultMode}}, true
	case v.Projected == nil:
		return nil, false
	}
	mode := v.Projected.DefaultMode
	for _, source := range v.Projected.Sources {
		switch {
		case source.Secret != nil:
			projections = append(projections, Projection{Object{KindSecret, source.Secret.Name}, source.Secret.Items, mode})
		case source.ConfigMap != nil:
			projections = append(projections, Projection{Object{KindConfigMap, source.ConfigMap.Name}, source.ConfigMap.Items, mode})
		case source.DownwardAPI != nil:
			projections = append(projections, Projection{Items: source.DownwardAPI.Items, defaultMode: mode})
		}
	}
	return projections, len(projections) == len(v.Projected.Sources)
}

// AnnotationFields returns the path of each fieldRef by which the volume puts the Pod's annotations into a file.
func (v *Volume) AnnotationFields() (fields []string) {
	add := func(downward *keys) {
		if downward == nil {
			return
		}
		for _, item := range downward.Items {
			if strings.HasPrefix(item.FieldRef.FieldPath, "metadata.annotations") {
				fields = append(fields, item.FieldRef.FieldPath)
			}
		}
	}
	add(v.Downward)
	if v.Projected != nil {
		for _, source := range v.Projected.Sources {
			add(source.DownwardAPI)
		}
	}
	return fields
}

// Volume returns the Pod's volume of that name, or nil.
func (p *Pod) Volume(name string) *Volume {
	for i := range p.Spec.Volumes {
		if p.Spec.Volumes[i].Name == name {
			return &p.Spec.Volumes[i]
		}
	}
	return nil
}
