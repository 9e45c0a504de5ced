package box

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

func TestAReadOnlyPolicyOnMacOSOnlyReads(t *testing.T) {
	session := policy.Policy{System: policy.Darwin, Project: "/Users/me/p", Network: policy.NetworkHTTPS, Exit: "/opt/nd7/nd7-exec", Rules: []policy.Rule{
		{Kind: policy.Hide, Path: "/Users/me", Source: policy.FromFlag},
		{Kind: policy.Write, Path: "/Users/me/p", Source: policy.FromCore},
		{Kind: policy.Write, Path: "/private/tmp/nd7", Prefix: true, Source: policy.FromCore},
	}, Grants: []policy.Rule{{Kind: policy.Connect, Port: 5432, Source: policy.FromAllow}}}
	p := ReadOnly{Policy: &session}.policy("/private/tmp/own")
	if _, err := seatbelt.Render(&p, policy.Floor, "tag"); err != nil {
		t.Fatal(err)
	}
	for action, want := range map[policy.Action]bool{
		{Op: policy.OpRead, Path: "/Users/me/p/.git/objects"}:  true,
		{Op: policy.OpRead, Path: "/private/tmp/own/config"}:   true,
		{Op: policy.OpRead, Path: "/Users/me/other"}:           false,
		{Op: policy.OpWrite, Path: "/Users/me/p/.git/objects"}: false,
		{Op: policy.OpWrite, Path: "/private/tmp/nd7-a"}:       false,
		{Op: policy.OpConnect, Port: 5432}:                     false,
		{Op: policy.OpConnect, Host: "a.test", Port: 443}:      false,
	} {
		if got := p.Decide(policy.Floor, action).Allowed; got != want {
			t.Errorf("%+v: got %v", action, got)
		}
	}
}
