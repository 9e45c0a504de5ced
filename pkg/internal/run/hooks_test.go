package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/guard"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/session"
)

func TestTheHookSavesAnUpstreamOnMacOS(t *testing.T) {
	r := macRun(t, compile.Options{})
	gitDir := filepath.Join(r.Host.Dir, ".git")
	for name, content := range map[string]string{
		"config": "[remote \"origin\"]\n\turl = https://example.com/r\n", "refs/heads/a": strings.Repeat("1", 40), "refs/remotes/origin/a": strings.Repeat("1", 40),
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(gitDir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o600))
	}
	plan, err := compile.Build(r.Host.Machine, compile.Options{})
	must(t, err)
	r.recorder = &hint.Recorder{Machine: r.Host.Machine, Record: func() (*session.Record, error) { return &session.Record{Policy: plan.Policy}, nil }}
	r.network, r.requests = &network{}, &requests{}
	r.loop = loop.New()
	r.guard = guard.New(r.session, r.report, r.loop, plan, r.shared, nil)
	must(t, r.serveHooks())
	t.Cleanup(r.cleanUp[len(r.cleanUp)-1])

	request := agent.Request{Event: agent.AfterTool, Tool: agent.ShellTool, Output: "branch 'a' set up to track 'origin/a'."}
	response, err := channel.CallWithin[agent.Response](time.Minute, filepath.Join(r.shared.Outside, agent.HookSocket), request)
	must(t, err)
	config, err := os.ReadFile(filepath.Join(gitDir, "config"))
	must(t, err)
	if !strings.Contains(response.Model, "nd7 has saved") || !strings.HasSuffix(string(config), "[branch \"a\"]\n\tremote = origin\n\tmerge = refs/heads/a\n") {
		t.Errorf("the model is told %q, and the config is\n%s", response.Model, config)
	}
}
