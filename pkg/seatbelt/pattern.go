package seatbelt

import (
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const isDirectory filter = "(vnode-type DIRECTORY)"

func regex(expression string) filter { return text("regex", expression) }

func not(f filter) filter { return "(require-not " + f + ")" }

func all(filters ...filter) filter {
	if len(filters) == 1 {
		return filters[0]
	}
	joined := filter("(require-all")
	for _, f := range filters {
		joined += " " + f
	}
	return joined + ")"
}

func notWritable(r policy.Region) bool { return r.Access != policy.Writable }

// patterns denies operations on what is hidden by its name, but for the regions at or below a match that are not closed.
func (r *renderer) patterns(ops string, closed func(policy.Region) bool, modifiers ...string) {
	var filters []filter
	for _, rule := range r.byName {
		var notOpened []filter
		var trees []string
		for _, region := range r.regions {
			switch {
			case slices.ContainsFunc(trees, func(tree string) bool { return policy.Darwin.Within(region.Path, tree) }):
			case rule.Match(policy.Darwin, region.Path, false) == "" || closed(policy.Region{Access: r.policy.Access(r.profile, region.Path)}):
			case rule.Match(policy.Darwin, region.Path, true) == "": // It matches only as a file.
				notOpened = append(notOpened, not(literal(region.Path)))
			default:
				notOpened = append(notOpened, not(subpath(region.Path)))
				trees = append(trees, region.Path)
			}
		}
		// A socket is never a directory, so its operations need no test of the type.
		for _, conditions := range matches(rule, strings.HasPrefix(ops, "file-")) {
			filters = append(filters, all(slices.Concat(conditions, notOpened)...))
		}
	}
	r.rule(deny, strings.Join(append([]string{ops}, modifiers...), " "), filters...)
}

// matches returns the ways in which a path can be at or below a match of a rule. Each is a list of filters that must all hold.
func matches(rule policy.Rule, testType bool) (ways [][]filter) {
	const anyDirs = "(.*/)?"
	dir := rule.Path
	pattern, deep := strings.CutPrefix(rule.Pattern, policy.AnyDepth)
	names := []string{fnmatch.Must(pattern).Regexp}
	if rule.Pattern == "" {
		dir = path.Dir(rule.Path)
		names = []string{backupfile.Regexp(fnmatch.QuoteRegexp(path.Base(rule.Path)))}
	} else if rule.Backups {
		names = append(names, backupfile.Regexp(names[0]))
	}
	start := "^" + fnmatch.QuoteRegexp(strings.TrimSuffix(dir, "/")) + "/"
	if deep {
		start += anyDirs
	}
	var conditions []filter
	if rule.Except != "" {
		conditions = append(conditions, not(regex("/"+fnmatch.Must(rule.Except).Regexp+"$")))
	}
	pruned := fnmatch.Must(rule.Prune).Regexp + "(/|$)"
	if rule.Prune != "" {
		conditions = append(conditions, not(regex(start+pruned)))
	}
	for i, name := range names {
		filesOnly := rule.FilesOnly || i > 0 // Only a file is a copy of a pattern's match.
		way := []filter{regex(start + name + "(/|$)")}
		if filesOnly {
			way = []filter{regex(start + name + "$")}
		}
		if filesOnly && testType {
			way = append(way, not(isDirectory))
		}
		ways = append(ways, append(way, conditions...))
		// A directory that matches is hidden whole, with any pruned one in it. An expression cannot ask
		// for the first pruned name, so this also refuses one that is in a match in another pruned directory.
		if deep && rule.Prune != "" && !filesOnly {
			ways = append(ways, []filter{regex(start + name + "/" + anyDirs + pruned)})
		}
	}
	return ways
}
