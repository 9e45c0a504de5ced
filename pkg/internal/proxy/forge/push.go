package forge

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const notOwnBranch = "No session of this project has created that branch."

// push decides by the ref updates, and streams the objects. One update that is refused stops them all.
func (c *call) push(base string, r Repository) (*http.Response, error) {
	if challenge := c.challenge(); challenge != nil {
		return challenge, nil
	}
	var p push
	content, err := c.peek(func(body io.Reader) (err error) {
		p, err = readPush(body)
		return err
	})
	if err != nil {
		return nil, err
	}
	if p.updates == nil { // Git tests its login in this way before a large push.
		proxy.SetBody(c.Request, []byte(flushPacket))
		return c.server.RoundTrip(c.Request)
	}
	err = c.decidePush(base, r, p, content)
	if denial, ok := errors.AsType[*proxy.Denial](err); ok {
		denial.Refuse = p.reject
	}
	if err != nil {
		return nil, err
	}
	c.Header.Del("Accept-Encoding")
	response, err := c.server.RoundTrip(c.Request)
	if err == nil {
		p.watchReport(response, func(u update) { c.remember(r, u) })
	}
	return response, err
}

func (c *call) decidePush(base string, r Repository, p push, content []byte) error {
	// These are listed before the server is asked, so that a branch which another session creates meanwhile is not forgotten.
	own := c.Project.Branches(r).List()
	response, err := c.lookUp(http.MethodGet, base+"/info/refs", "service=git-upload-pack", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	server, err := readAdvertisement(bufio.NewReader(response.Body))
	if err != nil {
		return c.deny("nd7 cannot read the server's list of branches: " + err.Error())
	}
	for _, name := range own {
		if !slices.Contains(server.branches, name) { // Someone else may take its name.
			_ = c.Project.Branches(r).Remove(name) // The next push tries again.
		}
	}
	writes := p.writes(server, own)
	for i := range writes {
		writes[i].in = []Repository{r}
	}
	return c.decide(writes, content)
}

// remember notes a branch that has been created, and forgets one that has been deleted. If that fails, the next push asks.
func (c *call) remember(r Repository, u update) {
	switch name, isBranch := strings.CutPrefix(u.ref, branchPrefix); {
	case isBranch && u.deletes():
		_ = c.Project.Branches(r).Remove(name)
	case isBranch && u.creates():
		_ = c.Project.Branches(r).Add(name)
	}
}

// commandInOption matches what GitLab would take for a quick action in a push option, where \n stands for a line break.
var commandInOption = lazy.Regexp(`(=|\\n|[\n\r])[\s>]*/`)

// writes describes a push. New tags count as one write, since there are often many.
func (p push) writes(server advertisement, own []string) (writes []write) {
	var tags []string
	for _, u := range p.updates {
		if name, isTag := strings.CutPrefix(u.ref, tagPrefix); isTag && u.creates() && !u.deletes() {
			tags = append(tags, name)
			continue
		}
		writes = append(writes, u.write(server, own))
	}
	if len(tags) == 1 {
		writes = append(writes, write{does: "create the tag " + tags[0]})
	} else if tags != nil {
		writes = append(writes, write{does: fmt.Sprintf("create %d tags", len(tags)), details: []string{"Tags: " + excerpt(strings.Join(tags, " "))}})
	}
	for _, option := range p.options {
		if name, _, _ := strings.Cut(option, "="); !slices.Contains(rules().PushOptions, name) || commandInOption().MatchString(option) {
			writes = append(writes, write{does: fmt.Sprintf("push with the option %q", excerpt(option))})
		}
	}
	return writes
}

func (u update) write(server advertisement, own []string) write {
	name, isBranch := strings.CutPrefix(u.ref, branchPrefix)
	verb, noun := "push to", "the branch "+name
	details := []string{fmt.Sprintf("It would go from %.10s to %.10s. nd7 cannot tell whether that drops commits.", u.from, u.to)}
	switch {
	case u.deletes():
		verb, details = "delete", nil
	case u.creates():
		verb, details = "create", nil
	}
	// On some servers a name that differs only in case is the same file.
	taken := slices.ContainsFunc(server.branches, func(other string) bool { return strings.EqualFold(other, name) })
	routine := false
	switch {
	case !isBranch:
		noun = "the ref " + u.ref
	case name == server.head:
		noun = "the default branch " + name
	case u.creates() && server.head == "":
		details = []string{"The repository has no default branch yet, so this may become it."}
	case u.creates():
		routine = !taken && !u.deletes() && name != "HEAD" && !strings.HasPrefix(name, "refs/")
	case taken && slices.Contains(own, name):
		routine = true
	default:
		details = append(details, notOwnBranch)
	}
	return write{does: verb + " " + noun, routine: routine, details: details}
}
