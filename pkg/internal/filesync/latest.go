package filesync

import "errors"

// Latest is the Merge for a file that is written as a whole and that runs nothing, such as a login. The session's change wins.
func Latest(_, private, _ []byte) (Merged, error) {
	// A program that writes in place empties the file first.
	if len(private) == 0 {
		return Merged{}, errors.New("the session's copy is empty")
	}
	return Merged{Real: private, Private: private}, nil
}
