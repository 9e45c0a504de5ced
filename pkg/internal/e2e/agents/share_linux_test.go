package agents

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// resumer is how to talk to one of the other agents.
type resumer struct {
	use func(*harness.Workspace) *mockapi.API
	// begin and carryOn come before a prompt.
	begin, carryOn []string
	// ownDir is the session's directory of the agent's, as a command finds it.
	ownDir string
}

var resumers = map[string]resumer{
	"codex": {
		use: func(w *harness.Workspace) *mockapi.API {
			api, _ := w.UseCodex()
			return api
		},
		begin: []string{"codex", "exec", "-s", "danger-full-access"}, carryOn: []string{"codex", "exec", "-s", "danger-full-access", "resume", "--last"}, ownDir: "$CODEX_HOME",
	},
	"gemini": {
		use: func(w *harness.Workspace) *mockapi.API {
			api, _ := w.UseGemini()
			w.Setenv("GEMINI_CLI_TRUST_WORKSPACE=true")
			return api
		},
		begin: []string{"gemini", "--approval-mode=yolo", "-p"}, carryOn: []string{"gemini", "--approval-mode=yolo", "--resume", "latest", "-p"}, ownDir: "$GEMINI_CLI_HOME",
	},
	"copilot": {use: (*harness.Workspace).UseCopilot, begin: []string{"copilot", "--yolo", "-p"}, carryOn: []string{"copilot", "--yolo", "--continue", "-p"}, ownDir: "$COPILOT_HOME"},
	"opencode": {
		use:   (*harness.Workspace).UseOpenCode,
		begin: []string{"opencode", "run", "--auto"}, carryOn: []string{"opencode", "run", "--auto", "--continue"}, ownDir: "~/.local/state/nd7",
	},
}

// talk starts the agent with a prompt.
func (r resumer) talk(p placement, side, command []string, prompt string) *harness.Agent {
	p.T.Helper()
	return p.start(r.use(p.Workspace), side, slices.Concat(command, []string{prompt})...)
}

// inOtherProject has a conversation with a secret in a directory that has the project's name.
func (r resumer) inOtherProject(p placement) {
	p.T.Helper()
	p.Dir = p.Mkdir("~/other/project")
	r.talk(p, p.outside, r.begin, secret).End().OK()
	p.Dir = p.Project
}

func TestEachAgentResumesInsideAndOutsideAndSeesNoOtherProject(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"codex", "gemini", "copilot"} {
		r := resumers[name]
		t.Run(name, func(t *testing.T) {
			eachPlacement(t, func(p placement) {
				r.inOtherProject(p)
				r.talk(p, p.inside, r.begin, "kumquat").End().OK().Lacks("not saved", "held")
				a := r.talk(p, p.outside, r.carryOn, "lychee")
				a.Conversation().Says("kumquat").Lacks(secret)
				a.End().OK()

				a = r.talk(p, p.inside, r.carryOn, "quince")
				a.Conversation().Says("kumquat", "lychee").Lacks(secret)
				p.findsNothing(a, r.ownDir)
				a.End().OK().Lacks("not saved", "held")
				a = r.talk(p, p.outside, r.carryOn, "again")
				a.Conversation().Says("kumquat", "lychee", "quince")
				a.End().OK()
			})
		})
	}
}

// Codex knows a hook that the user has reviewed by the path of its file.
func TestCodexRunsTheUsersHookInItsOwnDirectory(t *testing.T) {
	eachPlacement(t, func(p placement) {
		const handler = `{"async":false,"command":"touch hook-ran","timeout":600,"type":"command"}`
		hooks := p.Write("~/.codex/hooks.json", `{"hooks":{"PreToolUse":[{"hooks":[`+handler+`]},{"hooks":[{"type":"command","command":"touch unreviewed-ran"}]}]}}`)
		hash := sha256.Sum256([]byte(`{"event_name":"pre_tool_use","hooks":[` + handler + `]}`))
		for _, side := range [][]string{p.outside, p.inside} {
			api, config := p.UseCodex()
			p.Write("~/.codex/config.toml", config+fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = \"sha256:%x\"\n", hooks+":pre_tool_use:0:0", hash))
			a := p.start(api, side, append(resumers["codex"].begin, "go")...)
			a.Bash("true")
			a.End().OK()
			p.Sh("rm hook-ran").OK()
			p.Absent("unreviewed-ran")
		}
	})
}

func TestCodexKeepsItsDirectoryForALoginInTheKeychain(t *testing.T) {
	w := newWorkspace(t)
	w.PlayMac()
	w.UseAgent("codex")
	w.ND7("run", "codex", "--version").OK().Lacks("all your projects")
	w.Write("~/.codex/config.toml", `cli_auth_credentials_store = "keyring"`)
	w.ND7("run", "codex", "--version").OK().Says("the conversations of all your projects")
}

func TestOpenCodeHasADatabaseForEachProject(t *testing.T) {
	r := resumers["opencode"]
	eachPlacement(t, func(p placement) {
		r.inOtherProject(p)
		r.talk(p, p.inside, r.begin, "kumquat").End().OK()
		a := r.talk(p, p.inside, r.carryOn, "lychee")
		a.Conversation().Says("kumquat").Lacks(secret)
		p.findsNothing(a, r.ownDir)
		a.Bash(`echo "${XDG_DATA_HOME-}${XDG_STATE_HOME-}" > xdg.txt`)
		p.Holds("xdg.txt", "\n")
		said := a.End().OK().Says("one database for all projects")

		a = r.talk(p, append(p.outside, regexp.MustCompile(`OPENCODE_DB=\S+`).FindString(said.Out)), r.carryOn, "again")
		a.Conversation().Says("kumquat", "lychee")
		a.End().OK()
	})
}

func TestEachAgentSeesEveryProjectWithoutHome(t *testing.T) {
	t.Parallel()
	for name, r := range resumers {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			p := placement{Workspace: w, outside: []string{"TMPDIR=" + w.Mkdir("~/t")}}
			r.inOtherProject(p)
			inside := []string{"nd7", "run", "--without", "home"}
			if name == "opencode" { // Its database and its snapshots take a grant.
				inside = append(inside, "--write", w.Path("~/.local/share/opencode"))
			}
			a := r.talk(p, inside, r.begin, "go")
			a.Bash("sh " + w.Write("search.sh", "{ "+harness.FindSecret+"; } > found.txt"))
			a.End().OK().Lacks("they are held")
			w.Sh("cat found.txt").Says(name)
		})
	}
}
