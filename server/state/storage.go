package state

import (
	"fmt"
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

// userStorage is what the server keeps for one user. It is derived from their jobs, and is not stored.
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

// storageOf gives a user's entry to change. Call dropIfEmpty afterwards.
func (s *State) storageOf(user string) *userStorage {
	if s.userStorage[user] == nil {
		s.userStorage[user] = &userStorage{live: account{blobs: map[Digest]int{}}, remembered: account{blobs: map[Digest]int{}}}
	}
	return s.userStorage[user]
}

func (s *State) dropIfEmpty(user string) {
	if h := s.userStorage[user]; h.live.Jobs+h.remembered.Jobs == 0 && len(h.live.blobs) == 0 {
		delete(s.userStorage, user)
	}
}

func (s *State) chargeBlob(a *account, digest []byte, sign int) {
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

func (s *State) blobStorage(digest []byte) config.Storage { return BlobStorage(s.BlobSize(digest)) }

func (s *State) chargeJob(a *account, job *Job, sign int) {
	if sign > 0 {
		job.charged = job.descriptionBytes()
	}
	a.Storage = a.Plus(sized(job.charged, usualDescription), sign)
	a.Jobs += int64(sign)
	s.chargeBlob(a, job.Script, sign)
	s.chargeBlob(a, job.Environment, sign)
}

// chargeLive adds a job that has not left to its owner's account, or takes it off.
func (s *State) chargeLive(job *Job, sign int) {
	s.chargeJob(&s.storageOf(job.Owner.Name).live, job, sign)
	s.dropIfEmpty(job.Owner.Name)
}

// chargeRun does the same for a run's environment, which it keeps when its job is altered.
func (s *State) chargeRun(run *Run, sign int) {
	s.chargeBlob(&s.storageOf(run.Job.Owner.Name).live, run.Environment, sign)
	s.dropIfEmpty(run.Job.Owner.Name)
}

// chargeRemembered does the same for a job that has left.
func (s *State) chargeRemembered(job *Job, sign int) {
	h := s.storageOf(job.Owner.Name)
	s.chargeJob(&h.remembered, job, sign)
	if sign > 0 {
		h.ended.Insert(job.ID)
		s.noteIfOversize(h, job)
	} else {
		h.ended.Delete(job.ID)
		h.oversize.Delete(job.ID)
	}
	s.dropIfEmpty(job.Owner.Name)
}

func (s *State) noteIfOversize(h *userStorage, job *Job) {
	if job.charged > usualDescription || s.blobStorage(job.Script).Oversize+s.blobStorage(job.Environment).Oversize > 0 {
		h.oversize.Insert(job.ID)
	}
}

// recharge follows a change in a job's sets of tasks.
func (s *State) recharge(job *Job) {
	if bytes := job.descriptionBytes(); job.LastRecord == nil && bytes != job.charged {
		a := &s.userStorage[job.Owner.Name].live
		a.Storage = a.Plus(sized(bytes, usualDescription), +1).Plus(sized(job.charged, usualDescription), -1)
		job.charged = bytes
	}
}

func specBytes(spec, schedSpec *pb.JobSpec) int64 {
	size := proto.Size(spec)
	if size > usualSchedSpec {
		size += schedSpecFactor * max(proto.Size(schedSpec)-usualSchedSpec, 0)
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

// NoteBlob gives the size of a script or an environment that a record is about to name for the first time.
func (s *State) NoteBlob(digest Digest, size int) { s.blobSizes[digest] = size }

// MeasureBlobs gives the sizes of those on disk to a State that has just been restored.
func (s *State) MeasureBlobs(sizes iter.Seq2[Digest, int]) {
	for digest, size := range sizes {
		s.NoteBlob(digest, size)
	}
	for _, h := range s.userStorage {
		for _, a := range []*account{&h.live, &h.remembered} {
			for digest := range a.blobs {
				a.Storage = a.Plus(s.blobStorage(digest[:]), +1)
			}
		}
		for _, number := range h.ended.Keys() {
			s.noteIfOversize(h, s.Known(number))
		}
	}
}

// Stored gives what is kept for a user's jobs that wait or run, and for those that have left.
func (s *State) Stored(user string) (live, remembered config.Storage) {
	if h := s.userStorage[user]; h != nil {
		return h.live.Storage, h.remembered.Storage
	}
	return live, remembered
}

// HoldsBlob reports whether a job of the user that waits or runs has this content already.
func (s *State) HoldsBlob(user string, digest []byte) bool {
	h := s.userStorage[user]
	return h != nil && h.live.blobs[Digest(digest)] > 0
}

// BlobSize is 0 for a content that is not stored.
func (s *State) BlobSize(digest []byte) int {
	if len(digest) == 0 {
		return 0
	}
	return s.blobSizes[Digest(digest)]
}

// Growth is what a job's description would add to its owner's live storage with this definition, and with so many more pieces in its sets of tasks.
// A job that waits or runs already may use its usual room for free, so that a user at the limit can still alter, hold and delete.
func (s *State) Growth(job *Job, definition *pb.JobDefinition, pieces int) config.Storage {
	bytes := job.descriptionBytes()
	if definition != nil {
		bytes = specBytes(definition.Spec, sched.SchedSpec(definition.Spec)) + WaitsOf(definition).waitsBytes() + job.piecesBytes()
	}
	growth := sized(bytes+pieceBytes*int64(pieces), usualDescription)
	if s.Job(job.ID) == nil {
		growth.Jobs = 1
		return growth
	}
	more := growth.Oversize - sized(job.charged, usualDescription).Oversize
	return config.Storage{Bytes: more, Oversize: more}
}

// OldestRemembered finds the first of a user's jobs that have left, or the first with something oversize.
func (s *State) OldestRemembered(user string, oversize bool) (id.Job, bool) {
	h := s.userStorage[user]
	switch {
	case h == nil:
		return 0, false
	case oversize:
		return h.oversize.Min()
	}
	return h.ended.Min()
}

// MostRemembered is the user who has the most jobs that have left.
func (s *State) MostRemembered() (user string) {
	most := 0
	for name, h := range s.userStorage {
		if count := h.ended.Len(); count > most || count == most && name < user {
			user, most = name, count
		}
	}
	return user
}

// checkStorage adds up each user's storage afresh.
func (s *State) checkStorage() error {
	fresh := &State{userStorage: map[string]*userStorage{}, blobSizes: s.blobSizes}
	for _, job := range s.Jobs.Values() {
		fresh.chargeLive(new(*job), +1)
	}
	for _, run := range s.Runs {
		fresh.chargeRun(run, +1)
	}
	for _, job := range s.Remembered.Values() {
		fresh.chargeRemembered(new(*job), +1)
	}
	for user, h := range s.userStorage {
		if want := fresh.userStorage[user]; want == nil || h.live.Storage != want.live.Storage || h.remembered.Storage != want.remembered.Storage {
			return fmt.Errorf("the storage of %s does not add up", user)
		}
	}
	return nil
}
