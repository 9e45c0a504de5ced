package seatbelt

import (
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func isClosed(r policy.Region) bool { return r.Closed }

// closed denies operations in the closed directories, but for what other rules name. The rules for hidden paths come after it.
func (r *renderer) closed(ops string, modifiers ...string) {
	r.layers(ops, r.allRegions, isClosed, modifiers...)
	r.rule(allow, ops, r.each(policy.Write, func(rule policy.Rule) filter {
		if rule.Prefix && r.outline.Closed(path.Dir(rule.Path)) {
			return prefix(rule.Path)
		}
		return ""
	})...)
}

// ways returns the closed directories that lead to something visible, and are not hidden as well.
func (r *renderer) ways() []string {
	return slices.DeleteFunc(r.outline.Dirs(), func(dir string) bool {
		return r.policy.Decide(r.profile, policy.Action{Op: policy.OpRead, Path: dir, Directory: true}).Rule.Kind != policy.Close
	})
}

// passThrough lets programs use the ways. realpath needs the status of each. Bun and esbuild also list each
// directory above the files that they work on, and Seatbelt cannot leave names out of a listing.
// A grant to read does not make its directory listable, since it is often for one file among many.
func (r *renderer) passThrough(ways []string) {
	var passable, listable []filter
	for _, dir := range ways {
		passable = append(passable, directory(dir))
		if slices.ContainsFunc(r.rules, func(rule policy.Rule) bool {
			return (rule.Kind == policy.Write || rule.Kind == policy.Show) && policy.Darwin.Within(rule.Path, dir)
		}) {
			listable = append(listable, directory(dir))
		}
	}
	r.rule(allow, "file-read-metadata", passable...)
	r.rule(allow, "file-read-data", listable...)
}

func directory(name string) filter { return all(literal(name), isDirectory) }

// withoutClosed leaves out the regions that being closed is enough for. It is not enough where the allow for a prefix reaches a guarded one.
func (r *renderer) withoutClosed(regions []policy.Region) (kept []policy.Region) {
	var reached []string
	for _, region := range regions {
		overlaps := func(rule policy.Rule) bool {
			return rule.Prefix && (strings.HasPrefix(strings.ToLower(region.Path), strings.ToLower(rule.Path)) || policy.Darwin.Within(rule.Path, region.Path))
		}
		if region.Closed && region.Guarded && slices.ContainsFunc(r.rules, overlaps) {
			reached = append(reached, region.Path)
		}
		if !region.Closed || slices.ContainsFunc(reached, func(dir string) bool { return policy.Darwin.Within(region.Path, dir) }) {
			kept = append(kept, region)
		}
	}
	return kept
}

// closesBackups reports whether a rule hides only backups, all of which are closed anyway.
func (r *renderer) closesBackups(rule policy.Rule) bool {
	dir := path.Dir(rule.Path)
	matches := func(entry string) bool { return rule.Match(policy.Darwin, entry, false) != "" }
	opens := func(write policy.Rule) bool {
		return write.Prefix && strings.EqualFold(path.Dir(write.Path), dir) &&
			backupfile.MayBegin(strings.ToLower(path.Base(rule.Path)), strings.ToLower(path.Base(write.Path)))
	}
	return rule.Pattern == "" && r.outline.Closed(dir) && !slices.ContainsFunc(r.outline.Entries(dir), matches) && !slices.ContainsFunc(r.rules, opens)
}
