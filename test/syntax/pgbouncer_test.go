//go:build e2e

package syntax

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	readsBack(t, "userlist.txt", 100, pgBouncer,
		place{template: `"app" "@R@"`},
		place{template: "; \"\r\n\"@R@\" \"\" \"\r\n \"app\"\t\"<@R@>\" \"other\r", want: "<@R@>"})
}

// pgBouncer gives each text's user a name of its own, and sees which password PgBouncer sends to the database for it.
func pgBouncer(t *testing.T, texts []string) (passwords []string) {
	t.Helper()
	var users strings.Builder
	for i, text := range texts {
		fmt.Fprintln(&users, strings.Replace(text, `"app"`, fmt.Sprintf(`"app%d"`, i), 1))
	}
	database, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Check(t, err)
	defer database.Close()
	address := startPgBouncer(t, users.String(), "shop = "+hostAndPort(database))
	for i := range texts {
		passwords = append(passwords, passwordOf(t, fmt.Sprint("app", i), "shop", address, database))
	}
	return passwords
}

func startPgBouncer(t *testing.T, users, databases string) (address string) {
	t.Helper()
	dir, port := t.TempDir(), harness.FreePort()
	settings := fmt.Sprintf(`[databases]
%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
max_client_conn = 1000
auth_type = trust
auth_file = userlist.txt
server_login_retry = 3600
`, databases, port)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o600))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "userlist.txt"), []byte(users), 0o600))
	cmd := exec.Command(harness.Tool("pgbouncer", "pgbouncer"), "pgbouncer.ini")
	cmd.Dir = dir
	if os.Getuid() == 0 { // it refuses to run as root
		cmd.Args = append(cmd.Args, "--user=nobody")
		harness.Check(t, exec.Command("chown", "-R", "nobody", dir).Run())
	}
	server, err := harness.Start(dir, cmd)
	harness.Check(t, err)
	t.Cleanup(server.Kill)
	harness.Check(t, server.AwaitPort(port))
	return "127.0.0.1:" + port
}

func passwordOf(t *testing.T, user, name, address string, database *net.TCPListener) string {
	t.Helper()
	client, err := net.Dial("tcp", address)
	harness.Check(t, err)
	defer client.Close()
	frontend := pgproto3.NewFrontend(client, client)
	parameters := map[string]string{"user": user, "database": name}
	frontend.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters})
	harness.Check(t, frontend.Flush())

	deadline := time.Now().Add(time.Minute)
	harness.Check(t, database.SetDeadline(deadline))
	conn, err := database.Accept()
	if err != nil {
		t.Fatalf("PgBouncer does not log in as %s: %v", user, err)
	}
	defer conn.Close()
	harness.Check(t, conn.SetDeadline(deadline))
	backend := pgproto3.NewBackend(conn, conn)
	message, err := backend.ReceiveStartupMessage()
	if _, offersTLS := message.(*pgproto3.SSLRequest); offersTLS { // as it does from 1.20 on
		_, _ = conn.Write([]byte("N"))
		_, err = backend.ReceiveStartupMessage()
	}
	harness.Check(t, err)
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	harness.Check(t, backend.Flush())
	message, err = backend.Receive()
	harness.Check(t, err)
	return message.(*pgproto3.PasswordMessage).Password
}

func TestPgBouncerINI(t *testing.T) {
	t.Parallel()
	holds := func(secret string) bool { return secret != "" && !strings.ContainsAny(secret, "\r\n") }
	readsBack(t, "pgbouncer.ini", 100, pgBouncerINI,
		place{template: "shop = user=app password=@R@ dbname=a\r", holds: holds},
		place{template: "shop = user=app dbname='a''' password='<@R@>'", want: "<@R@>", holds: holds})
}

// pgBouncerINI gives each text's database a name of its own, and sees which password PgBouncer sends for it.
func pgBouncerINI(t *testing.T, texts []string) (passwords []string) {
	t.Helper()
	database, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Check(t, err)
	defer database.Close()
	var databases strings.Builder
	for i, text := range texts {
		fmt.Fprintln(&databases, strings.Replace(text, "shop =", fmt.Sprintf("shop%d = %s", i, hostAndPort(database)), 1))
	}
	address := startPgBouncer(t, `"app" ""`+"\n", databases.String())
	for i := range texts {
		passwords = append(passwords, passwordOf(t, "app", fmt.Sprint("shop", i), address, database))
	}
	return passwords
}

func hostAndPort(l *net.TCPListener) string {
	return fmt.Sprint("host=127.0.0.1 port=", l.Addr().(*net.TCPAddr).Port)
}
