package resolve

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
)

// A tempfile identifies the nth temporary file of one variable, argument or file.
type tempfile struct {
	at diag.Location
	n  int
}

// findSecretFiles notes the paths that variables name as a destination. A file there holds a secret from the container's last start.
func (d *discovery) findSecretFiles() {
	d.secretFiles = map[string]bool{}
	for _, file := range d.in.Data.Files {
		d.secretFiles[path.Clean(file)] = true
	}
	note := func(text string, scope reference.Scope) {
		whole, _ := reference.Parse(text)
		d.noteDestination(whole)
		for _, m := range scope.Find(text) {
			d.noteDestination(m.Reference)
		}
	}
	helped := map[string]bool{}
	for _, h := range d.in.Helpers {
		helped[h.Variable] = helped[h.Variable] || !h.Overridden
		for _, piece := range h.Pieces {
			if piece.Use == "" && !piece.Data {
				note(piece.Text, d.ownScope())
			}
		}
	}
	for name, text := range d.env.All() {
		if !d.in.Data.Resolved[name] && !d.in.Data.Variables[name] && !helped[name] {
			note(text, d.scopeOf(name))
		}
	}
}

func (d *discovery) noteDestination(ref reference.Reference) {
	if file := ref.Path(); file != "" {
		d.secretFiles[file] = true
	}
}

// placeDestinations gives each site that has a destination its path, and refuses two secrets in one file.
func (d *discovery) placeDestinations() {
	counts := map[diag.Location]int{}
	for _, s := range d.sites {
		s.path = s.Destination
		if s.Destination == reference.Tempfile {
			at := s.At
			at.Line = 0 // lines move when a file is updated
			s.path = d.tempfilePath(tempfile{at, counts[at]}, s.Secret)
			counts[at]++
		}
		s.Target = cmp.Or(s.path, s.Target)
	}
	// A fallback may have the destination of the reference that it stands in for. Render compares the fallbacks that are used.
	certain := slices.DeleteFunc(slices.Clone(d.sites), func(s *site) bool { return s.need != always || s.Problem != nil })
	for _, s := range conflicting(certain) {
		s.Problem = diag.Conflict(s.Path())
	}
}

func (d *discovery) tempfilePath(key tempfile, secret reference.Secret) string {
	if d.tempfiles[key] == "" {
		dir := cmp.Or(d.in.TempDir, d.Setting("TMPDIR"), "/tmp")
		// As in berglas, an object's extension stays, because some apps depend on it.
		name := d.in.TempName + strconv.Itoa(len(d.tempfiles)) + path.Ext(secret.Name)
		d.tempfiles[key] = path.Join(dir, name)
	}
	return d.tempfiles[key]
}

// conflicting returns the sites that would write different content to one path.
func conflicting(sites []*site) []*site {
	conflicts, writers := map[string]bool{}, map[string]reference.Reference{}
	for _, s := range sites {
		file, content := s.Path(), s.Reference
		content.Destination, content.Optional = "", false
		if other, taken := writers[file]; taken && other != content && file != "" {
			conflicts[file] = true
		}
		writers[file] = content
	}
	return slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return !conflicts[s.Path()] })
}
