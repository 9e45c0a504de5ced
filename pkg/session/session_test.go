package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T) (Store, *Record) {
	t.Helper()
	s := Store{Dir: filepath.Join(t.TempDir(), "sessions"), Render: func(r *Record) (string, error) { return fmt.Sprint(len(r.Policy.Grants)), nil }}
	r := &Record{Program: []string{"x"}, Shell: "/bin/zsh", Policy: policy.Policy{System: policy.Darwin, Project: "/p", Exit: "/e", Network: policy.NetworkOff}}
	must(t, s.Create(r))
	return s, r
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	s, r := create(t)
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			_, err := s.Update(r.PID, func(r *Record) error {
				r.Policy.Grants = append(r.Policy.Grants, policy.Rule{Kind: policy.Write, Path: fmt.Sprint("/", i)})
				return nil
			})
			if _, readErr := s.Get(r.PID); err != nil || readErr != nil {
				t.Error(err, readErr)
			}
		})
	}
	wg.Wait()
	if profile, err := s.Profile(r.PID); profile != "50" {
		t.Errorf("the profile has %s grants: %v", profile, err)
	}
	if info, err := os.Stat(s.Path(r.PID)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the session's directory: %v, %v", info.Mode(), err)
	}
}

func TestSweepRemovesOnlyWhatIsProvablyDead(t *testing.T) {
	s, own := create(t)
	ended := exec.Command("true")
	must(t, ended.Run())
	scratch := t.TempDir()
	plant := func(pid int, start uint64) {
		r := *own
		r.PID, r.Start, r.Scratch = pid, start, scratch
		data, _ := json.Marshal(r)
		must(t, os.Mkdir(s.Path(pid), 0o700))
		must(t, os.WriteFile(filepath.Join(s.Path(pid), recordName), data, 0o600))
	}
	plant(ended.Process.Pid, 1)
	plant(os.Getppid(), 1<<62)          // its pid has been used again
	must(t, os.Mkdir(s.Path(1), 0o700)) // alive, and with no record yet
	if _, err := s.Get(os.Getppid()); !errors.Is(err, ErrNotFound) {
		t.Errorf("a reused pid has a session: %v", err)
	}
	must(t, s.Sweep())
	if left, _ := s.pids(); !slices.Equal(left, []int{1, own.PID}) {
		t.Errorf("left %v", left)
	}
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the scratch directory was left")
	}
}

// In any record that is taken, the floor writes nothing that a command cannot.
func FuzzRecord(f *testing.F) {
	const record = `{"version":1,"pid":9,"program":["x"],"shell":"/bin/bash","policy":{"system":"linux","project":"/p","exit":"/e","network":"https",%s
		"rules":[{"kind":"write","path":"/p"},{"kind":"hide","path":"/k"}],"grants":[{"kind":"read","path":"/k/a"}]}}`
	for _, more := range []string{"", `"reduced":true,`} {
		if _, err := decode(fmt.Appendf(nil, record, more)); err != nil {
			f.Fatal(err)
		}
		f.Add(fmt.Appendf(nil, record, more))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decode(data)
		if err != nil {
			return
		}
		for _, region := range r.Policy.Regions(policy.Command) {
			if r.Policy.Access(policy.Floor, region.Path) == policy.Writable && region.Access != policy.Writable {
				t.Errorf("%s in %s", region.Path, data)
			}
		}
	})
}
