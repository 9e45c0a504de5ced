package checkpoint

// This is format 2 of a store, which is ~/.nd7/checkpoints/<hash of the project's path>. Numbers are big-endian.
//
//	store.json          version, project, and a random token for the name of an undo's temporary file
//	checkpoints/N.json  a checkpoint's session, occasion, command and time, and each root's path, mode and tree
//	activity/ID.jsonl   when and where a session was at work, as one Span on each line
//	objects/*.pack      objects as S2 blocks; an index, sorted by ID, of ID (32 bytes), offset (8) and length (4);
//	                    the count (4), the index's CRC-32 (4) and "nd7pack1"
//	objects/ID.clone    a clone of a file over 1 MiB, where the file system has clones
//	objects/*.bad       a sign that objects are lost; PACK.ID.bad says that this pack's copy of that object is damaged
//
// An object's ID is its SHA-256, which is checked on every read. A file of up to 1 MiB
// is one object, and a larger one is the list of the IDs of its 1 MiB chunks.
//
// A tree is a directory's entries, sorted by name. Each has its kind, the reason if it is skipped, and whether it is
// ignored (1 byte each); mode, uid and gid (4 each); size, mtime, ctime and inode (8 each); ID (32); the lengths of
// the name and of a symlink's target (2 each); and those two. The last checkpoint's trees are the stat cache.
//
// A checkpoint whose occasion is "base" belongs to a workspace. It is of no session, and is never pruned.
//
// Files appear by rename or link, and only those in activity change, so sessions share a store under a shared flock.
// Any of them may merge packs, and removes those only once the result is on the disk. Pruning takes the lock exclusively.
//
// A store of format 1 is one of format 2 too, and gets that version with its next scan. It has no activity, no .bad files, no
// reason after Evicted, no roots but the project and its git directory, and no occasions but start, prompt, command, end and undo.
