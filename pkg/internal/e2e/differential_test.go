package e2e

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
	// approves is true if nd7 approves a Bash call that would only have prompted.
	approves bool
}

var withoutND7 = variant{name: "without nd7"}

func TestClaudeBehavesAsWithoutND7(t *testing.T) {
	t.Parallel()
	shells := []string{"bash", "zsh"}
	for n, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			script := func(p *play) { p.playAll(shells[n%2], shells[(n+1)%2]) }
			control := perform(t, version, withoutND7, script)
			for _, v := range []variant{
				{name: "prompts", nd7: []string{"nd7", "run", "--write", "../outside"}, config: "claude: {prompts: true}\n"},
				{name: "prompts and a grant", nd7: []string{"nd7", "run", "--prompts"}, grant: true},
				{name: "default", nd7: []string{"nd7", "run"}, grant: true, approves: true},
			} {
				t.Run(v.name, func(t *testing.T) {
					t.Parallel()
					for _, d := range differences(control, perform(t, version, v, script), v) {
						t.Error(d)
					}
				})
			}
		})
	}
}

// This shows that the comparison can fail: a rewritten command escapes the rules for Read and Edit.
func TestClaudeBehavesDifferentlyWithTheLineRewrite(t *testing.T) {
	t.Parallel()
	script := func(p *play) {
		p.start("bash")
		p.bash("ls", "plain.txt")
		p.bash("cat denied.txt", "denied")
		p.end()
	}
	line := variant{nd7: []string{"nd7", "run"}, config: "claude: {rewrite: line}\n", approves: true}
	version := harness.ClaudeVersions[0]
	found := differences(perform(t, version, withoutND7, script), perform(t, version, line, script), line)
	if len(found) != 1 || !strings.Contains(found[0], "text of denied.txt") {
		t.Errorf("want one difference, in which the denied file is read; got %q", found)
	}
}

// step describes one step of the script.
type step struct {
	name string
	// want is text that the step gives without nd7.
	want string
	// approvable is true of a Bash call, unless holds says that a rule or a hook demands its prompt.
	approvable, holds bool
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

// differences describes each step that went differently in a way that v does not permit.
func differences(control, got []outcome, v variant) (found []string) {
	if len(control) != len(got) {
		return []string{fmt.Sprintf("%d steps ran without nd7, and %d with it", len(control), len(got))}
	}
	for n, want := range control {
		if v.approves && want.approvable && got[n].prompts == "" {
			want.prompts = ""
		}
		if want != got[n] {
			found = append(found, fmt.Sprintf("%s\n--- without nd7\n%s\n--- with nd7\n%s", want.name, want, got[n]))
		}
	}
	return found
}

// play is one performance of a script, in a workspace of its own.
type play struct {
	*harness.Workspace
	variant  variant
	api      *mockapi.API
	client   *harness.Conversation
	section  string
	ids      []string
	outcomes []outcome
}

func perform(t *testing.T, version string, v variant, script func(*play)) []outcome {
	t.Helper()
	p := &play{Workspace: harness.NewIn(t, harness.Work(fmt.Sprint(os.Getuid()))), variant: v}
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

func (p *play) start(shell string, args ...string) {
	p.Setenv("SHELL=" + strings.TrimSpace(p.Sh("command -v "+shell).Out))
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
	s.approvable = tool == "Bash" && !s.holds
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

func (p *play) bash(command, want string) {
	p.call(step{want: want}, "Bash", mockapi.Input{Command: command})
}

// asks runs a command for which a rule or a hook demands a prompt.
func (p *play) asks(command string) {
	p.call(step{want: `"tool_name":"Bash"`, holds: true}, "Bash", mockapi.Input{Command: command})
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
	`/plans/[\w-]+\.md`,
	// Bash counts the lines of the file that routes commands, as it does those of any CLAUDE_ENV_FILE.
	`bash: line \d+`,
}, "|"))

func (p *play) normalize(text string) string {
	for _, id := range p.ids {
		text = strings.ReplaceAll(text, id, "ID")
	}
	return strings.ReplaceAll(incidental.ReplaceAllString(text, "*"), filepath.Base(p.Home), "HOME")
}
