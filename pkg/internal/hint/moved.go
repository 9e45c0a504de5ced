package hint

import (
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// On a Mac the agent's directory has another path in each session, and a resumed conversation is full of the old ones.

var agentDirPath = lazy.Regexp(`/[\w/.-]*/` + compile.OwnPrefix + `\w+/agent\b`)

// describeAgentDir tells the model how to mend such a path.
func (s *Server) describeAgentDir() string {
	return "Your own directory is " + ui.Escape(s.AgentDir) + " in this session. If this conversation has named your plan, a skill or a saved output " +
		"below another " + compile.OwnPrefix + "*/agent, it is now at the same place below this one."
}

// mendPaths puts the present directory in the place of each earlier one, so that none counts as a refusal. It reports whether the call used one.
func (s *Server) mendPaths(request *agent.Request) (used bool) {
	if s.AgentDir == "" {
		return false
	}
	before := request.File + request.Text
	for _, text := range []*string{&request.File, &request.Text, &request.Output} {
		*text = agentDirPath().ReplaceAllLiteralString(*text, s.AgentDir)
	}
	return request.File+request.Text != before
}
