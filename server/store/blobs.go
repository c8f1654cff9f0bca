package store

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"gridiron/server/state"
)

// largeBlob is the size from which a blob is padded.
const largeBlob = 256 << 10

// paddingOf returns keys that sort right before and after a digest, and are no digests themselves.
//
// bbolt rewrites a leaf whole, keeps at least two entries in each, and splits none of four or fewer. So a large script would
// be written again whenever anybody's script came or went beside it. Entries of padding leave it no such neighbour.
func paddingOf(digest []byte) [][]byte {
	keys := [][]byte{digest[:len(digest)-2], digest[:len(digest)-1]}
	for i := range byte(4) {
		keys = append(keys, append(slices.Clip(digest), i))
	}
	return keys
}

func (w *writer) putBlob(digest, content []byte) {
	w.put(blobsBucket, digest, content)
	if len(content) < largeBlob {
		return
	}
	// bbolt would merge a leaf with less padding than this into the blob's leaf.
	padding := make([]byte, w.tx.DB().Info().PageSize/2)
	for _, key := range paddingOf(digest) {
		w.put(blobsBucket, key, padding)
	}
}

func (w *writer) deleteBlob(digest []byte) {
	if blobSize(w.tx, digest) >= largeBlob {
		for _, key := range paddingOf(digest) {
			w.delete(blobsBucket, key)
		}
	}
	w.delete(blobsBucket, digest)
}

func blobSize(tx *bolt.Tx, digest []byte) int { return len(tx.Bucket([]byte(blobsBucket)).Get(digest)) }

// BlobSize is 0 for a blob that the store does not have.
func (s *Store) BlobSize(digest []byte) (int, error) {
	return view(s, func(tx *bolt.Tx) (int, error) { return blobSize(tx, digest), nil })
}

// ErrNoBlob says that a blob has been deleted, since no job uses it any more.
var ErrNoBlob = errors.New("the job has ended")

func (s *Store) Blob(digest []byte) ([]byte, error) {
	return view(s, func(tx *bolt.Tx) ([]byte, error) {
		if value, found := lookUp(tx.Bucket([]byte(blobsBucket)), digest); found {
			return bytes.Clone(value), nil
		}
		return nil, ErrNoBlob
	})
}

// blobSizes reads only the page on which each blob begins, and not its content.
func blobSizes(tx *bolt.Tx) iter.Seq2[state.Digest, int] {
	return func(yield func(state.Digest, int) bool) {
		cursor := tx.Bucket([]byte(blobsBucket)).Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			if len(key) == len(state.Digest{}) && !yield(state.Digest(key), len(value)) {
				return
			}
		}
	}
}
