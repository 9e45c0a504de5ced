package nd7exec

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

type kernel struct {
	applied                  string
	confined, ignoresProfile bool
	initErr, checkErr        error
}

func (k *kernel) Init(profile string) error {
	k.applied, k.confined = profile, !k.ignoresProfile
	return k.initErr
}

func (k *kernel) Confined() (bool, error) { return k.confined, k.checkErr }

func TestTheSeatbeltExit(t *testing.T) {
	type fixture struct {
		kernel
		table map[int]proc.Info
		dir   string
	}
	const caller, agent = 1 << 30, 1<<30 + 1
	self := os.Getpid()
	for name, c := range map[string]struct {
		change                func(*fixture)
		shell, applied, cause string
	}{
		"under a session":    {func(*fixture) {}, "/bin/bash", "the profile", ""},
		"inside a command":   {func(s *fixture) { s.confined = true }, DarwinShell, "", ""},
		"the check fails":    {func(s *fixture) { s.confined, s.checkErr = true, errors.New("no answer") }, "", "", "no answer"},
		"an orphan":          {func(s *fixture) { s.table[agent] = proc.Info{PID: agent, Parent: 1} }, "", "", "not inside"},
		"a reused pid":       {func(s *fixture) { s.table[self] = proc.Info{PID: self, Parent: 1} }, "", "", "not inside"},
		"an ancestor ends":   {func(s *fixture) { delete(s.table, agent) }, "", "", "ancestors"},
		"ancestors loop":     {func(s *fixture) { s.table[agent] = proc.Info{PID: agent, Parent: caller} }, "", "", "not inside"},
		"no policy":          {func(s *fixture) { _ = os.Remove(s.dir + "/policy.sb") }, "", "", "has no policy"},
		"a corrupt record":   {func(s *fixture) { _ = os.Truncate(s.dir+"/record.json", 20) }, "", "", "corrupt"},
		"a rejected profile": {func(s *fixture) { s.initErr = errors.New("unbound variable") }, "", "the profile", "unbound variable"},
		"an ignored profile": {func(s *fixture) { s.ignoresProfile = true }, "", "the profile", "not confined"},
	} {
		t.Run(name, func(t *testing.T) {
			store := session.Store{Dir: filepath.Join(t.TempDir(), "s"), Render: func(*session.Record) (string, error) { return "the profile", nil }}
			r := &session.Record{Program: []string{"agent"}, Shell: "/bin/bash", Policy: policy.Policy{System: policy.Darwin, Project: "/p", Exit: "/e", Network: policy.NetworkOff}}
			if err := store.Create(r); err != nil {
				t.Fatal(err)
			}
			s := fixture{dir: store.Path(self), table: map[int]proc.Info{
				caller: {PID: caller, Parent: agent}, agent: {PID: agent, Parent: self}, self: {PID: self, Parent: 1, Start: r.Start},
			}}
			c.change(&s)
			shell, err := Seatbelt{
				Kernel: &s.kernel, Parent: caller,
				SessionsDir: func() (string, error) { return store.Dir, nil },
				Processes: func(pid int) (proc.Info, error) {
					if info, ok := s.table[pid]; ok {
						return info, nil
					}
					return proc.Info{}, os.ErrNotExist
				},
			}.Enter()
			if shell != c.shell || s.applied != c.applied || (err == nil) != (c.cause == "") || (err != nil && !strings.Contains(err.Error(), c.cause)) {
				t.Errorf("shell %q, applied %q, error %v", shell, s.applied, err)
			}
		})
	}
}
