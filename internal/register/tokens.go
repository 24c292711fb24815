package register

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// urlPath matches a URL, and holds apart its origin and its path.
var urlPath = regexp.MustCompile(`(https://[^/\s"]+)(/[^\s"?\\]*)`)

func mayBeToken(segment string) bool { return segment != "" && !contract.IsRouteSegment(segment) }

// HideTokens blanks every path segment that is not a route of ours, since any may be a
// token: in each URL, and wherever else a server has echoed one of the configurations'. Some of those may be nil.
func HideTokens(text string, configurations ...*Configuration) string {
	const blank = "***"
	text = urlPath.ReplaceAllStringFunc(text, func(address string) string {
		parts := urlPath.FindStringSubmatch(address)
		segments := strings.Split(parts[2], "/")
		for i, segment := range segments {
			if mayBeToken(segment) && segment != "TOKEN" { // the word in our own advice
				segments[i] = blank
			}
		}
		return parts[1] + strings.Join(segments, "/")
	})

	var webhooks []Webhook
	for _, c := range configurations {
		if c == nil {
			continue
		}
		webhooks = append(webhooks, c.Webhooks...)
		if applied := LastApplied(c); applied != nil { // a diff shows these too
			webhooks = append(webhooks, applied.Webhooks...)
		}
	}
	for _, w := range webhooks {
		for segment := range strings.SplitSeq(pathOf(w), "/") {
			if mayBeToken(segment) {
				text = strings.NewReplacer("/"+segment, "/"+blank, "%2F"+url.QueryEscape(segment), "%2F"+blank).Replace(text)
			}
		}
	}
	return text
}

func pathOf(w Webhook) string {
	if service := w.ClientConfig.Service; service != nil && service.Path != nil {
		return *service.Path
	}
	if w.ClientConfig.URL != nil {
		if u, err := url.Parse(*w.ClientConfig.URL); err == nil {
			return u.Path
		}
	}
	return ""
}
