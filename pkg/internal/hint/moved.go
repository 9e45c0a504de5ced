package hint

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// On a Mac the agent's directory has another path in each session, and a resumed conversation is full of the old ones.

var agentDirPath = lazy.Regexp(`/` + compile.OwnPrefix + `\w+/agent\b`)

// describeAgentDir tells the model how to mend such a path.
func (s *Server) describeAgentDir() string {
	return "Your own directory is " + ui.Escape(s.AgentDir) + " in this session. If this conversation has named your plan, a skill or a saved output " +
		"below another " + compile.OwnPrefix + "*/agent, it is now at the same place below this one."
}

// namesEarlierAgentDir reports whether a call has used such a path.
func (s *Server) namesEarlierAgentDir(request agent.Request) bool {
	named := agentDirPath().FindString(request.File + " " + request.Text)
	return s.AgentDir != "" && named != "" && !strings.HasSuffix(s.AgentDir, named)
}
