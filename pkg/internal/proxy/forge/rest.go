package forge

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// rest decides by a request's method and path.
func (c *call) rest() (*http.Response, error) {
	routine, isRoutine := c.api.Routine.find(c.Method, c.place.below)
	asked, isAsked := c.api.Ask.find(c.Method, c.place.below)
	var err error
	switch {
	case isRoutine:
		err = c.decideRoutine(routine)
	case c.place.root == "" && c.api.Reads.have(c.Method, c.place.below): // Any path could end as these do.
		_, _, err = c.readFields() // A form could change the method.
	case isAsked, !c.isRead():
		err = c.decideOther(asked)
	}
	if err != nil {
		return nil, err
	}
	return c.server.RoundTrip(c.Request)
}

// decideRoutine reads the fields too, since some of them make more of a write than its path says.
func (c *call) decideRoutine(m match) error {
	all, content, err := c.readFields()
	if err != nil {
		return err
	}
	w, err := c.describe(m, content)
	if err != nil {
		return err
	}
	for _, name := range c.api.Projects {
		for _, project := range all.named(name) {
			other, err := c.resolveProject(url.PathEscape(project))
			if err != nil {
				return err
			}
			w.in = append(w.in, other)
		}
	}
	unusual := c.api.unusual(all)
	w.does, w.routine = strings.TrimSpace(w.does+" "+unusual), unusual == ""
	if m.branch != "" && (strings.Contains(m.branch, "%") || !slices.Contains(c.Project.Branches(w.in[0]).List(), m.branch)) {
		w.routine, w.details = false, append(w.details, notOwnBranch)
	}
	return c.decide([]write{w}, content)
}

// decideOther reads only the start of the body, which may be a large file.
func (c *call) decideOther(m match) error {
	const shown = 1 << 20
	content, err := c.readBody(shown)
	if err != nil {
		return err
	}
	w, err := c.describe(m, content)
	if err != nil {
		return err
	}
	return c.decide([]write{w}, content)
}

// describe returns the write of a request, which is not yet routine. m is the zero match if nd7 has no words for it.
func (c *call) describe(m match, content []byte) (write, error) {
	w := write{does: excerpt(m.does), details: append([]string{"Request: " + c.Method + " " + excerpt(c.URL.Hostname()+c.URL.RequestURI())}, dataLines(content)...)}
	switch {
	case m.does == "":
		w.does = c.summary() + ", which nd7 does not know"
	case m.repository != "":
		w.in = []Repository{c.repository(m.repository)}
	case m.project != "":
		r, err := c.resolveProject(m.project)
		w.in = []Repository{r}
		return w, err
	}
	return w, nil
}

// resolveProject returns the repository for a segment of GitLab's, which is its escaped name or its ID.
func (c *call) resolveProject(segment string) (Repository, error) {
	if strings.Trim(segment, "0123456789") != "" {
		return c.repository(unescape(segment)), nil
	}
	project, err := lookUpJSON[struct {
		Path string `json:"path_with_namespace"`
	}](c, http.MethodGet, c.place.root+c.place.Prefix+"/projects/"+segment, nil)
	return c.repository(project.Path), err
}

// readFields returns those of the query and of the body, which is a JSON object or a form. It also returns the body as it is sent.
func (c *call) readFields() (all fields, content []byte, err error) {
	all.addForm(c.URL.Query())
	content, err = c.readBody(maxBody)
	if err != nil {
		return nil, nil, err
	}
	o, isObject := decodeObject(content)
	form, isForm := decodeForm(string(content))
	switch {
	case len(bytes.TrimSpace(content)) == 0, string(content) == "null":
		content = nil
	case isObject:
		all.add("", o)
		return all, c.writeObject(o, jsonType), nil
	case c.contentType() == formType && isForm:
		all.addForm(form)
		content = []byte(form.Encode())
		c.Header.Set("Content-Type", formType)
	default:
		return nil, nil, c.deny("its body is neither one JSON object nor a plain form")
	}
	proxy.SetBody(c.Request, content)
	return all, content, nil
}

// decodeForm refuses JSON that is malformed, which curl also sends as a form.
func decodeForm(text string) (url.Values, bool) {
	form, err := url.ParseQuery(text)
	firstName, _, _ := strings.Cut(text, "=")
	return form, err == nil && !form.Has("_method") && !strings.Contains(firstName, "{")
}
