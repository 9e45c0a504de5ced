package sbpleval

import "slices"

// Parse reads a profile. It fails on bad syntax, on any word outside the
// vocabulary, and on a filter that does not suit its operation.
func Parse(text string) (*Profile, error) {
	forms, err := readAll(text)
	if err != nil {
		return nil, err
	}
	if len(forms) == 0 || !isVersion1(forms[0]) {
		return nil, errorAt(0, "a profile must start with (version 1)")
	}
	p := new(Profile)
	for _, form := range forms[1:] {
		switch form.head() {
		case "allow", "deny":
			err = p.addRule(form)
		case "import":
			err = p.addImport(form)
		default:
			err = errorAt(form.start, "expected an allow, deny or import form")
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func isVersion1(n node) bool {
	return n.head() == "version" && n.hasArgs(symbolNode) && n.items[1].text == "1"
}

func (p *Profile) addImport(form node) error {
	if !form.hasArgs(stringNode) {
		return errorAt(form.start, "import takes one string")
	}
	if _, ok := imports[form.items[1].text]; !ok {
		return errorAt(form.start, "unknown import %q", form.items[1].text)
	}
	system, err := Parse(systemProfile)
	if err != nil {
		return err
	}
	p.clauses = append(p.clauses, system.clauses...)
	return nil
}

// addRule reads the operations of a rule, then its filters and modifiers in
// any order.
func (p *Profile) addRule(form node) error {
	c := clause{verdict: Verdict{Allowed: form.head() == "allow"}}
	args := form.items[1:]
	for ; len(args) > 0 && args[0].kind == symbolNode; args = args[1:] {
		op := Operation(args[0].text)
		if _, ok := operations[op]; !ok {
			return errorAt(args[0].start, "unknown operation %q", op)
		}
		c.ops = append(c.ops, op)
	}
	if len(c.ops) == 0 {
		return errorAt(form.start, "a rule must start with an operation")
	}
	for _, arg := range args {
		add := c.addFilter
		if arg.head() == "with" {
			add = c.addModifier
		}
		if err := add(arg); err != nil {
			return err
		}
	}
	p.clauses = append(p.clauses, c)
	p.Rules = append(p.Rules, Rule{
		Deny:    !c.verdict.Allowed,
		Ops:     slices.Clone(c.ops),
		Filters: len(c.filters),
		Start:   form.start,
		End:     form.end,
	})
	return nil
}

// addRequireAll adds a filter that matches where all of some others do. The source is codex.
func (c *clause) addRequireAll(n node) error {
	inner := clause{ops: c.ops}
	for _, part := range n.items[1:] {
		if len(part.items) == 0 {
			return errorAt(part.start, "require-all takes filters")
		}
		if err := inner.addFilter(part); err != nil {
			return err
		}
	}
	if len(inner.filters) == 0 {
		return errorAt(n.start, "require-all takes filters")
	}
	c.filters = append(c.filters, func(r Request) bool {
		return !slices.ContainsFunc(inner.filters, func(f filter) bool { return !f(r) })
	})
	return nil
}

// addRequireNot adds a filter that matches where another does not. The source is codex.
func (c *clause) addRequireNot(n node) error {
	if len(n.items) != 2 {
		return errorAt(n.start, "require-not takes one filter")
	}
	inner := clause{ops: c.ops}
	if err := inner.addFilter(n.items[1]); err != nil {
		return err
	}
	c.filters = append(c.filters, func(r Request) bool { return !inner.matches(r) })
	return nil
}

func (c *clause) addFilter(n node) error {
	if n.head() == "require-not" {
		return c.addRequireNot(n)
	}
	if len(n.items) > 0 && n.items[0].text == "require-all" {
		return c.addRequireAll(n)
	}
	name := n.head()
	if name == "" {
		return errorAt(n.start, "expected a filter or a modifier")
	}
	// Some filters take their meaning from a second word: (remote tcp "*:443").
	args := n.items[1:]
	_, oneWord := filters[name]
	if !oneWord && len(args) > 0 && args[0].kind == symbolNode {
		name, args = name+" "+args[0].text, args[1:]
	}
	entry, ok := filters[name]
	if !ok {
		return errorAt(n.start, "unknown filter %q", name)
	}
	for _, op := range c.ops {
		if operations[op].subjects&entry.subject == 0 {
			return errorAt(n.start, "filter %q does not apply to %s", name, op)
		}
	}
	f, err := entry.compile(args)
	if err != nil {
		return errorAt(n.start, "filter %q: %w", name, err)
	}
	c.filters = append(c.filters, f)
	return nil
}

func (c *clause) addModifier(n node) error {
	if len(n.items) < 2 || n.items[1].kind != symbolNode {
		return errorAt(n.start, "with takes the name of a modifier")
	}
	name := n.items[1].text
	if _, ok := modifiers[name]; !ok {
		return errorAt(n.start, "unknown modifier %q", name)
	}
	switch name {
	case "message":
		if !n.hasArgs(symbolNode, stringNode) {
			return errorAt(n.start, "message takes one string")
		}
	case "errno":
		if !n.hasArgs(symbolNode, symbolNode) || c.verdict.Allowed {
			return errorAt(n.start, "errno takes one name, and applies only to deny")
		}
		c.verdict.Errno = n.items[2].text
		_, known := errnos[c.verdict.Errno]
		if !known {
			return errorAt(n.start, "unknown errno %q", c.verdict.Errno)
		}
	case "report":
		if !n.hasArgs(symbolNode) || !c.verdict.Allowed {
			return errorAt(n.start, "report takes no argument, and applies only to allow")
		}
	case "no-sandbox":
		if !n.hasArgs(symbolNode) || !c.verdict.Allowed || !slices.Equal(c.ops, []Operation{"process-exec"}) {
			return errorAt(n.start, "no-sandbox takes no argument, and applies only to allow process-exec")
		}
		c.verdict.NoSandbox = true
	}
	return nil
}
