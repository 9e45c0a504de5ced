package hint

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestAGrantForgetsOnlyTheRefusalsThatItLifts(t *testing.T) {
	refusal := func(host string) Refusal {
		return Refusal{Action: policy.Action{Op: policy.OpConnect, Host: host, Port: policy.HTTPSPort}}
	}
	w := Recorder{recent: []Refusal{refusal("old.example"), refusal("refused.example"), refusal("granted.example")}, fresh: 2}
	p := &policy.Policy{Network: policy.NetworkFilter, Grants: []policy.Rule{{Kind: policy.Write, Path: "/data"}}}
	w.PolicyChanged(p)
	if got := w.Recent("", true); len(got) != 2 {
		t.Errorf("after a grant of a path: %v", got)
	}
	p.Grants = append(p.Grants, policy.Rule{Kind: policy.Host, Host: "granted.example"})
	w.PolicyChanged(p)
	if got := w.Recent("", true); len(got) != 1 || got[0].Host != "refused.example" {
		t.Errorf("after a grant of a host: %v", got)
	}
}
