// Package sigv4 signs a session's AWS requests again, with credentials that the session does not have.
package sigv4

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Signer is the proxy's service for one AWS profile.
type Signer struct {
	// KeyID is the placeholder with which the session signs.
	KeyID       string
	Credentials aws.CredentialsProvider
}

const (
	payloadHeader = "X-Amz-Content-Sha256"
	// maxBody is above what Lambda takes, which is the most of any service that signs the body. S3 bodies are streamed.
	maxBody = 80 << 20
)

// scope is what a signature's header says of it.
type scope struct {
	region, service string
	headers         []string
}

var authorization = lazy.Regexp(`^AWS4-HMAC-SHA256 Credential=[^/]+/\d{8}/([\w-]*)/([a-z0-9.-]+)/aws4_request, ?SignedHeaders=([^, ]+), ?Signature=[0-9a-f]{64}$`)

func parseScope(header []string) (scope, bool) {
	m := authorization().FindStringSubmatch(strings.Join(header, "\n"))
	if m == nil {
		return scope{}, false
	}
	return scope{m[1], m[2], strings.Split(m[3], ";")}, true
}

// isS3 reports whether the service signs a path without escaping it again, and lets a body go unsigned.
func (s scope) isS3() bool {
	return slices.Contains([]string{"s3", "s3express", "s3-outposts", "s3-object-lambda"}, s.service)
}

// Send signs a request that has the placeholder, and passes any other on as it is.
func (s *Signer) Send(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	var err error
	switch {
	case strings.Contains(r.URL.RawQuery, "Credential="+s.KeyID):
		err = errors.New("its URL was presigned with the session's placeholder, which is no key")
	case strings.Contains(strings.Join(r.Header["Authorization"], "\n"), s.KeyID):
		err = s.sign(r)
	}
	if _, denied := errors.AsType[*proxy.Denial](err); denied {
		return nil, err
	}
	if err != nil {
		return nil, &proxy.Denial{Does: "sign a request to " + r.Host, Reason: err.Error()}
	}
	return server.RoundTrip(r)
}

func (s *Signer) sign(r *http.Request) error {
	sc, ok := parseScope(r.Header["Authorization"])
	if !ok {
		return errors.New("nd7 makes only signatures of version 4, for one region")
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errors.New("its query is malformed")
	}
	payload, body, err := hashPayload(r, sc)
	if err != nil {
		return err
	}
	if err := checkMinting(r, sc, query, body); err != nil {
		return err
	}
	credentials, err := s.Credentials.Retrieve(r.Context())
	if err != nil {
		return err
	}
	// The signer covers every header that it is given, so it gets those that the client has signed.
	signed := &http.Request{Method: r.Method, Host: r.Host, Header: http.Header{}, URL: &url.URL{Scheme: "https", Opaque: "//" + r.Host + proxy.Path(r), RawQuery: r.URL.RawQuery}}
	r.Header.Del("X-Amz-Security-Token")
	for _, name := range sc.headers {
		if values := r.Header.Values(name); values != nil {
			signed.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = sc.isS3() })
	if err := signer.SignHTTP(r.Context(), credentials, signed, payload, sc.service, sc.region, time.Now()); err != nil {
		return err
	}
	r.Host = signed.Host // The signer drops the default port.
	for name, values := range signed.Header {
		r.Header[name] = values
	}
	return nil
}

// hashPayload returns what stands for the body in the signature. It also returns the body, unless that is streamed.
func hashPayload(r *http.Request, sc scope) (payload string, body []byte, err error) {
	declared := r.Header.Get(payloadHeader)
	switch {
	case strings.HasPrefix(declared, "STREAMING-AWS4-"):
		return "", nil, errors.New("each part of its body has a signature of its own, which nd7 cannot make again")
	case declared != "" && !mayNameAction(r, sc):
		return declared, nil, nil
	case r.Body != nil:
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	}
	if err != nil || len(body) > maxBody {
		return "", nil, fmt.Errorf("its body is cut short, or is over %d MiB", maxBody>>20)
	}
	proxy.SetBody(r, body)
	payload = fmt.Sprintf("%x", sha256.Sum256(body))
	if declared != "" { // Otherwise the signature would be good for another body than the one that is checked.
		r.Header.Set(payloadHeader, payload)
	}
	return payload, body, nil
}
