package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/keyferry/keyferry/internal/setting"
)

const metricsPort = "KEYFERRY_METRICS_PORT"

// listenSettings are the settings that a function leaves to its platform.
type listenSettings struct {
	address string
	tls     *tls.Config // nil for plain HTTP
	// metricsAddress is empty if there are to be no metrics.
	metricsAddress string
}

func readListenSettings(getenv func(string) string) (listenSettings, error) {
	r := setting.Reader{Getenv: getenv}
	address := func(name, port string) string {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			r.Report(name, fmt.Errorf("%q is not a port; use a number up to 65535", port))
		}
		return net.JoinHostPort(getenv("KEYFERRY_HOST"), port)
	}
	s := listenSettings{address: address("PORT", cmp.Or(getenv("PORT"), "8080"))}
	if port := getenv(metricsPort); port != "" {
		s.metricsAddress = address(metricsPort, port)
		if s.metricsAddress == s.address {
			r.Report(metricsPort, errors.New("it is the same as PORT, which never serves metrics; choose another"))
		}
	}

	pair := &keyPair{certFile: getenv("KEYFERRY_TLS_CERT_FILE"), keyFile: getenv("KEYFERRY_TLS_KEY_FILE")}
	if pair.certFile != "" || pair.keyFile != "" {
		s.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}
		if _, err := pair.get(nil); err != nil {
			r.Report("KEYFERRY_TLS_CERT_FILE and KEYFERRY_TLS_KEY_FILE",
				fmt.Errorf("%w; set both to a matching pair of PEM files, or neither", err))
		}
	}
	return s, r.Err()
}

// A keyPair follows its files, so that a renewed certificate needs no restart.
type keyPair struct {
	certFile, keyFile string

	mu       sync.Mutex
	current  *tls.Certificate
	modified time.Time
}

func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Halfway through a renewal the files may not match, and the last good pair serves.
	if err := p.reload(); p.current == nil {
		return nil, err
	}
	return p.current, nil
}

func (p *keyPair) reload() error {
	info, err := os.Stat(p.certFile)
	if err != nil || info.ModTime().Equal(p.modified) {
		return err
	}
	pair, err := tls.LoadX509KeyPair(p.certFile, p.keyFile)
	if err == nil {
		p.current, p.modified = &pair, info.ModTime()
	}
	return err
}
