package runner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// Each row goes through the real runner, and through keyferry check as a Pod and a Secret. Both must give the row's code.
func TestCheckAgreesWithTheRunner(t *testing.T) {
	const db = "sm://shop-prod/db"
	for name, row := range map[string]struct {
		values []string // of the variables V0, V1…
		file   string   // the content of the file that DB_FILE points at
		want   diag.Code
	}{
		"a variable":              {values: []string{" " + db + "\n"}},
		"a malformed variable":    {values: []string{"sm://shop-prod"}, want: diag.ReferenceMalformed},
		"a file":                  {file: db + "\n"},
		"a file with a BOM":       {file: "\uFEFF" + db + "\r\n"},
		"a malformed file":        {file: "\uFEFFsm://shop-prod", want: diag.ReferenceMalformed},
		"fields=all in a file":    {file: db + "?fields=all", want: diag.ReferenceMalformed},
		"one secret, one path":    {values: []string{db + "?destination=a", db + "?destination=./a&optional=true"}},
		"two secrets, one path":   {values: []string{db + "?destination=a", db + "?destination=./a#1"}, want: diag.DestinationConflict},
		"two forms, one path":     {values: []string{db + "?destination=a", db + "?destination=a&trim=true"}, want: diag.DestinationConflict},
		"a file's path conflicts": {values: []string{db + "?destination=a"}, file: db + "?destination=a#1", want: diag.DestinationConflict},
		"two secrets, tempfiles":  {values: []string{db + "?destination=tempfile", db + "?destination=tempfile#1"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t)
			env := []podtest.Object{{"name": "DB_FILE", "value": c.write("db", row.file)}}
			for i, value := range row.values {
				env = append(env, podtest.Object{"name": fmt.Sprint("V", i), "value": value})
			}
			for _, v := range env {
				c.env = append(c.env, fmt.Sprint(v["name"], "=", v["value"]))
			}
			if row.want != "" {
				c.start().wantRefusal(exitCannotResolve, "["+string(row.want)+"]")
			} else if got := c.start().appEnv(); row.file != "" {
				c.wantFile(got["DB_FILE"], password)
			} else if strings.Contains(got["V0"], "?") || got["V0"] == row.values[0] {
				t.Errorf("V0=%s", got["V0"])
			}

			documents, err := objects.Parse(name, podtest.JSON(podtest.Object{"apiVersion": "v1", "kind": "List", "items": []podtest.Object{
				{"apiVersion": "v1", "kind": "Secret", "metadata": podtest.Object{"name": "s"}, "stringData": podtest.Object{"db": row.file}},
				{"apiVersion": "v1", "kind": "Pod", "spec": podtest.Object{
					"volumes": []podtest.Object{{"name": "s", "secret": podtest.Object{"secretName": "s"}}},
					"containers": []podtest.Object{{
						"name": "web", "command": []string{"env"}, "env": env, "volumeMounts": []podtest.Object{{"name": "s", "mountPath": c.dir}},
					}},
				}},
			}}))
			check(t, err)
			a, err := analyze.New(documents[0].Objects, analyze.Options{Auto: true})
			check(t, err)
			report := a.Check(t.Context(), nil)
			if len(report.Findings) == 0 {
				t.Error("check found no reference")
			}
			for _, f := range report.Findings {
				if f.Code != row.want && f.Code != diag.OptionalNeedsGrant {
					t.Errorf("check says %+v; want the code %q", f, row.want)
				}
			}
		})
	}
}
