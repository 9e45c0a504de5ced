package forge

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// isGraphQL is also true of a path that only begins as the endpoint's does, since a server may route that there too.
func (c *call) isGraphQL() bool {
	return c.mount.GraphQL != "" && strings.HasPrefix(strings.ToLower(c.path), c.mount.GraphQL)
}

// graphQL decides by the mutations of a request's document.
func (c *call) graphQL() (*http.Response, error) {
	switch {
	case c.URL.RawQuery != "" || (c.Method != http.MethodPost && (!c.isRead() || c.ContentLength != 0)):
		return nil, c.deny("a GraphQL document must come in the body of a POST, with no query in the URL")
	case c.isRead(): // It asks for the schema.
		return c.server.RoundTrip(c.Request)
	}
	mutations, content, err := c.readDocument()
	if err != nil {
		return nil, err
	}
	writes := make([]write, len(mutations))
	for i, m := range mutations {
		if c.api.NeverMutations.MatchString(m.name) {
			return nil, c.denyMinting("call " + excerpt(m.name))
		}
		if writes[i], err = c.describeMutation(m); err != nil {
			return nil, err
		}
	}
	if err := c.decide(writes, content); err != nil {
		return nil, err
	}
	return c.server.RoundTrip(c.Request)
}

// readDocument returns a request's mutations, and its body as it is sent.
func (c *call) readDocument() ([]mutation, []byte, error) {
	sent, err := c.readObject()
	if err != nil {
		return nil, nil, err
	}
	document, hasDocument := sent["query"].(string)
	variables, isObject := sent["variables"].(object)
	if !hasDocument || (!isObject && sent["variables"] != nil) {
		return nil, nil, c.deny("its query is not a string, or its variables are not an object")
	}
	document, err = respell(document)
	var mutations []mutation
	if err == nil {
		mutations, err = mutationsOf(document, variables)
	}
	if err != nil {
		return nil, nil, c.deny("nd7 cannot read its GraphQL document: " + excerpt(err.Error()))
	}
	// Any other key could name a stored document, or hold a batch.
	maps.DeleteFunc(sent, func(key string, _ any) bool { return key != "variables" && key != "operationName" })
	sent["query"] = document
	return mutations, c.writeObject(sent, jsonType), nil
}

var capital = lazy.Regexp(`[A-Z]`)

// describeMutation takes the repositories of a mutation from the server, by the IDs in its input.
func (c *call) describeMutation(m mutation) (write, error) {
	input, _ := m.arguments["input"].(object)
	w := write{
		does:    excerpt(strings.ToLower(capital().ReplaceAllString(m.name, " $0"))),
		routine: slices.Contains(c.api.RoutineMutations, m.name) && len(m.arguments) == 1,
		details: dataLines(encode(m.arguments)),
	}
	for _, name := range slices.Sorted(maps.Keys(input)) {
		id, isText := input[name].(string)
		switch {
		case input[name] == nil, slices.Contains(c.api.Fields, name):
		case !isText || !slices.Contains(c.api.References, name):
			w.routine = false
		default:
			r, label, err := c.resolveNode(id)
			if err != nil {
				return w, err
			}
			if r.Path == "" {
				w.routine = false
				continue
			}
			w.does, w.in = strings.TrimSpace(w.does+" "+label), append(w.in, r)
		}
	}
	var all fields
	all.add("", input)
	if unusual := c.api.unusual(all); unusual != "" {
		w.does, w.routine = w.does+" "+unusual, false
	}
	return w, nil
}

// resolveNode returns the repository of what an ID refers to, which has no path if there is none, and its number or name there.
func (c *call) resolveNode(id string) (r Repository, label string, err error) {
	type named struct{ NameWithOwner string }
	answer, err := lookUpJSON[struct {
		Data struct {
			Node struct {
				named
				Repository named
				Name       string
				Number     int
			}
		}
	}](c, http.MethodPost, c.mount.GraphQL, encode(object{"query": c.api.Lookup, "variables": object{"id": id}}))
	node := answer.Data.Node
	label = excerpt(node.Name)
	if node.Number != 0 {
		label = fmt.Sprint("#", node.Number)
	}
	return RepositoryAt(c.site(), cmp.Or(node.NameWithOwner, node.Repository.NameWithOwner)), label, err
}
