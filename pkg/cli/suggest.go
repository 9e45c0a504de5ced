package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// suggestedConfig is what a project's logs teach.
type suggestedConfig struct {
	Project            string
	Sessions, Recorded int
	// Entries rest only on what the kernel and the proxy saw.
	Entries []config.Entry
	// Suggestions would lift refusals, or repeat one session's grants. A session can steer them, so they are never saved.
	Suggestions []config.Entry
	Warnings    []ui.Note
	// ran is true if the kernel reported any program.
	ran bool
}

// suggestConfig reads the logs of the innermost project that holds the working directory.
func suggestConfig(m compile.Machine) (*suggestedConfig, error) {
	logs, err := auditlog.In(m.StateDir()).List()
	if err != nil {
		return nil, err
	}
	l, byProject := new(suggestedConfig), map[string][]string{}
	for _, log := range logs {
		for first, err := range auditlog.Read(log.Path, false) {
			if err != nil {
				l.Warnings = append(l.Warnings, ui.AsNote(err))
			} else if s := first.Session; s != nil && filepath.IsAbs(s.Project) && m.System.Within(m.Dir, s.Project) {
				byProject[s.Project], l.Project = append(byProject[s.Project], log.Path), max(l.Project, s.Project)
			}
			break
		}
	}
	if l.Project == "" {
		return nil, errors.New("no session here has left a log: first work in `nd7 run --record claude`")
	}
	used, suggested := map[auditlog.Need]bool{}, map[auditlog.Need]bool{}
	for _, path := range byProject[l.Project] {
		if err := l.read(path, used, suggested); err != nil {
			return nil, err
		}
	}
	l.settle(m, sorted(used))
	for _, need := range sorted(suggested) {
		if e := entry(need); !slices.Contains(l.Entries, e) {
			l.Suggestions = append(l.Suggestions, e)
		}
	}
	return l, nil
}

func (l *suggestedConfig) read(path string, used, suggested map[auditlog.Need]bool) error {
	l.Sessions++
	for e, err := range auditlog.Read(path, false) {
		if err != nil {
			return err
		}
		if e.Session != nil && e.Session.Record {
			l.Recorded++
		}
		l.ran = l.ran || e.Event == auditlog.Exec
		if e.Event == auditlog.Reached && len(e.Needs) == 0 {
			suggested[auditlog.Need{Flag: string(policy.Connect), Value: e.Target}] = true
		}
		for _, need := range e.Needs {
			switch {
			case e.Event == auditlog.Refused || e.Event == auditlog.Grant:
				suggested[need] = true
			case e.Event == auditlog.Revoke:
				delete(suggested, need)
			case e.Source == auditlog.Kernel || e.Source == auditlog.Proxy:
				used[need] = true
			}
		}
	}
	return nil
}

func sorted(needs map[auditlog.Need]bool) []auditlog.Need {
	return slices.SortedFunc(maps.Keys(needs), func(a, b auditlog.Need) int {
		return cmp.Or(strings.Compare(a.Flag, b.Flag), strings.Compare(a.Value, b.Value))
	})
}

func entry(n auditlog.Need) config.Entry { return config.Entry{Key: n.Flag, Value: n.Value} }

// settle keeps what the next session could start with.
func (l *suggestedConfig) settle(m compile.Machine, used []auditlog.Need) {
	var listed []string
	hosts := false
	for _, need := range used {
		if need.Flag == string(policy.Host) {
			l.Entries, hosts = append(l.Entries, entry(need)), true
			continue
		}
		// A build may have removed its directory since, or swapped it for a link.
		for need.Writable && need.Value != l.Project && m.System.Within(need.Value, l.Project) && !intact(m, need.Value) {
			need.Value = filepath.Dir(need.Value)
		}
		switch err := config.CheckPath(need.Value); {
		case slices.ContainsFunc(listed, func(dir string) bool { return m.System.Within(need.Value, dir) }):
		case err != nil:
			l.Warnings = append(l.Warnings, ui.Notef("a program is left out: %v", err))
		case intact(m, need.Value):
			l.Entries, listed = append(l.Entries, entry(need)), append(listed, need.Value)
			if need.Writable {
				l.Warnings = append(l.Warnings, ui.Notef("%s is writable, so with it on the list a session can run anything that it copies there", ui.Tilde(need.Value, m.Home)))
			}
		}
	}
	if l.ran && len(listed) == 0 {
		l.Entries = append(l.Entries, config.Entry{Key: string(policy.Exec)})
	}
	if hosts {
		l.Entries = append(l.Entries, config.Entry{Key: "network", Value: string(policy.NetworkFilter)})
	}
}

func intact(m compile.Machine, path string) bool {
	_, err := os.Lstat(path)
	return err == nil && m.Real(path) == path
}

// Text returns the lesson as a config file.
func (l *suggestedConfig) Text(m compile.Machine) (string, error) {
	yaml, err := config.Add(m, nil, l.Project, l.Entries)
	lines := []string{fmt.Sprintf("# From %s, %d of them recorded.", ui.Count(l.Sessions, "session"), l.Recorded)}
	lines = append(lines, strings.Split(strings.TrimSuffix(string(yaml), "\n"), "\n")...)
	for i, s := range l.Suggestions {
		if i == 0 {
			lines = append(lines, "    # These were refused, or granted for one session. Add those that you want:")
		}
		if i == 0 || s.Key != l.Suggestions[i-1].Key {
			lines = append(lines, "    # "+s.Key+":")
		}
		lines = append(lines, "    #   - "+strconv.Quote(ui.Tilde(s.Value, m.Home)))
	}
	for i := range lines {
		lines[i] = ui.Escape(lines[i])
	}
	return strings.Join(lines, "\n") + "\n", err
}
