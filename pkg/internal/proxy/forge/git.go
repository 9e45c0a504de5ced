package forge

import (
	"io"
	"net/http"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// The endpoints below a repository's URL to which git and Git LFS send a POST.
const (
	receivePack = "git-receive-pack"
	lfsBatch    = "info/lfs/objects/batch"
	lfsType     = "application/vnd.git-lfs+json"
)

// gitTypes has the type of each endpoint's requests.
var gitTypes = map[string]string{
	"git-upload-pack":       "application/x-git-upload-pack-request",
	"git-upload-archive":    "application/x-git-upload-archive-request",
	receivePack:             "application/x-git-receive-pack-request",
	lfsBatch:                lfsType,
	"info/lfs/locks/verify": lfsType,
}

var gitPath = lazy.Regexp(`^(.*?)/(git-[a-z-]+|info/lfs/[a-z/]+)$`)

// gitEndpoint returns the endpoint of a request, or "" if it is none of gitTypes, and the path before that.
// An API has none, since one of its paths can end in any file's name.
func (c *call) gitEndpoint() (base, endpoint string) {
	m := gitPath().FindStringSubmatch(c.path)
	if m == nil || gitTypes[m[2]] == "" || !c.place.isSite() || c.isRead() {
		return "", ""
	}
	return m[1], m[2]
}

func (c *call) git(base, endpoint string) (*http.Response, error) {
	repository := c.repository(unescape(base))
	switch {
	case c.Method != http.MethodPost || c.URL.RawQuery != "" || c.contentType() != gitTypes[endpoint]:
		return nil, c.deny("it is not a request that git would send there")
	case endpoint == receivePack:
		return c.push(base, repository)
	case endpoint == lfsBatch:
		return c.batch(repository)
	}
	// A server that nd7 does not know may route this path elsewhere, so the body must be one that means nothing there.
	var err error
	if gitTypes[endpoint] == lfsType {
		_, err = c.readLFS("ref", "cursor", "limit")
	} else {
		_, err = c.peek(func(body io.Reader) error {
			_, err := readPacket(body)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return c.server.RoundTrip(c.Request)
}

// challenge returns a 401 for a write without a credential, and otherwise nil.
// Git tries that first, and the user must not be asked for both attempts.
func (c *call) challenge() *http.Response {
	if c.Header.Get("Authorization") != "" {
		return nil
	}
	response := proxy.Response(http.StatusUnauthorized, "text/plain", nil)
	response.Header.Set("WWW-Authenticate", `Basic realm="nd7"`)
	return response
}
