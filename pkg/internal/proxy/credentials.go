package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// authenticationHeaders are the only places in which a placeholder is replaced, apart from one that the user names.
// A server might store or echo any other header, as it would a URL or a body.
var authenticationHeaders = []string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key", "X-Auth-Token", "X-Auth-Key", "X-Access-Token",
	"Private-Token", "Job-Token", "Deploy-Token", "X-Vault-Token", "X-Nuget-Apikey", "X-Jfrog-Art-Api", "Circle-Token",
	"Dd-Api-Key", "Dd-Application-Key", "X-Figma-Token", "X-Shopify-Access-Token",
}

// authenticationParameters are the places in a query from which servers take a credential.
var authenticationParameters = []string{"access_token", "private_token", "job_token", "api_key"}

// credential is one value with which a request signs in.
type credential struct {
	// place is the name of its header, or of its parameter.
	place, text string
	// secret is nil unless the value is a placeholder. swapped is then what the server is to get.
	secret  *Secret
	swapped string
	// index is its position among the values of its header.
	index int
}

// credentialsOf returns all that a request has, given the secrets of its host.
func credentialsOf(r *http.Request, secrets []Secret) (found []credential) {
	for _, name := range headersOf(secrets) {
		for index, text := range r.Header[name] {
			c := credential{place: name, text: text, index: index}
			for i, s := range secrets {
				if swapped, ok := s.swap(name, text); ok {
					c.secret, c.swapped = &secrets[i], swapped
					break
				}
			}
			if text != "" {
				found = append(found, c)
			}
		}
	}
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "&")) // A pair that is malformed signs nobody in.
	for _, name := range authenticationParameters {
		for _, text := range query[name] {
			// A placeholder there is sent as it is, and is no other account's credential.
			if !slices.ContainsFunc(secrets, func(s Secret) bool { return s.Placeholder == text }) {
				found = append(found, credential{place: name, text: text})
			}
		}
	}
	return found
}

// headersOf returns the headers in which any of some secrets is replaced.
func headersOf(secrets []Secret) []string {
	names := slices.Clip(authenticationHeaders)
	for _, s := range secrets {
		if s.Header != "" && !slices.Contains(names, s.Header) {
			names = append(names, s.Header)
		}
	}
	return names
}

// swap takes the placeholder only as the whole of a credential, so that a server cannot be led to parse the value as something else.
func (s Secret) swap(header, text string) (string, bool) {
	scheme, credential, _ := strings.Cut(text, " ")
	switch {
	case s.Signs:
		return text, header == "Authorization" && keyID(text) == s.Placeholder
	case header != s.Header && !slices.Contains(authenticationHeaders, header):
		return text, false
	case text == s.Placeholder:
		return s.Value, s.Username == ""
	case header != "Authorization" && header != s.Header:
		return text, false
	case credential == s.Placeholder && s.Username != "":
		return basic(s.Username, s.Value), true
	case credential == s.Placeholder: // With Basic, the user keeps this value encoded already.
		return scheme + " " + s.Value, true
	}
	user, password, ok := parseBasic(text)
	switch {
	case !ok:
		return text, false
	case password == s.Placeholder && s.Username != "":
		return basic(s.Username, s.Value), true
	case password == s.Placeholder:
		return basic(user, s.Value), true
	}
	return basic(s.Value, password), user == s.Placeholder && s.Username == ""
}

func parseBasic(text string) (user, password string, ok bool) {
	scheme, encoded, _ := strings.Cut(text, " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	user, password, _ = strings.Cut(string(decoded), ":")
	return user, password, strings.EqualFold(scheme, "Basic")
}

// keyID returns the key that an Authorization header with an AWS signature names, or "".
func keyID(text string) string {
	scheme, rest, _ := strings.Cut(text, " Credential=")
	id, _, _ := strings.Cut(rest, "/")
	if !strings.HasPrefix(scheme, "AWS4-") {
		return ""
	}
	return id
}

// isForeign reports whether a credential may be someone else's. given are the secrets that the session has openly.
func (c credential) isForeign(given []string) bool {
	const longestFiller = 15
	user, password, isBasic := parseBasic(c.text)
	switch {
	case isBasic && slices.Contains(given, cmp.Or(password, user)):
		return false
	case c.secret == nil:
		return !slices.Contains(given, c.token())
	}
	// Some servers take a key as the user, beside a filler such as x-oauth-basic. Others would sign in by the password.
	return isBasic && user == c.secret.Placeholder && password != user && len(password) > longestFiller
}

// token returns the part of a credential that is the same in each request of its account.
func (c credential) token() string {
	if id := keyID(c.text); id != "" {
		return id
	}
	if _, token, hasScheme := strings.Cut(c.text, " "); hasScheme {
		return token
	}
	return c.text
}

// foreignUse is the operation of sending a credential that is not a placeholder.
func (c credential) foreignUse(t Target) Operation {
	return Operation{
		Does:    "sign in to " + t.Host + " with a credential that nd7 has not given the session",
		Details: []string{"It is in " + c.place + ". If it is someone else's, they get what the session sends with it."},
		Digest:  fmt.Sprintf("%x", sha256.Sum256([]byte(c.token()))),
		Lasts:   true,
	}
}

// strayHeader returns a header that has a secret's placeholder as a credential, although it is not replaced there, or "".
func (s Secret) strayHeader(header http.Header) string {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name != s.Header && !slices.Contains(authenticationHeaders, name) && (credential{text: header.Get(name)}).token() == s.Placeholder {
			return name
		}
	}
	return ""
}
