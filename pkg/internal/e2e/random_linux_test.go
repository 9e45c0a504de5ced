package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

func TestTheKernelAgreesWithRandomPolicies(t *testing.T) {
	w := newWorkspace(t)
	directories := []string{w.Mkdir("~/closed")}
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
		start := flags(2+random.IntN(9), "--write", "--read", "--hide")
		if seed%4 == 0 {
			start = append(start, "--without=home")
		}
		// A directory on PATH is shown in the closed home.
		shown := flags(2, "")
		w.Setenv("PATH=" + w.Bin + ":/usr/bin:/bin:" + shown[1] + ":" + shown[3])
		s := w.Start(start...)
		var granted [][]string
		for range 7 {
			if i := random.IntN(3*len(granted) + 1); i < len(granted) {
				s.Revoke(granted[i]...) // one that is gone already is refused
				continue
			}
			granted = append(granted, flags(1, "--write", "--read", "--read"))
			s.Allow(granted[len(granted)-1]...) // one that would do nothing is refused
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

// changingTree is a project whose files change at random while a session runs in it.
type changingTree struct {
	*harness.Session
	random *rand.Rand
	// history has what has been done so far, and granted the paths that have been granted.
	history, granted []string
}

func (c *changingTree) pick(from ...string) string { return from[c.random.IntN(len(from))] }

// list returns the project's directories and files as they are outside.
func (c *changingTree) list() (dirs, files []string) {
	c.Must(filepath.WalkDir(c.Project, func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			dirs = append(dirs, name)
		} else if err == nil {
			files = append(files, name)
		}
		return err
	}))
	return dirs, files
}

// change does one thing that a user or a command might. It may fail.
func (c *changingTree) change() {
	dirs, files := c.list()
	file, dir := shellword.Quote(c.pick(files...)), shellword.Quote(c.pick(dirs[1:]...))
	in := func(names ...string) string { return shellword.Quote(path.Join(c.pick(dirs...), c.pick(names...))) }
	newFile := in("a", "b c", "k.pem", "k.pem~", "é.key", "token", ".token.swp", "token.bak", ".env", ".env.prod", ".env.example")
	newDir := in("d", "e", "keys", "d.pem", ".env.d", "node_modules", "token.old")
	script := c.pick(
		"echo text > "+newFile, "echo text > "+newFile, "mkdir "+newDir+" && echo text > "+newDir+"/a",
		"mv -Tn "+file+" "+newFile, "mv -Tn "+dir+" "+newDir, "cp "+file+" ~/outside/new && mv -T ~/outside/new "+file,
		"rm "+file+"; echo text > a")
	who := c.pick("user", "user", "user", "command", "command", "allow", "allow", "revoke")
	switch who {
	case "user":
		c.Sh(script)
	case "command":
		// Between two mounts mv makes a copy, which of a mask is empty and read-only, and a mask can come between the creation of a file and the write to it.
		c.Command(script)
		c.Sh(`chmod -R u+rwX .; find . -type f -empty -exec sh -c 'echo text > "$0"' {} \;`).OK()
	case "allow":
		script = c.pick(files...)
		c.Allow("--read", script)
		c.granted = append(c.granted, script)
	case "revoke":
		script = c.pick(append(c.granted, dirs[0])...)
		c.Revoke("--read", script)
	}
	c.history = append(c.history, who+": "+script)
}

// check compares the kernel with the record for each file, and with nd7 why for one.
func (c *changingTree) check() {
	_, files := c.list()
	var actions []policy.Action
	for _, file := range files {
		actions = append(actions, policy.Action{Op: policy.OpRead, Path: file}, policy.Action{Op: policy.OpWrite, Path: file})
	}
	request, err := json.Marshal(probe.Request{Actions: actions})
	c.Must(err)
	ask := func(do func(string) harness.Result) (outcomes []probe.Outcome) {
		c.Must(json.Unmarshal([]byte(do("cd /; nd7 probe < "+shellword.Join(c.Write("~/outside/request", string(request)))).OK().Out), &outcomes))
		return outcomes
	}
	var wrong []string
	defer func() {
		if c.T.Failed() {
			c.T.Logf("%s\nafter\n%s", strings.Join(wrong, "\n"), strings.Join(c.history, "\n"))
		}
	}()
	agrees := func(profile policy.Profile, outcomes []probe.Outcome) bool {
		record, err := session.Store{Dir: c.Path("~/.nd7/sessions")}.Get(c.Process.Process.Pid)
		c.Must(err)
		wrong = nil
		for i, a := range actions {
			if d := record.Policy.Decide(profile, a); d.Allowed != outcomes[i].Allowed {
				wrong = append(wrong, fmt.Sprintf("%s, %s %s: the model says %q, the kernel %+v", profile, a.Op, a.Path, d.Reason, outcomes[i]))
			}
		}
		return wrong == nil
	}
	// The very next command must be right. The record hears of a move a moment later.
	first := ask(c.Command)
	c.Eventually("the record agrees with the next command", func() bool { return agrees(policy.Command, first) })
	c.Eventually("the floor follows", func() bool { return agrees(policy.Floor, ask(c.Floor)) })
	i := c.random.IntN(len(actions))
	c.ND7("why", string(actions[i].Op), actions[i].Path).Exits(map[bool]int{false: 1}[first[i].Allowed])
}

func TestTheKernelAgreesWhileFilesChange(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := harness.New(t)
			for _, name := range []string{"a", "token", "d/k.pem", "d/a", "keys/é.key", "e/.env"} {
				w.Write(name, "text")
			}
			random := rand.New(rand.NewPCG(seed, 3))
			flags := []string{"--read", w.Outside}
			for _, flag := range []string{"--hide=*.pem", "--hide=token", "--hide=keys/*.key", "--hide=d/**/[ab]*", "--preset=dotenv"} {
				if random.IntN(3) > 0 {
					flags = append(flags, flag)
				}
			}
			c := &changingTree{Session: w.Start(flags...), random: random, history: flags}
			for range 20 {
				c.change()
				c.check()
			}
			c.End().OK()
		})
	}
}
