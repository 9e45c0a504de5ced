package vault

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/scratchtest"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var must = controltest.Must

func TestAMacProfileLeadsToTheListenersOfASecret(t *testing.T) {
	flags := compile.Layer{Source: policy.FromFlag, Grants: grant.Of(grant.Secret, "github")}
	s, _ := controltest.Begin(t, controltest.Installation(t, policy.Darwin), compile.Options{Layers: []compile.Layer{flags}})
	dir := scratchtest.Home(t) // It lies outside the closed home directory.
	login := secret.Login{Hosts: []string{"github.com:443"}, Value: "made-up-token", Placeholder: "placeholder"}
	v := New(s, &proxy.Proxy{}, agent.SharedDir{Outside: dir, Inside: dir}, redact.Redactor{})
	defer v.Close()
	_, env, err := v.Open(secret.Logins{"github": {login}}, nil)
	must(t, err)
	via, err := url.Parse(env.Get("HTTPS_PROXY"))
	must(t, err)
	port, err := strconv.Atoi(via.Port())
	must(t, err)
	text := controltest.Profile(t, s)
	profile, err := sbpleval.Parse(text)
	must(t, err)
	for request, want := range map[sbpleval.Request]bool{
		{Op: "network-outbound", Host: "localhost", Port: port}:     true,
		{Op: "network-outbound", Host: "localhost", Port: port - 1}: false,
		{Op: "network-outbound", Path: dir + "/gh.sock"}:            true,
		{Op: "network-outbound", Path: dir + "/other.sock"}:         false,
		{Op: "file-read-data", Path: env.Get("SSL_CERT_FILE")}:      true,
		{Op: "sysctl-read", Name: "kern.procargs2"}:                 false, // It would show the environment of nd7 run.
	} {
		if got := profile.Check(request).Allowed; got != want {
			t.Errorf("%+v: allowed is %v", request, got)
		}
	}
	if strings.Contains(text+strings.Join(env, "\n"), login.Value) {
		t.Error("the profile or the environment has the value")
	}
}

// The loop can see a grant before its controller has confirmed it, and a restart then takes the agent's variables from the record.
func TestASecretIsServedAsSoonAsTheRecordHasItsGrant(t *testing.T) {
	in := controltest.Installation(t, policy.Linux)
	in.Env = environ.Env{"GH_TOKEN=made-up-token"}
	s, _ := controltest.Begin(t, in, compile.Options{})
	v := New(s, &proxy.Proxy{}, agent.SharedDir{Outside: s.Home, Inside: s.Home}, redact.Redactor{})
	defer v.Close()
	follow := func() error {
		p, err := s.Policy()
		if err == nil {
			v.Follow(p, nil)
		}
		return err
	}
	server, err := s.Serve(control.Parts{Ready: v.Ready, Apply: func(secret.Logins) ([]proxy.Failure, error) { return nil, follow() }})
	must(t, err)
	defer server.Close()
	_, err = s.Controller().Allow(grant.Of(grant.Secret, "github"))
	must(t, err)
	record, err := s.Record()
	must(t, err)
	if token := environ.Env(record.Env).Get("GH_TOKEN"); token == "" || token == "made-up-token" {
		t.Errorf("GH_TOKEN is %q, and should be a placeholder", token)
	}
}
