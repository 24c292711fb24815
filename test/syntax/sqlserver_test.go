//go:build e2e

package syntax

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/microsoft/go-mssqldb/msdsn"
)

func goMSSQL(text string) (string, error) {
	config, err := msdsn.Parse(text)
	return config.Password, err
}

func TestADONet(t *testing.T) {
	t.Parallel()
	reader := filepath.Join(t.TempDir(), "reader.exe")
	compile := exec.CommandContext(t.Context(), "mcs", "-r:System.Data", "-out:"+reader, "testdata/ConnectionString.cs")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("mcs, from the package mono-mcs: %v\n%s", err, out)
	}
	last := place{template: "Server=db;User Id=app;Password=@R@"}
	quoted := place{template: `Server=db; Password = "@R@" ;User Id=app`}
	readsBack(t, "", 200, program("mono", reader), last, quoted,
		place{template: `Data Source="a;""";Password=x@R@;User Id=app;`, want: "x@R@"},
		place{template: "Host=db;Password='@R@'"})
	// go-mssqldb has no single quotes. It takes a double one inside a bare value to hide the semicolons after it.
	readsBack(t, "", 500, each(goMSSQL), last, quoted)
}

func TestODBC(t *testing.T) {
	t.Parallel()
	readsBack(t, "", 500, each(goMSSQL),
		place{template: "odbc:server=db;password=@R@;user id=app"},
		place{template: "odbc:server=db;app name={a;}}};password={<@R@>}", want: "<@R@>"})
	readsBack(t, "", 500, each(func(text string) (string, error) { return goMSSQL("odbc:" + text) }),
		place{template: "Driver={ODBC Driver 18 for SQL Server};Server=db;Password=@R@;"})
}

// Microsoft's JDBC driver is not packaged. Its braces are ODBC's, so an ODBC reader stands in for it.
func TestSQLServerJDBC(t *testing.T) {
	t.Parallel()
	readsBack(t, "", 500, each(func(text string) (string, error) {
		_, properties, _ := strings.Cut(strings.TrimSuffix(text, " -Db=c"), ":1433;")
		return goMSSQL("odbc:" + properties)
	}),
		place{template: "jdbc:sqlserver://db:1433;password=@R@;user=app@srv"},
		place{template: "-Da=b -Durl=jdbc:sqlserver://db:1433;user=app;password=@R@ -Db=c"},
		place{template: "jdbc:sqlserver://db:1433;password={@R@}"})
}
