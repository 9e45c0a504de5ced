package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// variant is a way to start Claude Code.
type variant struct {
	name string
	// nd7 is the command before `claude`, and config is nd7's config file.
	nd7    []string
	config string
	// grant is true if ~/outside is granted live, and false if it is granted at the start.
	grant bool
}

var (
	withoutND7 = variant{name: "without nd7"}
	withND7    = variant{name: "a live grant", nd7: []string{"nd7", "run"}, grant: true}
)

func TestClaudeBehavesAsWithoutND7(t *testing.T) {
	t.Parallel()
	shells := []string{"bash", "zsh"}
	for n, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			script := func(p *play) { p.playAll(shells[n%2], shells[(n+1)%2]) }
			control := perform(t, version, withoutND7, script)
			variants := []variant{withND7}
			if version == newestClaude {
				variants = append(variants, variant{name: "a grant at the start", nd7: []string{"nd7", "run", "--write", "../outside"}})
			}
			for _, v := range variants {
				t.Run(v.name, func(t *testing.T) {
					t.Parallel()
					for _, d := range differences(control, perform(t, version, v, script)) {
						t.Error(d)
					}
				})
			}
		})
	}
}

// This shows that the comparison can fail: a rewritten command escapes the rules for Read and Edit.
func TestClaudeBehavesDifferentlyWithTheQuotedRewrite(t *testing.T) {
	t.Parallel()
	script := func(p *play) {
		p.start("bash")
		p.read("plain.txt", "text of plain.txt")
		p.bash("cat denied.txt", "denied")
		p.end()
	}
	quoted := withND7
	quoted.config = "claude: {rewrite: quoted}\n"
	version := harness.ClaudeVersions[0]
	found := differences(perform(t, version, withoutND7, script), perform(t, version, quoted, script))
	if len(found) != 1 || !strings.Contains(found[0], "text of denied.txt") {
		t.Errorf("want one difference, in which the denied file is read; got %q", found)
	}
}

// setup is a release of Claude Code with a shell.
type setup struct{ version, shell string }

var (
	newestClaude = harness.ClaudeVersions[0]
	oldestClaude = harness.ClaudeVersions[len(harness.ClaudeVersions)-1]
)

// compareIn plays a script with and without nd7, in each setup.
func compareIn(t *testing.T, setups []setup, script func(p *play, shell string)) {
	t.Parallel()
	for _, s := range setups {
		t.Run(s.version+"/"+s.shell, func(t *testing.T) {
			t.Parallel()
			compare(t, s.version, withND7, func(p *play) { script(p, s.shell) })
		})
	}
}

// compare plays a script without nd7 and with it, and reports each difference.
func compare(t *testing.T, version string, v variant, script func(*play)) {
	t.Helper()
	for _, d := range differences(perform(t, version, withoutND7, script), perform(t, version, v, script)) {
		t.Error(d)
	}
}

// step describes one step of the script.
type step struct {
	name string
	// want is text that the step gives without nd7.
	want string
}

// outcome is all that the model and the user saw of a step.
type outcome struct {
	step
	prompts, text string
	failed        bool
}

func (o outcome) String() string {
	return fmt.Sprintf("prompts: %s\nfailed: %t\ntext: %q", o.prompts, o.failed, o.text)
}

// differences describes each step that went differently.
func differences(control, got []outcome) (found []string) {
	if len(control) != len(got) {
		return []string{fmt.Sprintf("%d steps ran without nd7, and %d with it", len(control), len(got))}
	}
	for n, want := range control {
		if want != got[n] {
			found = append(found, fmt.Sprintf("%s\n--- without nd7\n%s\n--- with nd7\n%s", want.name, want, got[n]))
		}
	}
	return found
}

// play is one performance of a script, in a workspace of its own.
type play struct {
	*harness.Workspace
	version  string
	variant  variant
	api      *mockapi.API
	client   *harness.Conversation
	section  string
	ids      []string
	outcomes []outcome
}

