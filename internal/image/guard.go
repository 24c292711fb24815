package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/keyferry/keyferry/internal/oci"
)

// dialTimeout leaves time to try a host's next address.
const dialTimeout = 3 * time.Second

type (
	resolveFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dialFunc    func(ctx context.Context, network, address string) (net.Conn, error)
)

// A guard carries every request of a lookup: to the registry, its token realm and wherever they redirect.
type guard struct {
	policy    *Policy
	resolve   resolveFunc
	dial      dialFunc
	transport *http.Transport
}

func newGuard(policy *Policy, resolve resolveFunc, dial dialFunc, tlsConfig *tls.Config) *guard {
	g := &guard{policy: policy, resolve: resolve, dial: dial}
	// No proxy: it would resolve names where we cannot check the address.
	g.transport = &http.Transport{
		DialContext:            g.dialChecked,
		TLSClientConfig:        tlsConfig,
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           2 * maxLookups,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	return g
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && !g.policy.isListed(req.URL.Hostname(), cmp.Or(req.URL.Port(), "80")) {
		return nil, oci.Forbidden("%s is not reached by https, and KEYFERRY_REGISTRIES does not list that exact host", req.URL.Host)
	}
	return g.transport.RoundTrip(req)
}

// dialChecked dials the same address that it has checked, so that a second DNS answer cannot differ.
func (g *guard) dialChecked(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := g.resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if !g.policy.isListed(host, port) {
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !isPublic(addr) })
	}
	err = oci.Forbidden("%s has a private address, and KEYFERRY_REGISTRIES does not list that exact host", address)
	for _, addr := range addrs {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		var conn net.Conn
		conn, err = g.dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

var (
	// IPv6 outside this range is local, or carries an IPv4 address that may be.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// These ranges are not public, though netip does not call them private. GKE allows most for Pods and nodes.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo
		netip.MustParsePrefix("2002::/16"), // 6to4
	}
)

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}
