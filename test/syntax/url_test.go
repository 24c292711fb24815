//go:build e2e

package syntax

import (
	"net/url"
	"testing"
)

func TestURL(t *testing.T) {
	t.Parallel()
	places := []place{{template: "a://user:@R@@host/path?b=c"}, {template: "a://host/path?b=c&password=x@R@&d=e#f", want: "x@R@"}}
	readsBack(t, "", 500, each(func(text string) (string, error) {
		u, err := url.Parse(text)
		if err != nil {
			return "", err
		}
		password, _ := u.User.Password()
		return password + u.Query().Get("password"), nil
	}), places...)
}
