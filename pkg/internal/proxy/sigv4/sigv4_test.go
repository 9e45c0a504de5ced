package sigv4

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

var (
	actual = aws.Credentials{AccessKeyID: "ACTUAL", SecretAccessKey: "made-up", SessionToken: "token"}
	signer = &Signer{KeyID: "PLACEHOLDER", Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return actual, nil })}
)

// signed returns a POST as a client signs it. header has names in turn with their values.
func signed(with aws.Credentials, at time.Time, service, target, body string, header ...string) *http.Request {
	path, query, _ := strings.Cut(target, "?")
	r := &http.Request{Method: http.MethodPost, Host: "host", URL: &url.URL{Opaque: "//host" + path, RawQuery: query}, Header: http.Header{}}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	payload := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	if declared := r.Header.Get(payloadHeader); declared != "" {
		payload = declared
	}
	_ = v4.NewSigner().SignHTTP(context.Background(), with, r, payload, service, "region", at, func(o *v4.SignerOptions) { o.DisableURIPathEscaping = service == "s3" })
	r.URL.RawQuery = query
	proxy.SetPath(r, path)
	proxy.SetBody(r, []byte(body))
	return r
}

func fromSession(service, target, body string, header ...string) *http.Request {
	return signed(aws.Credentials{AccessKeyID: signer.KeyID, SecretAccessKey: "placeholder"}, time.Now(), service, target, body, header...)
}

type server struct {
	got  *http.Request
	body []byte
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	s.got = r
	s.body, _ = io.ReadAll(r.Body)
	return nil, io.EOF
}

// send returns what has reached the server, or else why nothing has.
func send(r *http.Request) (s *server, refusal string) {
	s = &server{}
	_, err := signer.Send(r, s) //nolint:bodyclose // The server gives no response.
	return s, err.Error()
}

func TestARequestIsSignedAsItsClientWouldWithTheKeys(t *testing.T) {
	for _, c := range []struct {
		service, target, body string
		header                []string
	}{
		{"s3", "/bucket/a%20b//c?uploads&b=%2F&a=1", "streamed", []string{payloadHeader, "UNSIGNED-PAYLOAD", "X-Amz-Meta-A", "b  c"}},
		{"bedrock", "/model/a%3A0/invoke", `{"a": 1}`, []string{"Content-Type", "application/json"}},
		{"sts", "/", "Action=GetCallerIdentity&Version=1", nil},
		{"iam", "/?Action=ListUsers", "", nil},
	} {
		s, refusal := send(fromSession(c.service, c.target, c.body, c.header...))
		if s.got == nil {
			t.Fatalf("%s: %s", c.service, refusal)
		}
		at, _ := time.Parse("20060102T150405Z", s.got.Header.Get("X-Amz-Date"))
		want := signed(actual, at, c.service, c.target, c.body, c.header...)
		if fmt.Sprint(s.got.Header, s.got.URL) != fmt.Sprint(want.Header, want.URL) || string(s.body) != c.body {
			t.Errorf("the server got %v %v, want %v %v", s.got.URL, s.got.Header, want.URL, want.Header)
		}
	}
}

func TestNoSpellingOfAnActionMintsACredential(t *testing.T) {
	for want, requests := range map[string][]*http.Request{
		"a credential of its own": {
			fromSession("sts", "/", "Action=AssumeRole"),
			fromSession("sts", "/", "Action=SomethingNew"),
			fromSession("sts", "/?Action=GetCallerIdentity", "action=GetSessionToken"),
			fromSession("sts", "/", "Action=GetSessionToken", payloadHeader, "UNSIGNED-PAYLOAD"),
			fromSession("iam", "/", "Action=ListUsers&%41ction=create%41ccessKey"),
			fromSession("iam", "/?Action=CreateLoginProfile", ""),
			fromSession("s3", "/", "Action=AssumeRole", payloadHeader, "UNSIGNED-PAYLOAD"),
		},
		"cannot tell which action": {
			fromSession("iam", "/", "{}"),
			fromSession("iam", "/", "Action=ListUsers;Action=CreateAccessKey"),
			fromSession("iam", "/?Action=ListUsers", "{}", "X-Amz-Target", "IAM.CreateAccessKey"),
			fromSession("iam", "/?Action=ListUsers", "compressed", "Content-Encoding", "gzip"),
			fromSession("iam", "/service/IAM/operation/CreateAccessKey?Action=ListUsers", ""),
		},
		"a signature of its own": {fromSession("s3", "/a/b", "", payloadHeader, "STREAMING-AWS4-HMAC-SHA256-PAYLOAD")},
		"only signatures":        {fromSession("STS", "/", "Action=AssumeRole")},
	} {
		for i, r := range requests {
			if s, refusal := send(r); s.got != nil || !strings.Contains(refusal, want) {
				t.Errorf("request %d: got %q, want %q", i, refusal, want)
			}
		}
	}
}

func FuzzSend(f *testing.F) {
	f.Add(fromSession("sts", "/", "").Header.Get("Authorization"), "Action=GetCallerIdentity", "a=b")
	f.Fuzz(func(t *testing.T, authorization, query, body string) {
		r := fromSession("sts", "/?"+query, body)
		r.Header.Set("Authorization", authorization)
		s, _ := send(r)
		if s.got == nil || s.got.Header.Get("Authorization") == authorization {
			return
		}
		form, _ := url.ParseQuery(query + "&" + body)
		if (form.Get("Action") == "GetSessionToken" && strings.Contains(authorization, "/sts/")) || !bytes.Equal(s.body, []byte(body)) {
			t.Errorf("the server got %v with %q", s.got, s.body)
		}
	})
}
