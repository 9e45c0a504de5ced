package jj

import "encoding/binary"

// workspacePaths returns the paths in a repository's list of workspaces, which is a Protocol Buffers message.
func workspacePaths(index []byte) (paths []string) {
	const workspaceField, pathField = 1, 2
	for _, workspace := range fields(index, workspaceField) {
		for _, path := range fields(workspace, pathField) {
			paths = append(paths, string(path))
		}
	}
	return paths
}

// fields returns the values of one length-delimited field. It returns none for
// a message that is damaged, or that has a field of another wire type.
func fields(message []byte, number uint64) (values [][]byte) {
	const typeBits, lengthDelimited = 3, 2
	for len(message) > 0 {
		tag, tagSize := binary.Uvarint(message)
		if tagSize <= 0 || tag%(1<<typeBits) != lengthDelimited {
			return nil
		}
		length, lengthSize := binary.Uvarint(message[tagSize:])
		if lengthSize <= 0 {
			return nil
		}
		message = message[tagSize+lengthSize:]
		if length > uint64(len(message)) {
			return nil
		}
		if tag>>typeBits == number {
			values = append(values, message[:length])
		}
		message = message[length:]
	}
	return values
}