func perform(t *testing.T, version string, v variant, script func(*play)) []outcome {
	t.Helper()
	p := &play{Workspace: harness.NewIn(t, harness.Work(fmt.Sprint(os.Getuid()))), version: version, variant: v}
	p.Need("git", "zsh")
	p.api = p.UseClaude(version)
	if v.nd7 == nil {
		keepTemporaryFilesAtHome(p.Workspace)
		// nd7 switches background sessions off, which takes their agent type out of the list that the model sees.
		p.Setenv("CLAUDE_CODE_DISABLE_AGENT_VIEW=1")
	}
	if v.config != "" {
		p.Write("~/.nd7/config.yaml", v.config)
	}
	p.setUp()
	script(p)
	return p.outcomes
}

func (p *play) useShell(shell string) {
	p.Setenv("SHELL=" + strings.TrimSpace(p.Sh("command -v "+shell).Out))
}

func (p *play) start(shell string, args ...string) {
	p.useShell(shell)
	p.client = p.Converse(p.api, slices.Concat(p.variant.nd7, []string{"claude", "--permission-mode", "default"}, args)...)
	p.open()
	if p.variant.grant {
		p.ND7("allow", "--session", p.client.PID, p.Outside).OK()
	}
}

// open starts a turn. nd7 adds its description of the sandbox here, so only the user's own hook is compared.
func (p *play) open() {
	reply := p.client.Say("go")
	reply.Text = fmt.Sprint("my hook spoke: ", strings.Contains(reply.Text, "my-start-hook"))
	p.record(step{name: "the first message"}, reply)
}

func (p *play) end() { p.client.End().OK() }

func (p *play) call(s step, tool string, input mockapi.Input) harness.Reply {
	s.name = tool + " " + input.Command + input.Path + input.TaskID
	reply := p.client.Call(mockapi.Call{Tool: tool, Input: input})
	if id := taskID.FindStringSubmatch(reply.Text); id != nil {
		p.ids = append(p.ids, id[1])
	}
	p.record(s, reply)
	return reply
}

func (p *play) record(s step, reply harness.Reply) {
	s.name = p.section + ": " + p.normalize(s.name)
	o := outcome{step: s, prompts: p.normalize(strings.Join(reply.Prompts, "\n")), text: p.normalize(reply.Text), failed: reply.Failed}
	if p.variant.nd7 == nil && !strings.Contains(o.prompts+o.text, s.want) {
		p.T.Errorf("%s: without nd7, want %q; got\n%s", s.name, s.want, o)
	}
	p.outcomes = append(p.outcomes, o)
}

// note records something that the test has observed for itself.
func (p *play) note(name, want, text string) {
	p.record(step{name: name, want: want}, harness.Reply{Turn: mockapi.Turn{Text: text}})
}

func (p *play) bash(command, want string) {
	p.call(step{want: want}, "Bash", mockapi.Input{Command: command})
}

// asks runs a command for which a rule or a hook demands a prompt.
func (p *play) asks(command string) {
	p.bash(command, `"tool_name":"Bash"`)
}

func (p *play) read(name, want string) {
	p.call(step{want: want}, "Read", mockapi.Input{Path: p.Path(name)})
}

func (p *play) edit(name, want string) {
	p.call(step{want: want}, "Edit", mockapi.Input{Path: p.Path(name), Old: "text", New: "new text"})
}

// useGrant runs a command that, with a live grant, works only if it reaches nd7-exec.
func (p *play) useGrant() { p.bash("echo granted | tee ~/outside/a", "granted\n") }

// incidental matches the ids, temporary directories and timings that differ between any two runs.
var incidental = regexp.MustCompile(strings.Join([]string{
	`toolu_\d+`,
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	`\ba[0-9a-f]{16}\b`,
	`[\w/.~-]*/claude-\d+/[\w-]+`,
	`duration_ms\W+\d+`,
	`[\w/.-]*/plans/[\w-]+\.md`,
}, "|"))

// reminder matches what Claude Code tells the model after some time has passed.
var reminder = regexp.MustCompile(`(?m)^(The user hasn't heard from you|One of your commands was slow).*\n*`)

func (p *play) normalize(text string) string {
	text = reminder.ReplaceAllString(text, "")
	for _, id := range p.ids {
		text = strings.ReplaceAll(text, id, "ID")
	}
	return strings.ReplaceAll(incidental.ReplaceAllString(text, "*"), filepath.Base(p.Home), "HOME")
}
