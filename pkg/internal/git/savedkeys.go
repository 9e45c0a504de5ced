package git

// savedKeys lists the keys whose changes can leave a session's copy of a config, and the values that each may get.
// Every other key stays in the copy. <name> stands for a plain name, and <url> for an address that could itself be saved.
//
// Two keys that git sets by itself must never be added. core.worktree would turn the user's git on another
// directory. extensions.worktreeConfig would make it obey config.worktree files, which no filter reads.
// Nor can the copy hold that extension off: go-git opens no repository that names it, even as false.
var savedKeys = map[string]valueTest{
	// These say how the repository is stored.
	"core.repositoryformatversion":  oneOf("0", "1"),
	"extensions.objectformat":       oneOf("sha1", "sha256"),
	"extensions.compatobjectformat": oneOf("sha1", "sha256"),
	"extensions.refstorage":         oneOf("files", "reftable"),
	"extensions.preciousobjects":    boolean,
	"extensions.relativeworktrees":  boolean,
	"lfs.repositoryformatversion":   oneOf("0"),

	// These say which objects and files are missing on purpose.
	"extensions.partialclone":          savedRemote,
	"remote.<name>.promisor":           boolean,
	"remote.<name>.partialclonefilter": matching(objectFilter),
	"remote.<url>.promisor":            boolean,
	"remote.<url>.partialclonefilter":  matching(objectFilter),
	"core.sparsecheckout":              boolean,
	"core.sparsecheckoutcone":          boolean,
	"index.sparse":                     boolean,

	"user.name":       anyText,
	"user.email":      anyText,
	"author.name":     anyText,
	"author.email":    anyText,
	"committer.name":  anyText,
	"committer.email": anyText,

	"remote.pushdefault":        savedRemote,
	"remote.<name>.url":         address,
	"remote.<name>.pushurl":     address,
	"remote.<name>.fetch":       matching(fetchSpec),
	"remote.<name>.push":        matching(pushSpec),
	"remote.<name>.tagopt":      oneOf("--tags", "--no-tags"),
	"remote.<name>.prune":       boolean,
	"remote.<name>.gh-resolved": matching(refName),

	"branch.<name>.remote":            savedRemoteOrDot,
	"branch.<name>.pushremote":        savedRemoteOrDot,
	"branch.<name>.merge":             matching(refName),
	"branch.<name>.rebase":            oneOf("true", "false", "merges"),
	"branch.<name>.gh-merge-base":     matching(refName),
	"branch.<name>.vscode-merge-base": matching(refName),

	"submodule.<name>.url":    address,
	"submodule.<name>.branch": matching(refName),
	"submodule.<name>.active": boolean,
	"submodule.<name>.update": oneOf("checkout", "rebase", "merge", "none"),
}
