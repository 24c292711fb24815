package oci

import (
	_ "crypto/sha512" // for the library
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func TestNamesMeanWhatTheyDoToGoContainerregistry(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0a", 32)
	hosts := []string{"", "docker.io/", "index.docker.io/", "gcr.io/", "localhost/", "localhost:5000/", "10.0.0.1:80/", "[::1]:5000/"}
	for _, host := range hosts {
		for _, repository := range []string{"nginx", "my.app", "shop/web_app-2", "a1/b.2/c__3"} {
			for _, version := range []string{"", ":1.2-Alpine_3", ":5000", digest, ":v1" + digest, "@sha512:" + strings.Repeat("0a", 64)} {
				text := host + repository + version
				ref, err := name.ParseReference(text)
				if err != nil {
					t.Fatal(err)
				}
				want := Name{ref.Context().RegistryStr(), ref.Context().RepositoryStr(), ref.Identifier()}
				if got, err := ParseName(text); got != want {
					t.Errorf("%s: %+v, %v; want %+v", text, got, err, want)
				}
			}
		}
	}
	for _, text := range []string{
		"", "UPPER CASE", "app:", "app:.", "app@latest", "r.example.com/app?x", "shop/app:1/x", "app@", "app@sha256:0a", "a/../b", "r.example.com/",
		"r.example.com?.gcr.io/app", "r.example.com#.gcr.io/app", "user@r.example.com/app", "r.example.com:port/app",
	} {
		if got, err := ParseName(text); err == nil {
			t.Errorf("%q: %+v", text, got)
		}
	}
}
