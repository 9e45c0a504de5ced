package checkpoint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// A database is sound only with its own journals, so its files are read, restored and left together.

// journalSuffixes follow the name of a database of SQLite or DuckDB.
var journalSuffixes = []string{"-wal", "-journal", sharedMemorySuffix, ".wal"}

// sharedMemorySuffix marks the index of a write-ahead log. SQLite makes it again, and readers write to it.
const sharedMemorySuffix = "-shm"

// databaseOf returns the name or path of the database of which a file is a journal, or else that of the file.
func databaseOf(name string) string {
	for _, suffix := range journalSuffixes {
		if database, ok := strings.CutSuffix(name, suffix); ok && database != "" && !strings.HasSuffix(database, "/") {
			return database
		}
	}
	return name
}

// databaseMarkers are the names by which the directory of PostgreSQL, MySQL, MongoDB, LMDB, LevelDB or RocksDB is known.
var databaseMarkers = [][]string{{"PG_VERSION"}, {"ibdata1"}, {"WiredTiger"}, {"data.mdb"}, {"CURRENT", "LOCK"}}

// isDatabase reports whether all of a directory is one database.
func (t tree) isDatabase() bool {
	return slices.ContainsFunc(databaseMarkers, func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return t.find(name) == nil })
	})
}

// pageSize divides the size of every database that is one file.
const pageSize = 512

func (e *Entry) mayBeDatabase() bool { return e.is(File) && e.Size > 0 && e.Size%pageSize == 0 }

// hasJournal reports whether a file has one now.
func hasJournal(path string) bool {
	return slices.ContainsFunc(journalSuffixes, func(suffix string) bool {
		return suffix != sharedMemorySuffix && safefile.Versions(path + suffix)[0].Size > 0
	})
}
