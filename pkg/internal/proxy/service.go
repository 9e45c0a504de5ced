package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Service is what the proxy knows about the API at a secret's hosts.
type Service interface {
	// Send passes a request on to the server, or returns a *Denial. The request has the placeholder,
	// which server replaces, as it does in each request that the service makes with the same headers.
	Send(r *http.Request, server http.RoundTripper) (*http.Response, error)
	// Refuse returns the response by which a request's client shows a text as an error.
	Refuse(r *http.Request, text string) *http.Response
}

// Operation is something that a request would do at a secret's host, and that needs the user's yes.
type Operation struct {
	// Does says so in plain words, as in "merge pull request #7 in github.com/a/b".
	Does string `json:"does"`
	// Details are further lines for the prompt.
	Details []string `json:"details,omitempty"`
	// Digest tells apart the operations that read the same.
	Digest string `json:"digest,omitempty"`
	// Secret is the one at whose host it is.
	Secret policy.Source `json:"-"`
	// Lasts is true if a yes holds for the session, and false if it is for one request.
	Lasts bool `json:"lasts,omitempty"`
}

// Denial is the error for a request that does not go to a secret's host.
type Denial struct {
	// Does is as in an Operation.
	Does, Reason string
	// Refuse, unless it is nil, takes the place of the service's.
	Refuse func(text string) *http.Response
}

func (d *Denial) Error() string { return "nd7 refused to " + d.Does + ": " + d.Reason }

// User is told what becomes of the secrets, and is asked what the session may do at their hosts.
type User interface {
	// Consent waits for the user's yes. Without one it returns a *Denial.
	Consent(context.Context, Operation) error
	Used(Use)
	Denied(*Denial)
	// Misplaced is told of a placeholder in a header in which it is not replaced.
	Misplaced(secret policy.Source, header string)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// send takes a request through the checks of its host's secrets. It turns a denial into a response.
func (c *connection) send(r *http.Request, t Target, transport http.RoundTripper) (*http.Response, error) {
	secrets := c.secretsFor(t)
	for _, s := range secrets {
		if header := s.strayHeader(r.Header); header != "" {
			c.User.Misplaced(s.Source, header)
		}
	}
	credentials := credentialsOf(r, secrets)
	services := servicesFor(credentials, secrets)
	server := roundTripper(func(r *http.Request) (*http.Response, error) { return c.signIn(r, t, credentials, transport) })
	for _, service := range services {
		next := server
		server = func(r *http.Request) (*http.Response, error) { return service.Send(r, next) }
	}
	var response *http.Response
	err := c.checkForeign(r.Context(), t, credentials, secrets)
	if err == nil {
		response, err = server(r)
	}
	denial, denied := errors.AsType[*Denial](err)
	if !denied {
		return response, err
	}
	c.User.Denied(denial)
	if r.Body != nil { // A client that is still sending would not read the response.
		_, _ = io.Copy(io.Discard, r.Body)
	}
	switch {
	case denial.Refuse != nil:
		return denial.Refuse(denial.Error()), nil
	case len(services) > 0:
		return services[0].Refuse(r, denial.Error()), nil
	}
	return Forbidden(denial.Error()), nil
}

func isUnchecked(s Secret) bool { return s.Unchecked }

// servicesFor returns those of the secrets that a request uses. One that uses none gets the limits of its host.
func servicesFor(credentials []credential, secrets []Secret) (services []Service) {
	uses := false
	for _, c := range credentials {
		uses = uses || c.secret != nil
		if c.secret != nil && c.secret.Service != nil && !slices.Contains(services, c.secret.Service) {
			services = append(services, c.secret.Service)
		}
	}
	i := slices.IndexFunc(secrets, func(s Secret) bool { return s.Service != nil })
	if uses || i < 0 || slices.ContainsFunc(secrets, isUnchecked) {
		return services
	}
	return []Service{secrets[i].Service}
}

// checkForeign asks for each credential that is not a placeholder, since it may lead to an account that someone else reads.
func (c *connection) checkForeign(ctx context.Context, t Target, credentials []credential, secrets []Secret) error {
	if len(secrets) == 0 || slices.ContainsFunc(secrets, isUnchecked) {
		return nil
	}
	for _, sent := range credentials {
		if !sent.isForeign(c.keyring.Load().Given) {
			continue
		}
		use := sent.foreignUse(t)
		use.Secret = secrets[0].Source
		if err := c.User.Consent(ctx, use); err != nil {
			return err
		}
	}
	return nil
}

// signIn sends a request with the secrets in place of their placeholders. It is the only place in which one is replaced.
func (c *connection) signIn(r *http.Request, t Target, credentials []credential, transport http.RoundTripper) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.Trailer = r.Trailer // Its values come after the body.
	var used []policy.Source
	for _, own := range credentials {
		if own.secret == nil || r.Method == http.MethodTrace { // The response to TRACE is the request.
			continue
		}
		if values := out.Header[own.place]; own.index < len(values) && values[own.index] == own.text {
			values[own.index] = own.swapped
		}
		used = append(used, own.secret.Source)
	}
	response, err := transport.RoundTrip(out)
	use := Use{Method: r.Method, Path: Path(r), Target: t}
	if err == nil {
		use.Status = response.StatusCode
	} else {
		use.Err = errors.New(describeFailure(t, err))
	}
	for _, use.Source = range slices.Compact(used) {
		c.User.Used(use)
	}
	return response, err
}

// Response returns one of nd7's own.
func Response(status int, contentType string, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {contentType}, "Content-Length": {strconv.Itoa(len(body))}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

// Forbidden returns a 403 with a text where the clients of most APIs look for one.
func Forbidden(text string) *http.Response {
	body, _ := json.Marshal(map[string]string{"message": text}) // A map of strings can be encoded.
	return Response(http.StatusForbidden, "application/json", body)
}

// SetBody gives a request a body that has been read, or written anew.
func SetBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	if len(body) == 0 {
		r.Body = http.NoBody
	}
}

// sentPath returns the path of a request to the proxy, as its client wrote it.
func sentPath(r *http.Request) string {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if _, rest, absolute := strings.Cut(path, "://"); absolute && r.URL.IsAbs() {
		_, path, _ = strings.Cut(rest, "/")
		return "/" + path
	}
	return path
}

// SetPath has a request sent with a path as it is, with nothing escaped or unescaped.
func SetPath(r *http.Request, path string) {
	r.URL.Opaque = path
	if strings.HasPrefix(path, "//") { // That would be taken for a host.
		r.URL.Opaque = "//" + r.Host + path
	}
}

// Path returns the path that SetPath has set, which is what the server will see.
func Path(r *http.Request) string { return strings.TrimPrefix(r.URL.Opaque, "//"+r.Host) }
