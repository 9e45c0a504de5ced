package forge

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// uploadMethods has the method of each action of an upload.
var uploadMethods = map[string]string{"upload": http.MethodPut, "verify": http.MethodPost}

// readLFS returns the body of a request, and has it sent with only the keys that its endpoint has.
func (c *call) readLFS(keys ...string) (object, error) {
	sent, err := c.readObject()
	if err == nil {
		c.writeObject(only(sent, keys...), lfsType)
	}
	return sent, err
}

// batch decides on the request in which Git LFS asks where to download or upload some objects.
func (c *call) batch(r Repository) (*http.Response, error) {
	sent, err := c.readLFS("operation", "transfers", "ref", "objects", "hash_algo")
	if err != nil {
		return nil, err
	}
	uploads := sent["operation"] != "download"
	if uploads {
		if challenge := c.challenge(); challenge != nil {
			return challenge, nil
		}
		if err := c.decide([]write{{does: "upload files with Git LFS", in: []Repository{r}, routine: true}}, nil); err != nil {
			return nil, err
		}
	}
	c.Header.Del("Accept-Encoding")
	response, err := c.server.RoundTrip(c.Request)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxBody)) // A part of it does not decode.
	answer, ok := decodeObject(text)
	if !ok {
		return nil, c.deny("the server's answer is not a JSON object")
	}
	objects, _ := answer["objects"].([]any)
	for _, item := range objects {
		o, _ := item.(object)
		actions, _ := o["actions"].(object)
		for name, value := range actions {
			action, _ := value.(object)
			method := http.MethodGet
			if uploads {
				method = uploadMethods[name]
			}
			c.keepAction(action, method, response.Request)
		}
	}
	return proxy.Response(http.StatusOK, lfsType, encode(answer)), nil
}

// keepAction notes a transfer to which the server sends the client, and takes its credential out of the answer.
// Some servers repeat the token there, and some make one that can push.
func (c *call) keepAction(action object, method string, signedIn *http.Request) {
	href, _ := action["href"].(string)
	header, _ := action["header"].(object)
	to, err := url.Parse(href)
	isHere := err == nil && strings.EqualFold(strings.TrimSuffix(to.Host, ":443"), strings.TrimSuffix(c.Host, ":443"))
	var authorization string
	for name, value := range header {
		if text, _ := value.(string); strings.EqualFold(name, "Authorization") && (isHere || text == signedIn.Header.Get(name)) {
			authorization = text
			delete(header, name)
		}
	}
	if isHere {
		c.transfers.add(transfer{method, c.URL.Host, to.RequestURI()}, authorization)
	}
}

// transfer is a request that a server has told Git LFS to make.
type transfer struct{ method, host, target string }

// transfers holds the credential for each transfer, which may be "".
type transfers struct {
	mu            sync.Mutex
	recent, older map[transfer]string
}

func (t *transfers) add(key transfer, authorization string) {
	const generation = 20_000
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recent == nil || len(t.recent) == generation {
		t.recent, t.older = map[transfer]string{}, t.recent
	}
	t.recent[key] = authorization
}

// authorize reports whether a request is one of the transfers, and then gives it its credential.
func (t *transfers) authorize(r *http.Request) bool {
	key := transfer{r.Method, r.URL.Host, r.URL.RequestURI()}
	t.mu.Lock()
	defer t.mu.Unlock()
	authorization, ok := t.recent[key]
	if !ok {
		authorization, ok = t.older[key]
	}
	if authorization != "" {
		r.Header.Set("Authorization", authorization)
	}
	return ok
}
