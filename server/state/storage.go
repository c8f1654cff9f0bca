package state

import (
	"crypto/sha256"
	"iter"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Bytes beyond these count as oversize. With qsub -V, variables can come to 200 KB where many modules are loaded.
// A description gets less since it stays in memory.
const (
	usualBlob        = 256 << 10
	usualDescription = 4 << 10
)

// What the parts of a job's description cost in memory, in bytes.
const (
	pieceBytes       = 24
	predecessorBytes = 32
	// A SchedSpec stays decoded, at schedSpecFactor times its size. One within usualSchedSpec is mostly shared.
	schedSpecFactor = 16
	usualSchedSpec  = 256
)

func sized(bytes, usual int64) config.Storage {
	return config.Storage{Bytes: bytes, Oversize: max(bytes-usual, 0)}
}

// BlobStorage is what a script or an environment of this size counts as.
func BlobStorage(size int) config.Storage { return sized(int64(size), usualBlob) }

// DescriptionStorage is what a message counts as that is kept in memory, as a reservation is.
func DescriptionStorage(message proto.Message) config.Storage {
	return sized(int64(proto.Size(message)), usualDescription)
}

// Storage counts what the server keeps for each user. It is derived from their jobs, and is not stored.
type Storage struct {
	blobs  Blobs
	byUser map[string]*userStorage
}

type userStorage struct {
	live, remembered account
	// ended has the user's remembered jobs, and oversize those of them that have something oversize.
	ended, oversize btree.Set[id.Job]
}

// account counts a script or an environment once, however many of the user's jobs have it.
type account struct {
	config.Storage
	blobs map[Digest]int
}

// change edits a user's entry, which exists only while something is kept for them.
func (s Storage) change(user string, edit func(*userStorage)) {
	kept := s.byUser[user]
	if kept == nil {
		kept = &userStorage{live: account{blobs: map[Digest]int{}}, remembered: account{blobs: map[Digest]int{}}}
		s.byUser[user] = kept
	}
	edit(kept)
	if kept.live.Jobs+kept.remembered.Jobs == 0 && len(kept.live.blobs) == 0 {
		delete(s.byUser, user)
	}
}

func (s Storage) chargeBlob(a *account, digest []byte, sign int) {
	if len(digest) == 0 {
		return
	}
	before := a.blobs[Digest(digest)]
	if before+sign == 0 {
		delete(a.blobs, Digest(digest))
	} else {
		a.blobs[Digest(digest)] = before + sign
	}
	if before == 0 || before+sign == 0 {
		a.Storage = a.Plus(s.blobStorage(digest), sign)
	}
}

func (s Storage) blobStorage(digest []byte) config.Storage { return BlobStorage(s.blobs.Size(digest)) }

func (s Storage) chargeJob(a *account, job *Job, sign int) {
	if sign > 0 {
		job.charged = job.descriptionBytes()
	}
	a.Storage = a.Plus(sized(job.charged, usualDescription), sign)
	a.Jobs += int64(sign)
	s.chargeBlob(a, job.Script, sign)
	s.chargeBlob(a, job.Environment, sign)
}

// chargeLive adds a job that has not left to its owner's account, or takes it off.
func (s Storage) chargeLive(job *Job, sign int) {
	s.change(job.Owner.Name, func(kept *userStorage) { s.chargeJob(&kept.live, job, sign) })
}

// chargeRun adds or takes off a run's environment, which the run keeps when its job is altered.
func (s Storage) chargeRun(run *Run, sign int) {
	s.change(run.Job.Owner.Name, func(kept *userStorage) { s.chargeBlob(&kept.live, run.Environment, sign) })
}

// chargeRemembered adds or takes off a job that has left.
func (s Storage) chargeRemembered(job *Job, sign int) {
	s.change(job.Owner.Name, func(kept *userStorage) {
		s.chargeJob(&kept.remembered, job, sign)
		if sign > 0 {
			kept.ended.Insert(job.ID)
			s.noteIfOversize(kept, job)
		} else {
			kept.ended.Delete(job.ID)
			kept.oversize.Delete(job.ID)
		}
	})
}

func (s Storage) noteIfOversize(kept *userStorage, job *Job) {
	if job.charged > usualDescription || s.blobStorage(job.Script).Oversize+s.blobStorage(job.Environment).Oversize > 0 {
		kept.oversize.Insert(job.ID)
	}
}

// recharge follows a change in a job's sets of tasks.
func (s Storage) recharge(job *Job) {
	if bytes := job.descriptionBytes(); job.LastRecord == nil && bytes != job.charged {
		a := &s.byUser[job.Owner.Name].live
		a.Storage = a.Plus(sized(bytes, usualDescription), +1).Plus(sized(job.charged, usualDescription), -1)
		job.charged = bytes
	}
}

func specBytes(spec, schedSpec *pb.JobSpec) int64 {
	size := spec.SizeVT()
	if size > usualSchedSpec {
		size += schedSpecFactor * max(schedSpec.SizeVT()-usualSchedSpec, 0)
	}
	return int64(size)
}

func (w *Waits) waitsBytes() int64 {
	return predecessorBytes * int64(len(w.After)+len(w.AfterTasks)+len(w.Pending))
}

// piecesBytes leaves out the first piece of each set, which every job has.
func (j *Job) piecesBytes() int64 {
	pieces := max(len(j.LastRecord.GetUnstarted())-1, 0) + max(j.All.Pieces()-1, 0)
	for _, set := range storedSets(j, &noRanges) {
		pieces += max(set.tasks.Pieces()-1, 0)
	}
	return pieceBytes * int64(pieces)
}

var noRanges pb.StoredJob

// descriptionBytes is all of a job but its script and its environment.
func (j *Job) descriptionBytes() int64 { return j.specBytes + j.waitsBytes() + j.piecesBytes() }

// Of gives what is kept for a user's jobs that wait or run, and for those that have left.
func (s Storage) Of(user string) (live, remembered config.Storage) {
	if kept := s.byUser[user]; kept != nil {
		return kept.live.Storage, kept.remembered.Storage
	}
	return live, remembered
}

// HoldsBlob reports whether a job of the user that waits or runs has this content already.
func (s Storage) HoldsBlob(user string, digest []byte) bool {
	kept := s.byUser[user]
	return kept != nil && kept.live.blobs[Digest(digest)] > 0
}

// OldestRemembered finds the first of a user's jobs that have left, or the first with something oversize.
func (s Storage) OldestRemembered(user string, oversize bool) (id.Job, bool) {
	kept := s.byUser[user]
	switch {
	case kept == nil:
		return 0, false
	case oversize:
		return kept.oversize.Min()
	}
	return kept.ended.Min()
}

// MostRemembered is the user who has the most jobs that have left.
func (s Storage) MostRemembered() (user string) {
	most := 0
	for name, kept := range s.byUser {
		if count := kept.ended.Len(); count > most || count == most && name < user {
			user, most = name, count
		}
	}
	return user
}

// Growth is what a job's description would add to its owner's live storage with this definition, and with so many more pieces in its sets of tasks.
// A job that waits or runs already may use its usual room for free, so that a user at the limit can still alter, hold and delete.
func (j *Job) Growth(definition *pb.JobDefinition, pieces int) config.Storage {
	bytes := j.descriptionBytes()
	if definition != nil {
		bytes = specBytes(definition.Spec, sched.SchedSpec(definition.Spec)) + WaitsOf(definition).waitsBytes() + j.piecesBytes()
	}
	growth := sized(bytes+pieceBytes*int64(pieces), usualDescription)
	if j.ID == 0 || j.LastRecord != nil {
		growth.Jobs = 1
		return growth
	}
	more := growth.Oversize - sized(j.charged, usualDescription).Oversize
	return config.Storage{Bytes: more, Oversize: more}
}

// MeasureBlobs gives the sizes of the blobs on disk to a State that has just been restored.
func (s *State) MeasureBlobs(sizes iter.Seq2[Digest, int]) {
	for digest, size := range sizes {
		s.Blobs.sizes[digest] = size
	}
	for _, kept := range s.Storage.byUser {
		for _, a := range []*account{&kept.live, &kept.remembered} {
			for digest := range a.blobs {
				a.Storage = a.Plus(s.Storage.blobStorage(digest[:]), +1)
			}
		}
		for _, number := range kept.ended.Keys() {
			s.Storage.noteIfOversize(kept, s.Known(number))
		}
	}
}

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
