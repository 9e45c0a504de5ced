package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
)

// agentParts keeps the session's share of the agent's directories of data in step with the user's.
type agentParts struct {
	teller
	parts []part
	// conversation is the one whose entries were brought in last.
	conversation string
	// rest is when the next look may begin.
	rest time.Time
	// precious are the conversations and memories that the session began with.
	precious precious
}

// part is one such directory.
type part struct {
	*filesync.Dir
	wanted func(dir, conversation string) []string
}

// fill makes the parts in the session's directory, with the entries that it starts with.
func (a *agentParts) fill(dir *compile.AgentDir, private string) (err error) {
	for _, p := range dir.Parts {
		d := &filesync.Dir{Real: p.Real, Private: filepath.Join(private, p.Name), Depth: p.Depth, Owns: p.Owns, OneWay: p.OneWay}
		for _, file := range table.Of(dir.Owner, table.InAgent) {
			for _, pattern := range file.Paths {
				if below, inside := strings.CutPrefix(pattern, p.Name+"/"); inside {
					d.Skip = append(d.Skip, below)
				}
			}
		}
		for _, inner := range dir.Parts {
			if filepath.Dir(inner.Name) == p.Name {
				d.Skip = append(d.Skip, filepath.Base(inner.Name))
				delete(p.Links, filepath.Base(inner.Name))
			}
		}
		err = errors.Join(err, os.MkdirAll(d.Private, 0o700))
		for name, target := range p.Links {
			err = errors.Join(err, os.Symlink(target, filepath.Join(d.Private, name)))
		}
		a.parts = append(a.parts, part{d, p.Wanted})
	}
	a.bringIn(append([]string{""}, dir.Conversations...)...)
	for i, p := range dir.Parts {
		a.precious.open(p, slices.Concat(p.InPlace, a.parts[i].Entries()))
	}
	return err
}

// bringIn copies the entries that some conversations need.
func (a *agentParts) bringIn(conversations ...string) {
	for _, p := range a.parts {
		if p.wanted == nil {
			continue
		}
		for _, id := range conversations {
			p.Add(p.wanted(p.Real, id)...)
		}
		_ = p.Sync(unwatched) // finish reports a failure that lasts.
	}
}

func unwatched(string, ...string) {}

// follow is told of the conversation that the agent reports.
func (a *agentParts) follow(conversation string) {
	if conversation != a.conversation {
		a.conversation = conversation
		a.bringIn(conversation)
	}
}

// sync is the task that saves the session's changes. A transcript grows all the time, so it rests between two looks.
func (a *agentParts) sync(t *loop.Task) {
	const restPerWork, maxRest = 20, 5 * time.Second
	start := time.Now()
	if start.Before(a.rest) {
		t.After(a.rest.Sub(start))
		return
	}
	for _, p := range a.parts {
		t.Watch(p.Private)
		_ = p.Sync(t.WatchEntries) // finish reports a failure that lasts.
	}
	a.rest = time.Now().Add(min(restPerWork*time.Since(start), maxRest))
}

// save saves the changes so far.
func (a *agentParts) save() {
	for _, p := range a.parts {
		_ = p.Sync(unwatched) // finish reports a failure that lasts.
	}
}

// finish saves the last changes, and keeps a part that cannot be saved whole.
func (a *agentParts) finish() {
	for _, p := range a.parts {
		if err := p.Sync(unwatched); err != nil && !p.OneWay {
			failures := strings.Split(err.Error(), "\n")
			listed := strings.Join(failures[:min(len(failures), maxListed)], "; ")
			a.Print(a.logged("some of the session's changes to %s were not saved: %s", a.name(p.Real), listed).Hint(a.keep(p.Private)))
		}
	}
	a.precious.keepRemoved(a.teller)
}
