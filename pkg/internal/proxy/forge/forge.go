// Package forge limits what a token does at a code host. It decides on each request as the server will
// see it: by the ref updates of a push, the method and path of a REST call, and the operations of a GraphQL document.
package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// Repository is one at a code host, in the form in which two are compared.
type Repository struct{ Host, Path string }

// RepositoryAt returns the repository at a URL's host, without its port, and path.
func RepositoryAt(host, path string) Repository {
	r := Repository{strings.ToLower(host), strings.TrimSuffix(strings.Trim(path, "/"), ".git")}
	if slices.Contains(rules().AnyCase, r.Host) {
		r.Path = strings.ToLower(r.Path)
	}
	return r
}

func (r Repository) String() string { return r.Host + "/" + r.Path }

// Project is what nd7 knows of the session's project.
type Project interface {
	// Owns reports whether a repository is that of a remote which the user has made or accepted.
	Owns(Repository) bool
	// Branches returns those that the project's sessions have created in a repository.
	Branches(Repository) Branches
}

// Branches is a set of the names of branches that outlasts the session.
type Branches interface {
	List() []string
	Add(name string) error
	Remove(name string) error
}

// Scope is the proxy's service for a limited token.
type Scope struct {
	// Secret is the grant's name without its access, such as github.
	Secret   string
	ReadOnly bool
	Project  Project
	// Consent is as in [proxy.User].
	Consent func(context.Context, proxy.Operation) error

	transfers transfers
}

// call is one request under review.
type call struct {
	*Scope
	*http.Request
	server http.RoundTripper
	// path is the request's in its normal form.
	path  string
	place place
	api   *api
	owned map[Repository]bool
}

func (s *Scope) newCall(r *http.Request, server http.RoundTripper) *call {
	c := &call{Scope: s, Request: r, server: server, path: normalise(proxy.Path(r)), owned: map[Repository]bool{}}
	c.place = placeOf(r.URL.Hostname(), c.path)
	c.api = rules().APIs[c.place.API]
	return c
}

// Send passes on a read, a routine write in one of the project's repositories, and what the user says yes to.
func (s *Scope) Send(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	c := s.newCall(r, server)
	if err := cmp.Or(c.checkMinting(), c.checkPlain()); err != nil {
		return nil, err
	}
	if s.transfers.authorize(r) {
		return server.RoundTrip(r)
	}
	if c.isGraphQL() {
		return c.graphQL()
	}
	if base, endpoint := c.gitEndpoint(); endpoint != "" {
		return c.git(base, endpoint)
	}
	return c.rest()
}

// Refuse words an error as git, Git LFS, gh and glab show it.
func (s *Scope) Refuse(r *http.Request, text string) *http.Response {
	switch {
	case s.newCall(r, nil).isGraphQL():
		return proxy.Response(http.StatusOK, jsonType, encode(object{"errors": []object{{"type": "FORBIDDEN", "message": text}}}))
	case strings.HasPrefix(r.UserAgent(), "git/"):
		return proxy.Response(http.StatusForbidden, "text/plain; charset=utf-8", []byte(text+"\n"))
	}
	return proxy.Forbidden(text)
}

// summary describes a request of which nothing more is known.
func (c *call) summary() string {
	return "send " + c.Method + " " + excerpt(c.URL.Hostname()+proxy.Path(c.Request))
}

// deny returns the error for a request that cannot be decided on.
func (c *call) deny(reason string) error { return &proxy.Denial{Does: c.summary(), Reason: reason} }

func (c *call) denyMinting(does string) error {
	return &proxy.Denial{Does: does, Reason: "that would give the session a credential of its own, so nd7 does not ask the user"}
}

// checkMinting also looks at the path as a server would that takes an escaped slash for a slash.
func (c *call) checkMinting() error {
	for _, path := range []string{c.path, normalise(unescape(c.path))} {
		if p := placeOf(c.URL.Hostname(), path); rules().APIs[p.API].Never.have(c.Method, p.below) {
			return c.denyMinting(c.summary())
		}
	}
	return nil
}

// repository returns the one that has a name at the call's site.
func (c *call) repository(name string) Repository {
	return RepositoryAt(cmp.Or(c.place.Site, c.URL.Hostname()), c.place.root+"/"+name)
}

// lookUp sends a request of nd7's own, signed in as the call is. The caller closes the body of the response, which is a 200.
func (c *call) lookUp(method, path, query string, body []byte) (*http.Response, error) {
	r := c.Clone(c.Context())
	r.Method, r.URL.RawQuery, r.Trailer = method, query, nil
	r.Header = http.Header{"Content-Type": {jsonType}}
	for _, name := range []string{"Authorization", "Private-Token", "User-Agent"} {
		r.Header[name] = c.Header[name]
	}
	proxy.SetPath(r, path)
	proxy.SetBody(r, body)
	response, err := c.server.RoundTrip(r)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, errors.Join(c.deny("nd7 must first ask the server what it would change, and the answer was "+http.StatusText(response.StatusCode)), response.Body.Close())
	}
	return response, err
}

// lookUpJSON decodes the answer to a lookup.
func lookUpJSON[T any](c *call, method, path string, body []byte) (answer T, err error) {
	response, err := c.lookUp(method, path, "", body)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&answer) != nil {
		return answer, c.deny("nd7 must first ask the server what it would change, and the answer was not JSON")
	}
	return answer, nil
}
