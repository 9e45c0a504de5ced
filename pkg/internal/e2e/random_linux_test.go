package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

func TestTheKernelAgreesWithRandomPolicies(t *testing.T) {
	w := newWorkspace(t)
	directories := []string{w.Outside}
	for i := 0; len(directories) < 40; i++ {
		for _, name := range []string{"a", "a b", `é"\`} {
			directories = append(directories, path.Join(directories[i], name))
		}
	}
	var actions []policy.Action
	var paths []string
	for _, dir := range directories {
		file := w.Write(dir+"/file", "text")
		paths = append(paths, dir, dir, dir, file)
		actions = append(actions, policy.Action{Op: policy.OpRead, Path: file}, policy.Action{Op: policy.OpWrite, Path: file},
			policy.Action{Op: policy.OpRemove, Path: file}, policy.Action{Op: policy.OpRemove, Path: dir})
	}
	request, err := json.Marshal(probe.Request{Actions: actions})
	w.Must(err)
	ask := "nd7 probe < " + shellword.Join(w.Write("request", string(request)))
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 2))
		flags := func(n int, kinds ...string) (flags []string) {
			for range n {
				flags = append(flags, kinds[random.IntN(len(kinds))], paths[random.IntN(1+random.IntN(len(paths)))])
			}
			return flags
		}
		s := w.Start(flags(10, "--write", "--read", "--hide")...)
		for range 4 {
			s.Allow(flags(1, "--write", "--read")...) // one that would do nothing is refused
		}
		record, err := session.Store{Dir: w.Path("~/.nd7/sessions")}.Get(s.Process.Process.Pid)
		w.Must(err)
		for i, profile := range []policy.Profile{policy.Floor, policy.Command} {
			var outcomes []probe.Outcome
			w.Must(json.NewDecoder(bytes.NewBufferString(s.Profiles()[i](ask).OK().Out)).Decode(&outcomes))
			var wrong []string
			for j, a := range actions {
				if d := record.Policy.Decide(profile, a); d.Allowed != outcomes[j].Allowed {
					wrong = append(wrong, fmt.Sprintf("%s %s: the model says %q, the kernel %+v", a.Op, a.Path, d.Reason, outcomes[j]))
				}
			}
			if len(wrong) > 0 {
				t.Fatalf("seed %d, %s, with %q:\n%s", seed, profile, record.Policy.InForce(profile), strings.Join(wrong, "\n"))
			}
		}
		s.End().OK()
	}
}
