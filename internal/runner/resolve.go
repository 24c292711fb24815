package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keyferry/keyferry/internal/plan"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/secrets"
)

// resolve replaces the references in the app's environment, or reports all that it cannot.
func resolve(a *app, flags plan.Exec) error {
	var failed faults
	var names []string
	var requests []*secrets.Request
	for name, value := range a.env.all() {
		if !reference.Is(value) {
			continue
		}
		switch ref, err := reference.Parse(value); {
		case err != nil:
			failed.add(name, fmt.Errorf("malformed reference: %w", err))
		case ref.Secret.IsBerglas() || ref.Options != reference.Options{}:
			failed.add(name, errors.New("this runner reads only sm:// references without options"))
		default:
			names, requests = append(names, name), append(requests, &secrets.Request{Secret: ref.Secret})
		}
	}
	if len(requests) > 0 {
		secrets.Fetch(context.Background(), secrets.Config{
			Timeout: time.Minute,
			Account: flags.Account,
			Waiting: func(reason error) { say(flags, "waiting: "+reason.Error()) },
		}, requests)
	}
	for i, r := range requests {
		if r.Err != nil {
			failed.add(fmt.Sprintf("%s (%s)", names[i], r.Secret), r.Err)
		}
		a.env.set(names[i], string(r.Data))
	}
	return failed.err()
}
