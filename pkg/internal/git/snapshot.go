package git

// Snapshot is the files of one git directory at some moment. Names are relative to that directory.
type Snapshot interface {
	// Read fails with fs.ErrNotExist if there is no such file.
	Read(name string) ([]byte, error)
	// List returns the name of each file in a directory, and with deep in those below it. "" is the git directory, and a missing one has none.
	List(dir string, deep bool) ([]string, error)
}

// FileUpdate is the new content of a file in a git directory. Nil removes the file.
type FileUpdate struct {
	Name string
	Data []byte
}
