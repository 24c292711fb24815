package inject

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// Each volume of Secrets and ConfigMaps is selected, and its references are resolved; or it is inspected,
// and a reference in it refuses the start; or it is left alone.

// files holds the volumes that a Pod's annotations and its earlier wrapping name.
type files struct {
	named, leftAlone nameSet // by keyferry/files
	found            nameSet // by keyferry/found-files
	copied           nameSet // by an earlier wrapping; they stay selected, because kubectl debug --copy-to drops annotations
	// automatic says that a volume which the author has not named may be selected or inspected.
	automatic bool
}

// readVolumes returns the selected and the inspected volumes, by name.
func (r *reader) readVolumes(f files, inspects bool) (selected map[string]*wrap.Volume, inspected map[string]*wrap.Inspected) {
	if !inspects && len(f.named)+len(f.leftAlone)+len(f.found)+len(f.copied) == 0 {
		return nil, nil
	}
	selected, inspected = map[string]*wrap.Volume{}, map[string]*wrap.Inspected{}
	present := nameSet{contract.All: true}
	for _, v := range r.pod.Spec.Volumes {
		present[v.Name] = true
		projections, copyable := v.Projections()
		selection, isSelected := f.selection(v.Name)
		hasObject := slices.ContainsFunc(projections, func(p pod.Projection) bool { return p.Kind != "" })
		switch {
		case copyable && isSelected:
			selected[v.Name] = wrap.NewVolume(projections, selection)
		case copyable && inspects && hasObject && !f.leftAlone.has(v.Name):
			inspected[v.Name] = wrap.NewInspected(projections)
		case f.named[v.Name]:
			r.report(diag.Errorf(diag.VolumeUnsupported,
				"volume %q is not a Secret, a ConfigMap, or a projection of those without a token or a certificate", v.Name).
				WithFix("take it out of the annotation, and put the files that have references in a volume of their own").
				At(diag.Location{Annotation: contract.FilesAnnotation}))
		}
	}
	for _, name := range slices.Concat(f.named.sorted(), f.leftAlone.sorted()) {
		if !present[name] {
			r.report(diag.Warningf(diag.AnnotationUnused,
				"annotation %s names volume %q, which this Pod does not have", contract.FilesAnnotation, name))
		}
	}
	if len(inspected) > 0 {
		wrap.ExemptFollowed(r.pod, inspected)
	}
	return selected, inspected
}

func (r *reader) readFiles(automatic bool) files {
	f := files{automatic: automatic}
	for c := range r.pod.Containers() {
		for _, name := range wrap.CopiedVolumes(c) {
			f.copied = f.copied.with(name)
		}
	}
	if list, has := r.pod.Annotations()[contract.FoundAnnotation]; has && f.automatic {
		f.found, _ = parseNames(list)
	}
	for item := range strings.SplitSeq(r.pod.Annotations()[contract.FilesAnnotation], ",") {
		name, isLeftAlone := strings.CutPrefix(strings.TrimSpace(item), "-")
		switch {
		case name == "" && !isLeftAlone:
		case !isName(name), f.named[name] && isLeftAlone, f.leftAlone[name] && !isLeftAlone:
			r.invalid(contract.FilesAnnotation, "it is not a list of volume names",
				`write it like "config,tls", "*" for all, or "-config" to leave one alone`)
			return files{}
		case isLeftAlone:
			f.leftAlone = f.leftAlone.with(name)
		default:
			f.named = f.named.with(name)
		}
	}
	return f
}

// selection reports false for a volume that is not selected. A name wins over a "*" or a "-*".
func (f files) selection(volume string) (selection wrap.Selection, isSelected bool) {
	switch {
	case f.named[volume]:
		return wrap.Named, true
	case f.named[contract.All] && !f.leftAlone[volume]:
		return wrap.Matched, true
	}
	return wrap.Found, f.copied[volume] || f.found[volume] && !f.leftAlone.has(volume)
}
