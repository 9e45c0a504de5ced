package e2e

import (
	"testing"
)

func TestTheSessionCannotChangeTheFrontEnd(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"namespaces": nil, "reduced": {"--reduced"}} {
		t.Run(mode, func(t *testing.T) {
			w := newWorkspace(t)
			s, frontEnd := w.StartWithFrontEnd(flags...)
			for _, run := range s.Profiles() {
				run("cp " + frontEnd + " copy && echo >> copy").OK()
				run("echo >> " + frontEnd).Refused()
				run("mv copy " + frontEnd).Refused()
			}
			s.Floor(frontEnd + " -c 'exit 7'").Exits(7)
		})
	}
}
