package state

import "crypto/sha256"

// Digest names a script or an environment by its content.
type Digest [sha256.Size]byte

// Blobs counts the uses of each stored script and environment. A blob without a use stays on disk until the next checkpoint.
type Blobs struct {
	uses, sizes map[Digest]int
	// idle blobs have been without a use since the last checkpoint.
	idle map[Digest]bool
}

// Add notes the size of a blob that a record is about to name, and reports whether its content has still to be stored.
func (b *Blobs) Add(digest []byte, size int) bool {
	_, stored := b.uses[Digest(digest)]
	b.sizes[Digest(digest)] = size
	return !stored
}

// Size is 0 for a blob that is not stored.
func (b *Blobs) Size(digest []byte) int {
	if len(digest) == 0 {
		return 0
	}
	return b.sizes[Digest(digest)]
}

func (b *Blobs) use(uses int, digests ...[]byte) {
	for _, digest := range digests {
		if len(digest) == 0 {
			continue
		}
		b.uses[Digest(digest)] += uses
		if b.uses[Digest(digest)] == 0 {
			b.idle[Digest(digest)] = true
		}
	}
}

// collect forgets the blobs that have no use, and gives their digests.
func (b *Blobs) collect() (unused [][]byte) {
	for digest := range b.idle {
		if b.uses[digest] == 0 {
			unused = append(unused, digest[:])
			delete(b.uses, digest)
			delete(b.sizes, digest)
		}
	}
	b.idle = map[Digest]bool{}
	return unused
}
