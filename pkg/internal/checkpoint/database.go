package checkpoint

import (
	"slices"
	"strings"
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
