package forge

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// isGraphQL is also true of a path that only begins as the endpoint's does, since a server may route that there too.
func (c *call) isGraphQL() bool {
	return c.place.GraphQL != "" && strings.HasPrefix(ascii.Lower(c.path[len(c.place.root):]), c.place.GraphQL)
}

// graphQL decides by the mutations of a request's document.
func (c *call) graphQL() (*http.Response, error) {
	switch {
	case c.URL.RawQuery != "" || (c.Method != http.MethodPost && (!c.isRead() || c.ContentLength != 0)):
		return nil, c.deny("a GraphQL document must come in the body of a POST, with no query in the URL")
	case c.isRead(): // It asks for the schema.
		return c.server.RoundTrip(c.Request)
	}
	document, mutations, content, err := c.readDocument()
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
	if c.api.SecretFields != nil && c.api.SecretFields.MatchString(document) {
		writes = append(writes, write{does: "read the field " + excerpt(c.api.SecretFields.FindString(document)) + ", which may show secrets"})
	}
	if err := c.decide(writes, content); err != nil {
		return nil, err
	}
	return c.server.RoundTrip(c.Request)
}

// readDocument returns a request's document and body as they are sent, and its mutations.
func (c *call) readDocument() (document string, mutations []mutation, content []byte, err error) {
	sent, err := c.readObject()
	if err != nil {
		return "", nil, nil, err
	}
	document, hasDocument := sent["query"].(string)
	variables, isObject := sent["variables"].(object)
	if !hasDocument || (!isObject && sent["variables"] != nil) {
		return "", nil, nil, c.deny("its query is not a string, or its variables are not an object")
	}
	document, err = respell(document)
	if err == nil {
		mutations, err = mutationsOf(document, variables)
	}
	if err != nil {
		return "", nil, nil, c.deny("nd7 cannot read its GraphQL document: " + excerpt(err.Error()))
	}
	sent["query"] = document
	// Any other key could name a stored document, or hold a batch.
	return document, mutations, c.writeObject(only(sent, "query", "variables", "operationName"), jsonType), nil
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
			repository, label, err := c.resolveNode(id)
			if err != nil {
				return w, err
			}
			if repository == "" {
				w.routine = false
				continue
			}
			w.does, w.in = strings.TrimSpace(w.does+" "+label), append(w.in, c.repository(repository))
		}
	}
	var all fields
	all.add("", input)
	if unusual := c.api.unusual(all); unusual != "" {
		w.does, w.routine = w.does+" "+unusual, false
	}
	return w, nil
}

// resolveNode returns the name of the repository of what an ID refers to, or "", and its number or name there.
func (c *call) resolveNode(id string) (repository, label string, err error) {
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
	}](c, http.MethodPost, c.place.root+c.place.GraphQL, encode(object{"query": c.api.Lookup, "variables": object{"id": id}}))
	node := answer.Data.Node
	label = excerpt(node.Name)
	if node.Number != 0 {
		label = fmt.Sprint("#", node.Number)
	}
	return cmp.Or(node.NameWithOwner, node.Repository.NameWithOwner), label, err
}
