// Package opencode is nd7's knowledge of OpenCode: where it keeps its files,
// which providers it signs in to, and how it takes a shell and a plugin.
package opencode

import (
	"errors"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

// Spec is OpenCode.
var Spec = &agent.Spec{
	Name: "opencode", Title: "OpenCode",
	Installed: []string{"/node_modules/opencode-ai/bin/"},
	Package:   "opencode-ai", Tested: "1.19.5",
	// It runs these to take its snapshots and to search.
	Programs:  []string{"/bin/sh", "bash", "git", "rg"},
	Variables: []string{"OPENCODE_"},
	// These serve its own provider and its list of models. Needs adds the other providers.
	APIHosts:        []string{"opencode.ai", "models.opencode.ai"},
	BaseURLVariable: "OpenCode's baseURL",
	TempPrefix:      "opencode",
	Dir:             ".local/share/opencode", DirVariable: dataVar,
	Syntax: cmdline.Syntax{
		Switches: strings.Fields(`-h --help -v --version --print-logs --pure --mdns -c --continue --fork --auto --yolo
			--dangerously-skip-permissions --mini --no-replay --thinking --share -i --interactive`),
		Lists: []string{"-f", "--file", "--cors"},

		OthersAreOptional: true,
	},
	Updates: []string{"upgrade"},
	State:   state, Configure: configure, Mentions: mentions, Hook: agent.JSONHook(answerEvent),
	Resuming: agent.Resuming{Saved: saved, Resume: resume, Continue: goOn, Restartable: restartable, Restart: restart},
}

type invocation struct{ *agent.Invocation }

func configure(base *agent.Invocation) (agent.Route, error) {
	i := invocation{base}
	if command(i.Args) == "attach" || i.Args.Has("--attach") {
		return nil, errors.New("an attached OpenCode runs its tools in the server, which this session would not confine: start the server with `nd7 run opencode serve`, and attach outside nd7")
	}
	i.Needs.Dirs = dirs(i.Args)
	i.addProviders(&i.Needs)
	return i.route, nil
}

var commands = strings.Fields(`completion acp mcp attach run debug providers auth agent upgrade uninstall serve web
	models stats export import github pr session plugin plug db generate console`)

// command returns the subcommand, or "" for the terminal interface.
func command(args cmdline.Args) string {
	if slices.Contains(commands, args.Operand()) {
		return args.Operand()
	}
	return ""
}

// dirs returns the directory that the command line tells OpenCode to work in, if it names one.
func dirs(args cmdline.Args) []string {
	if command(args) == "" {
		return args.Values("")
	}
	return args.Values("--dir")
}
