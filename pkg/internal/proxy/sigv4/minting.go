package sigv4

import (
	_ "embed" // for the rules
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

//go:embed rules.yaml
var data []byte

// ruleSet is written as rules.yaml describes.
type ruleSet struct{ Minting, STS, Unsigned []string }

var rules = sync.OnceValue(func() (r ruleSet) {
	if err := yaml.Unmarshal(data, &r); err != nil {
		panic(err) // A test parses the file.
	}
	return r
})

// UnsignedHosts returns the patterns of the hosts that are no API of AWS's, although they are in its domains.
func UnsignedHosts() []string { return rules().Unsigned }

func (s scope) isIdentity() bool { return s.service == "sts" || s.service == "iam" }

// mayNameAction reports whether a server could read an action from the body.
// Some S3-compatible servers answer STS and IAM at their root, whatever the signature's scope.
func mayNameAction(r *http.Request, sc scope) bool {
	return sc.isIdentity() || (r.Method == http.MethodPost && path.Clean(proxy.Path(r)) == "/")
}

// checkMinting denies a call of STS or IAM that would give the session a credential. It reads every place in which AWS's protocols name an action.
func checkMinting(r *http.Request, sc scope, query url.Values, body []byte) error {
	var form url.Values
	var err error
	if mayNameAction(r, sc) {
		form, err = url.ParseQuery(string(body))
	}
	var actions []string
	for _, values := range []url.Values{query, form} {
		for name := range values {
			if strings.EqualFold(name, "Action") {
				actions = append(actions, values[name]...)
			}
		}
	}
	isPlain := err == nil && r.Header.Get("Content-Encoding")+r.Header.Get("X-Amz-Target") == "" && !strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "multipart")
	if sc.isIdentity() && (!isPlain || len(actions) == 0 || proxy.Path(r) != "/") {
		return errors.New("nd7 cannot tell which action of " + strings.ToUpper(sc.service) + " it is")
	}
	for _, action := range actions {
		is := func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(action)) }
		if slices.ContainsFunc(rules().Minting, is) || (sc.service == "sts" && !slices.ContainsFunc(rules().STS, is)) {
			return &proxy.Denial{Does: "call " + sc.service + ":" + action, Reason: "that could give the session a credential of its own; to use a role, the user can grant a profile that assumes it"}
		}
	}
	return nil
}
