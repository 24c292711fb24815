package resolve

import (
	"maps"

	"github.com/keyferry/keyferry/internal/diag"
)

// Choices are what [Plan.Rediscover] carries over from a plan, in a form that can be passed to another process.
type Choices struct {
	Tempfiles []TempfileChoice
	Followed  map[string]string
}

// A TempfileChoice is the path of the Nth tempfile of one variable, argument or file.
type TempfileChoice struct {
	At   diag.Location
	N    int
	Path string
}

// Choices returns what Resume needs.
func (p *Plan) Choices() Choices {
	c := Choices{Followed: p.followed}
	for key, path := range p.tempfiles {
		c.Tempfiles = append(c.Tempfiles, TempfileChoice{key.at, key.n, path})
	}
	return c
}

// Resume returns a plan that has read nothing yet. Its Rediscover goes on from the plan that made the choices.
func Resume(in Input, c Choices) *Plan {
	p := &Plan{in: in, tempfiles: map[tempfile]string{}, followed: map[string]string{}}
	maps.Copy(p.followed, c.Followed)
	for _, t := range c.Tempfiles {
		p.tempfiles[tempfile{t.At, t.N}] = t.Path
	}
	return p
}
