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
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// suggestedConfig is the config that allows what a project's logged sessions did.
type suggestedConfig struct {
	Project            string
	Sessions, Recorded int
	// Observed is based only on what the kernel and the proxy saw.
	Observed config.Addition
	// Optional would lift refusals, or repeat one session's grants. A session can influence these, so they are never saved.
	Optional []grant.Grant
	Warnings []ui.Note
	// ran is true if the kernel reported any program.
	ran bool
}

// suggestConfig reads the logs of the innermost project that holds the working directory.
func suggestConfig(m compile.Machine) (*suggestedConfig, error) {
	logs, err := auditlog.In(m.StateDir()).List()
	if err != nil {
		return nil, err
	}
	c, byProject := new(suggestedConfig), map[string][]string{}
	for _, log := range logs {
		if start, err := startOf(log.Path); err != nil {
			c.Warnings = append(c.Warnings, ui.AsNote(err))
		} else if project := start.Workspace.InOrigin(start.Project); filepath.IsAbs(project) && m.System.Within(m.Dir, project) {
			byProject[project] = append(byProject[project], log.Path)
			c.Project = max(c.Project, project)
		}
	}
	if c.Project == "" {
		return nil, errors.New("no session here has left a log: first work under `nd7 run --record`")
	}
	used, suggested := map[auditlog.Grant]bool{}, map[auditlog.Grant]bool{}
	for _, path := range byProject[c.Project] {
		if err := c.read(path, used, suggested); err != nil {
			return nil, err
		}
	}
	c.keepUsable(m, sorted(used))
	for _, g := range sorted(suggested) {
		if !slices.Contains(c.Observed.Grants, g.Grant) {
			c.Optional = append(c.Optional, g.Grant)
		}
	}
	return c, nil
}

func (c *suggestedConfig) read(path string, used, suggested map[auditlog.Grant]bool) error {
	c.Sessions++
	start, _ := startOf(path) // The loop reports the error.
	for e, err := range auditlog.Read(path, false) {
		if err != nil {
			return err
		}
		if e.Session != nil && e.Session.Record {
			c.Recorded++
		}
		c.ran = c.ran || e.Event == auditlog.Exec
		if e.Event == auditlog.Reached && len(e.Grants) == 0 {
			suggested[auditlog.Grant{Grant: grant.Grant{Kind: grant.Connect, Value: e.Target}}] = true
		}
		for _, g := range e.Grants {
			g.Value = start.Workspace.InOrigin(g.Value)
			switch {
			case g.Kind == grant.Secret: // The session must not choose what a later one can sign in to.
			case e.Event == auditlog.Refused || e.Event == auditlog.Granted:
				suggested[g] = true
			case e.Event == auditlog.Revoked:
				delete(suggested, g)
			case e.Source == auditlog.Kernel || e.Source == auditlog.Proxy:
				used[g] = true
			}
		}
	}
	return nil
}

func sorted(grants map[auditlog.Grant]bool) []auditlog.Grant {
	return slices.SortedFunc(maps.Keys(grants), func(a, b auditlog.Grant) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Value, b.Value))
	})
}

// keepUsable keeps what the next session could start with.
func (c *suggestedConfig) keepUsable(m compile.Machine, used []auditlog.Grant) {
	var listed []string
	for _, g := range used {
		if g.Kind == grant.Host {
			c.Observed.Grants = append(c.Observed.Grants, g.Grant)
			c.Observed.Network = policy.NetworkFilter
			continue
		}
		// A build may have removed its directory since, or swapped it for a symlink.
		for g.Writable && g.Value != c.Project && m.System.Within(g.Value, c.Project) && !intact(m, g.Value) {
			g.Value = filepath.Dir(g.Value)
		}
		switch err := config.CheckPath(g.Value); {
		case slices.ContainsFunc(listed, func(dir string) bool { return m.System.Within(g.Value, dir) }):
		case err != nil:
			c.Warnings = append(c.Warnings, ui.Notef("a program is left out: %v", err))
		case intact(m, g.Value):
			c.Observed.Grants = append(c.Observed.Grants, g.Grant)
			listed = append(listed, g.Value)
			if g.Writable {
				c.Warnings = append(c.Warnings, ui.Notef("%s is writable, so with it on the list a session can run anything that it copies there", ui.Tilde(g.Value, m.Home)))
			}
		}
	}
	c.Observed.LimitExec = c.ran && len(listed) == 0
}

func intact(m compile.Machine, path string) bool {
	_, err := os.Lstat(path)
	return err == nil && m.Real(path) == path
}

// Text returns the suggestion as a config file.
func (c *suggestedConfig) Text(m compile.Machine) (string, error) {
	yaml, err := config.Add(m, nil, c.Project, c.Observed)
	lines := []string{fmt.Sprintf("# From %s, %d of them recorded.", ui.Count(c.Sessions, "session"), c.Recorded)}
	lines = append(lines, strings.Split(strings.TrimSuffix(string(yaml), "\n"), "\n")...)
	for i, s := range c.Optional {
		if i == 0 {
			lines = append(lines, "    # These were refused, or granted for one session. Add those that you want:")
		}
		if i == 0 || s.Kind != c.Optional[i-1].Kind {
			lines = append(lines, "    # "+string(s.Kind)+":")
		}
		lines = append(lines, "    #   - "+strconv.Quote(ui.Tilde(s.Value, m.Home)))
	}
	for i := range lines {
		lines[i] = ui.Escape(lines[i])
	}
	return strings.Join(lines, "\n") + "\n", err
}
