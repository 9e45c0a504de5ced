package git

import (
	"crypto"
	_ "crypto/sha1" // These two make objectHashes available.
	_ "crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// objectHashes are those by which a repository can name its objects.
var objectHashes = []crypto.Hash{crypto.SHA1, crypto.SHA256}

// maxNumberBits is the size up to which any number of variable length is read.
const maxNumberBits = 56

// recordReader holds the bytes that have not been read yet. Once it has failed, what it returns means nothing.
type recordReader struct {
	rest   []byte
	failed bool
}

func (r *recordReader) bytes(length int) []byte {
	if length > len(r.rest) {
		r.failed = true
		return nil
	}
	data := r.rest[:length:length]
	r.rest = r.rest[length:]
	return data
}

// text reads a length, and then as many bytes.
func (r *recordReader) text() string { return string(r.bytes(r.number())) }

func (r *recordReader) id(hashSize int) string { return hex.EncodeToString(r.bytes(hashSize)) }

// fixed reads a number of some bytes, the highest first.
func (r *recordReader) fixed(size int) (n uint64) {
	for _, b := range r.bytes(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// number reads seven bits from each byte, the highest first. Each further byte also adds one to what came before.
func (r *recordReader) number() int {
	n := -1
	for i, b := range r.rest[:min(len(r.rest), maxNumberBits/7)] {
		n = (n+1)<<7 | int(b&0x7f)
		if b < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.failed = true
	return 0
}

func appendNumber(data []byte, n int) []byte {
	start := len(data)
	data = append(data, byte(n&0x7f))
	for n >>= 7; n > 0; n >>= 7 {
		n--
		data = append(data, byte(n&0x7f)|0x80)
	}
	slices.Reverse(data[start:])
	return data
}

func appendFixed(data []byte, size int, n uint64) []byte {
	return append(data, binary.BigEndian.AppendUint64(nil, n)[8-size:]...)
}

func appendText(data []byte, text string) []byte {
	return append(appendNumber(data, len(text)), text...)
}

// appendID takes an ID that is known to be valid.
func appendID(data []byte, id string) []byte {
	data, _ = hex.AppendDecode(data, []byte(id))
	return data
}
