package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyferry/keyferry/internal/testing/testcert"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStopFinishesOpenRequests(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopping := make(chan struct{})
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		<-stopping
		_, _ = io.WriteString(w, "finished")
	})}
	server.RegisterOnShutdown(func() { close(stopping) })
	stopped := make(chan error)
	go func() { stopped <- serve(ctx, listener, server) }()

	res, err := http.Get("http://" + listener.Addr().String())
	check(t, err)
	defer res.Body.Close()
	if body, err := io.ReadAll(res.Body); string(body) != "finished" {
		t.Errorf("got %q, %v", body, err)
	}
	check(t, <-stopped)
}

func TestCertificateIsRenewedWithoutARestart(t *testing.T) {
	dir := t.TempDir()
	env := map[string]string{"KEYFERRY_TLS_CERT_FILE": filepath.Join(dir, "crt"), "KEYFERRY_TLS_KEY_FILE": filepath.Join(dir, "key")}
	clock := time.Now()
	write := func(name string, data []byte) {
		clock = clock.Add(time.Second)
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		check(t, os.Chtimes(filepath.Join(dir, name), clock, clock))
	}
	old, renewed := testcert.New("old"), testcert.New("renewed")
	write("crt", old.PEM)
	write("key", old.KeyPEM)
	settings, err := readListenSettings(func(name string) string { return env[name] })
	check(t, err)
	expect := func(want *testcert.Cert) {
		t.Helper()
		got, err := settings.tls.GetCertificate(nil)
		check(t, err)
		if !bytes.Equal(got.Certificate[0], want.Pair.Certificate[0]) {
			t.Errorf("serving %s; want %s", got.Leaf.DNSNames, want.Pair.Leaf.DNSNames)
		}
	}
	write("crt", renewed.PEM)
	expect(old)
	write("key", renewed.KeyPEM)
	expect(renewed)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"PORT": "http", metricsPort: "8080", "KEYFERRY_TLS_CERT_FILE": "main.go", "KEYFERRY_TLS_KEY_FILE": "main.go",
	} {
		_, err := readListenSettings(func(n string) string { return map[string]string{name: value}[n] })
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: %v", name, value, err)
		}
	}
}

func TestStalledHeadersAreClosed(t *testing.T) {
	cert := testcert.New("127.0.0.1")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := newServer(http.NotFoundHandler(), cert.ServerConfig(), slog.New(slog.DiscardHandler))
	go server.ServeTLS(listener, "", "") //nolint:errcheck // it ends with Close
	t.Cleanup(func() { _ = server.Close() })

	for protocol, start := range map[string]string{
		"http/1.1": "POST / HTTP/1.1\r\nHost: a\r\n",
		// The preface, empty SETTINGS, and a HEADERS frame that promises more.
		"h2": "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00" + "\x00\x00\x01\x01\x00\x00\x00\x00\x01\x83",
	} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			config := cert.ClientConfig()
			config.NextProtos = []string{protocol}
			conn, err := tls.Dial("tcp", listener.Addr().String(), config)
			check(t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, start)
			check(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(time.Minute))))
			_, err = io.Copy(io.Discard, conn)
			if errors.Is(err, os.ErrDeadlineExceeded) || conn.ConnectionState().NegotiatedProtocol != protocol {
				t.Errorf("over %q: %v", conn.ConnectionState().NegotiatedProtocol, err)
			}
		})
	}
}
