package reference

import "testing"

func TestMayBeOptional(t *testing.T) {
	for partial, want := range map[string]bool{
		"sm://$(P)/s":                           false,
		"sm://$(P)/s?optional=true":             true,
		"sm://$(P)/s?optional=false":            false,
		"sm://$(P)/s?key=optional=true":         false,
		"sm://$(P)/s?key=fields=&optional=$(O)": true,
		"sm://p/s?$(OPTIONS)#1":                 true,
		"sm://p/s?key=$(KEY)#$(VERSION)":        false,
		"sm://$(NAME_AND_KEY)&optional=true":    true,
		"sm://p/s?optional=true&fields=$(ALL)":  false,
	} {
		if MayBeOptional(partial) != want {
			t.Errorf("%s: want %t", partial, want)
		}
	}
}
